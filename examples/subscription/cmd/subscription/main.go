// Command subscription bills two customers for a few months, at ten days a second. A
// pretend payment provider posts signed webhooks to the program's own server, and the
// program is replaced by a new version while the runs wait.
package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"sync"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/examples/subscription"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/trigger"
)

func main() {
	if err := demonstrate(context.Background(), log.New(os.Stdout, "", 0), 100*time.Millisecond); err != nil {
		log.Fatal(err)
	}
}

func demonstrate(ctx context.Context, out *log.Logger, day time.Duration) error {
	billing := subscription.Billing{Business: printer{out}, Day: day}
	d := &demo{
		out: out, day: day,
		journal: journal.InMemory(), // A real program opens a SQLite file or a PostgreSQL database.
		secret:  "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text())),
	}
	first := billing.FlowV1()
	err := d.serve(ctx, first, func(e *reins.Engine, p provider) error {
		// Ida pays before her subscription exists. The event is kept for it.
		if err := p.pay(ctx, "ida-1"); err != nil {
			return err
		}
		for _, customer := range []string{"ida", "omar"} {
			in := subscription.InputV1{Customer: customer, Price: 9_00, Month: 1, Due: time.Now().Add(10 * day)}
			if _, err := first.Run(ctx, e, in, &reins.RunOptions{ID: customer}); !errors.Is(err, reins.ErrUnfinished) {
				return fmt.Errorf("the subscription of %s does not wait: %w", customer, err)
			}
		}
		// Omar pays once he has been reminded.
		if err := d.await(ctx, e, "omar", func(s subscription.Standing) bool { return s.Bill.Reminders > 0 }); err != nil {
			return err
		}
		if err := p.pay(ctx, "omar-1"); err != nil {
			return err
		}
		return d.await(ctx, e, "ida", func(s subscription.Standing) bool { return s.Bill.Month == 2 })
	})
	if err != nil {
		return err
	}
	return d.serve(ctx, billing.Flow(), func(e *reins.Engine, p provider) error {
		// Ida's run waits on version 1, and goes on with version 2. Omar never pays again.
		if err := p.pay(ctx, "ida-2"); err != nil {
			return err
		}
		omar, err := e.Wait(ctx, "omar")
		if err != nil {
			return err
		}
		out.Printf("omar's subscription is %s: %s, on version %d", omar.Status, omar.Outcome, omar.Version)
		return nil
	})
}

// A demo is what outlives each version of the program.
type demo struct {
	out     *log.Logger
	day     time.Duration
	journal *journal.Journal
	secret  string // The provider signs its webhooks with it.
}

// serve runs one version of the program until the story returns.
func (d *demo) serve(ctx context.Context, flow reins.AnyFlow, story func(*reins.Engine, provider) error) error {
	engine, err := reins.NewEngine(reins.Config{Journal: d.journal, Flows: []reins.AnyFlow{flow}})
	if err != nil {
		return err
	}
	s, err := trigger.NewServer(server.Config{Engine: engine}, trigger.Webhook{
		Name:    "payments",
		Scheme:  trigger.Standard{},
		Secrets: func() ([]string, error) { return []string{d.secret}, nil },
		Route: func(delivery trigger.Delivery) (trigger.Action, error) {
			var payment subscription.Payment
			err := json.Unmarshal(delivery.Body, &payment)
			return trigger.Action{Event: string(subscription.Payments), Key: payment.Invoice, Payload: delivery.Body}, err
		},
	})
	if err != nil {
		return err
	}
	var working sync.WaitGroup
	defer working.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	working.Go(func() { s.Run(ctx) }) // It fires the timers, and advances the runs that events wake.
	listener := httptest.NewServer(s)
	defer listener.Close()

	d.out.Printf("version %d is deployed", flow.Version())
	return story(engine, provider{out: d.out, url: listener.URL + "/hooks/payments", secret: d.secret})
}

// await reads a customer's published state each day, until it is as wanted. The id of
// the first run stands for whichever month's run is the newest.
func (d *demo) await(ctx context.Context, e *reins.Engine, customer string, wanted func(subscription.Standing) bool) error {
	for ; ; time.Sleep(d.day) {
		state, err := e.State(ctx, customer)
		if err != nil {
			return err
		}
		var standing subscription.Standing
		if state.Value != nil {
			err = json.Unmarshal(state.Value, &standing)
		}
		if err != nil || wanted(standing) {
			return err
		}
		if state.Status.Ended() || state.Status == reins.Parked {
			return fmt.Errorf("the subscription of %s is %s too soon", customer, state.Status)
		}
	}
}
