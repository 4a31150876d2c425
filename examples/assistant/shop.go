package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
)

// A shop stands in for a payment provider. It pays whatever it is asked to, by adding a
// line to a file, so a refund that was made twice would show there.
type shop struct {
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
	file, err := os.OpenFile(s.ledger, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return "", reins.NotApplied(err)
	}
	// The key is the same for every attempt at this call, so findRefund can look for it.
	_, err = fmt.Fprintln(file, r.Order, reins.Current(ctx).Key)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", err
	}
	time.Sleep(s.delay)
	return r.receipt(), nil
}

// findRefund says whether a refund that a crash cut off was paid.
func (s *shop) findRefund(ctx context.Context, r Refund) (receipt string, paid bool, _ error) {
	lines, err := os.ReadFile(s.ledger)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", false, err
	}
	return r.receipt(), strings.Contains(string(lines), reins.Current(ctx).Key), nil
}
