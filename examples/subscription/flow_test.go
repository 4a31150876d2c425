package subscription_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/examples/subscription"
	"github.com/reins/reins/reinstest"
)

const day = 24 * time.Hour

// firstDue is ten days after the virtual clock starts, so the first charge is made at once.
var firstDue = time.Date(2000, time.January, 11, 0, 0, 0, 0, time.UTC)

var ida = subscription.Input{Customer: "ida", Cents: 9_00, Month: 1, Due: firstDue}

// A ledger is a business that lists what it has done, and fails at one thing if told to.
type ledger struct {
	lines []string
	fails string
}

func (l *ledger) add(what string, b subscription.Bill, isIdempotent bool) error {
	line := fmt.Sprint(what, " ", b.Month)
	if line == l.fails {
		return reins.Permanent(errors.New("the service is down for good"))
	}
	if !isIdempotent || !slices.Contains(l.lines, line) {
		l.lines = append(l.lines, line)
	}
	return nil
}

func (l *ledger) Charge(_ context.Context, b subscription.Bill) error {
	return l.add(fmt.Sprint("charge ", b.Cents, " for"), b, true)
}
func (l *ledger) Refund(_ context.Context, b subscription.Bill) error {
	return l.add("refund", b, true)
}
func (l *ledger) Extend(_ context.Context, b subscription.Bill) error {
	return l.add("extend", b, true)
}
func (l *ledger) Mail(_ context.Context, b subscription.Bill, subject string) error {
	return l.add(subject, b, false)
}

// check compares the lines that begin with a prefix.
func (l *ledger) check(prefix, want string) error {
	lines := slices.DeleteFunc(slices.Clone(l.lines), func(line string) bool { return !strings.HasPrefix(line, prefix) })
	if got := strings.Join(lines, ", "); got != want {
		return fmt.Errorf("the ledger has\n\t%s\nwant\n\t%s", got, want)
	}
	return nil
}

func (l *ledger) want(t *testing.T, prefix, want string) {
	t.Helper()
	if err := l.check(prefix, want); err != nil {
		t.Error(err)
	}
}

func (l *ledger) harness(t *testing.T, o reinstest.Options) *reinstest.Harness[subscription.Input, subscription.Bill] {
	o.RealEffects = true
	return reinstest.New(t, subscription.Billing{Business: l}.Flow(), o)
}

func pay(invoice string) reinstest.Action {
	return reinstest.Send(subscription.Payments, invoice, subscription.Payment{Invoice: invoice})
}

func payPromptly(w reins.Awaited) reinstest.Action { return pay(w.Key).After(time.Hour) }

func TestAnEarlyWebhookCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l ledger
		run := l.harness(t, reinstest.Options{}).Do(pay("ida-1")).Start(ida) // It comes before the run.
		run.Do(pay("ida-2")).Advance(45 * day)                               // It comes before the wait.
		l.want(t, "", "charge 900 for 1, extend 1, receipt 1, charge 900 for 2, extend 2, receipt 2")
		if s := reinstest.Published[subscription.Standing](run); !s.Paid || s.Bill.Month != 2 {
			t.Errorf("the standing is %+v", s)
		}
	})
}

func TestAPaymentRacesTheDueDate(t *testing.T) {
	const reminded = "charge 900 for 1, reminder 1, reminder 1"
	for after, want := range map[time.Duration]string{
		day:                  "charge 900 for 1, extend 1, receipt 1",
		10*day - time.Second: reminded + ", extend 1, receipt 1",
		10 * day:             reminded + ", reminder 1, demand 1, extend 1, receipt 1",
		24 * day:             reminded + ", reminder 1, demand 1",
	} {
		synctest.Test(t, func(t *testing.T) {
			var l ledger
			run := l.harness(t, reinstest.Options{}).Start(ida).Do(pay("ida-1").After(after))
			l.want(t, "", want)
			if after == 24*day {
				run.Want("lapsed")
			}
		})
	}
}

func TestAFailureInMonth13RefundsOnlyMonth13(t *testing.T) {
	// The receipt comes after Finalize, so its failure refunds nothing.
	for fails, refunds := range map[string]string{"extend 13": "refund 13", "receipt 13": ""} {
		synctest.Test(t, func(t *testing.T) {
			l := ledger{fails: fails}
			run := l.harness(t, reinstest.Options{Await: payPromptly}).Start(ida).Finish()
			if run.Status != reins.Failed || run.Renewals != 12 {
				t.Errorf("the run is %s after %d renewals", run, run.Renewals)
			}
			l.want(t, "refund", refunds)
		})
	}
}

func TestEveryCrashIsSurvived(t *testing.T) {
	var l ledger
	billing := subscription.Billing{Business: &l}
	old := subscription.InputV1{Customer: "ida", Price: 9_00, Month: 1, Due: firstDue}
	for name, upgrade := range map[string]reinstest.Action{
		"deployed while it waits for a payment": reinstest.Deploy(billing.Flow()).After(35 * day),
		"deployed while it waits for a child":   reinstest.Deploy(billing.Flow()).After(41 * day),
		"migrated while it waits for a child":   reinstest.Migrate(billing.Flow(), reins.Convert(subscription.RenamePrice)).After(41 * day),
	} {
		t.Run(name, func(t *testing.T) {
			o := reinstest.Options{
				RealEffects: true,
				Before:      func() { l.lines = nil },
				Actions:     []reinstest.Action{pay("ida-1"), upgrade, pay("ida-2").After(42 * day), reinstest.Cancel().After(61 * day)},
			}
			crashes := reinstest.CrashEverywhere(t, billing.FlowV1(), old, o, func(*reinstest.Run[subscription.Bill]) error {
				return l.check("", "charge 900 for 1, extend 1, "+
					"charge 900 for 2, reminder 2, reminder 2, reminder 2, demand 2, extend 2, receipt 2, "+
					"charge 900 for 3, refund 3")
			})
			t.Logf("%d crash points", crashes.Points)
		})
	}
}
