package subscription

import (
	"context"
	"fmt"
	"time"

	"github.com/reins/reins"
)

// A Bill is one month of one customer's subscription.
type Bill struct {
	Customer  string    `json:"customer"`
	Cents     int       `json:"cents"`
	Month     int       `json:"month"` // It counts from 1.
	Due       time.Time `json:"due"`
	Reminders int       `json:"reminders"`
}

// Invoice returns the number that the payment provider knows the bill by.
func (b Bill) Invoice() string { return fmt.Sprintf("%s-%d", b.Customer, b.Month) }

// A Payment is what the provider's webhook says once an invoice has been paid in full.
type Payment struct {
	Invoice string `json:"invoice"`
}

// Payments are keyed by invoice.
const Payments reins.Mailbox[Payment] = "payment"

// A Standing is the state that a subscription publishes. [reins.Engine.State] reads it.
type Standing struct {
	Bill Bill `json:"bill"`
	Paid bool `json:"paid"`
}

// A Business is what the flow acts on. Each method but Mail may be called again with the
// same bill after a crash, and must then do nothing more.
type Business interface {
	// Charge issues the invoice, and Refund takes it back with any money that it brought.
	Charge(context.Context, Bill) error
	Refund(context.Context, Bill) error
	// Extend gives the customer the month that they have paid for.
	Extend(context.Context, Bill) error
	Mail(ctx context.Context, b Bill, subject string) error
}

// Billing builds the flows of a business.
type Billing struct {
	Business Business
	// Day is how long a day lasts; 0 means 24 hours. The demonstration has short ones.
	Day time.Duration
}

// The terms, in days.
const (
	monthDays    = 30
	noticeDays   = 10 // The charge comes this long before the due date.
	reminderDays = 3  // Reminders come this far apart, and the last is on the due date.
	graceDays    = 14 // Collections waits this long after the due date.
)

const reminders = 3

func (s Billing) days(n int) time.Duration {
	if s.Day == 0 {
		return time.Duration(n) * 24 * time.Hour
	}
	return time.Duration(n) * s.Day
}

func (s Billing) billingDay(b Bill) time.Time { return b.Due.Add(-s.days(noticeDays)) }

func (s Billing) nextReminder(b Bill) time.Time {
	return b.Due.Add(-s.days(reminderDays * (reminders - 1 - b.Reminders)))
}

func (s Billing) endOfGrace(b Bill) time.Time { return b.Due.Add(s.days(graceDays)) }

func (s Billing) nextDue(b Bill) time.Time { return b.Due.Add(s.days(monthDays)) }

func (s Billing) charge(ctx context.Context, b Bill) (Bill, error) {
	if err := s.Business.Charge(ctx, b); err != nil {
		return b, err
	}
	reins.Publish(ctx, Standing{Bill: b})
	return b, nil
}

func (s Billing) refund(ctx context.Context, b, _ Bill) error { return s.Business.Refund(ctx, b) }

func (s Billing) extend(ctx context.Context, b Bill) (Bill, error) {
	if err := s.Business.Extend(ctx, b); err != nil {
		return b, err
	}
	reins.Publish(ctx, Standing{Bill: b, Paid: true})
	return b, nil
}

func countReminder(ctx context.Context, b Bill) (Bill, error) {
	b.Reminders++
	reins.Publish(ctx, Standing{Bill: b})
	return b, nil
}

// mail returns a step that sends a message. A mail cannot be taken back or sent again
// harmlessly, so the step is once-only.
func (s Billing) mail(subject string) reins.Step[Bill, Bill] {
	return reins.Once(subject, func(ctx context.Context, b Bill) (Bill, error) { return b, s.Business.Mail(ctx, b, subject) })
}
