package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins"
)

// A shop stands in for a payment provider. It pays a refund by adding a line to a file.
type shop struct {
	mu     sync.Mutex // It guards the ledger.
	ledger string
	// delay is how long the provider takes to answer after it has paid. Kill the service
	// then, and the refund is in doubt.
	delay time.Duration
}

type order struct{ id, customer, item string }

var orders = []order{{"A-100", "ida", "a kettle"}, {"A-101", "ida", "a lamp"}, {"B-200", "omar", "a chair"}}

func (*shop) describeOrders(customer string) string {
	var own []string
	for _, o := range orders {
		if o.customer == customer {
			own = append(own, o.id+" ("+o.item+")")
		}
	}
	return strings.Join(own, ", ")
}

type customerKey struct{}

// withCustomer tells the tools whose turn it is.
func withCustomer(ctx context.Context, customer string) context.Context {
	return context.WithValue(ctx, customerKey{}, customer)
}

// A Refund is what the model asks for, and what the lead is shown.
type Refund struct {
	Order string `json:"order" jsonschema:"The order's id, such as A-100"`
}

func (r Refund) String() string { return "Refund order " + r.Order }

func (r Refund) receipt() string { return "Order " + r.Order + " has been refunded." }

func (s *shop) refund(ctx context.Context, r Refund) (string, error) {
	isTheirs := func(o order) bool { return o.id == r.Order && o.customer == ctx.Value(customerKey{}) }
	if !slices.ContainsFunc(orders, isTheirs) {
		return "", reins.Permanent(fmt.Errorf("the customer has no order %q", r.Order))
	}
	if err := s.pay(r.Order, reins.Current(ctx).Key); err != nil {
		return "", err
	}
	time.Sleep(s.delay)
	return r.receipt(), nil
}

// pay adds a refund to the ledger. The key is the same for every attempt at one call, so
// findRefund can look for it. A model may also ask again weeks later, which only the shop can refuse.
func (s *shop) pay(order, key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	paid, err := s.has(order + " ")
	if err != nil {
		return reins.NotApplied(err)
	}
	if paid {
		return reins.Permanent(errors.New("that order was refunded before"))
	}
	file, err := os.OpenFile(s.ledger, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return reins.NotApplied(err)
	}
	_, err = fmt.Fprintln(file, order, key)
	return errors.Join(err, file.Sync(), file.Close())
}

// findRefund says whether a refund that a crash cut off was paid.
func (s *shop) findRefund(ctx context.Context, r Refund) (receipt string, paid bool, err error) {
	paid, err = s.has(reins.Current(ctx).Key)
	return r.receipt(), paid, err
}

func (s *shop) has(text string) (bool, error) {
	lines, err := os.ReadFile(s.ledger)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return strings.Contains(string(lines), text), err
}
