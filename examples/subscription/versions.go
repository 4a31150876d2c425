package subscription

import (
	"time"

	"github.com/reins/reins"
)

// An Input is a subscription as a month begins. Each month is a run that hands the next its input.
type Input struct {
	Customer string    `json:"customer"`
	Cents    int       `json:"cents"`
	Month    int       `json:"month"`
	Due      time.Time `json:"due"`
}

// InputV1 is the input of version 1, in which Cents was called Price.
type InputV1 struct {
	Customer string    `json:"customer"`
	Price    int       `json:"price"`
	Month    int       `json:"month"`
	Due      time.Time `json:"due"`
}

// Flow returns version 2, which renames a field and mails a receipt after each payment.
// It takes over the runs of version 1 wherever they wait, so a program lists only this one.
func (s Billing) Flow() *reins.Flow[Input, Bill] {
	wiring := func(in reins.Wire[Input], end *reins.Ends[Bill]) {
		paid, lapsed := s.month(reins.Derive(in, func(sub Input) (Bill, error) {
			return Bill{Customer: sub.Customer, Cents: sub.Cents, Month: sub.Month, Due: sub.Due}, nil
		}))
		end.AddNegative("lapsed", lapsed)
		thanked := reins.Then(paid, s.mail("receipt"))

		// The next month has a fresh journal, so month 500 costs what month 1 did.
		reins.Renew(in, "next-month", reins.Derive(thanked, func(b Bill) (Input, error) {
			return Input{Customer: b.Customer, Cents: b.Cents, Month: b.Month + 1, Due: s.nextDue(b)}, nil
		}))
	}
	return reins.Must(reins.Build("subscription", 2, wiring, extendsOnlyIfPaid())).Migrates(reins.Convert(RenamePrice))
}

// RenamePrice converts the stored input of a run of version 1.
func RenamePrice(old InputV1) (Input, error) {
	return Input{Customer: old.Customer, Cents: old.Price, Month: old.Month, Due: old.Due}, nil
}

// FlowV1 returns version 1. It is here only so that the demonstration and the tests
// can start old runs. A real program would keep just [InputV1] and [RenamePrice].
func (s Billing) FlowV1() *reins.Flow[InputV1, Bill] {
	wiring := func(in reins.Wire[InputV1], end *reins.Ends[Bill]) {
		paid, lapsed := s.month(reins.Derive(in, func(sub InputV1) (Bill, error) {
			return Bill{Customer: sub.Customer, Cents: sub.Price, Month: sub.Month, Due: sub.Due}, nil
		}))
		end.AddNegative("lapsed", lapsed)
		reins.Renew(in, "next-month", reins.Derive(paid, func(b Bill) (InputV1, error) {
			return InputV1{Customer: b.Customer, Price: b.Cents, Month: b.Month + 1, Due: s.nextDue(b)}, nil
		}))
	}
	return reins.Must(reins.Build("subscription", 1, wiring, extendsOnlyIfPaid()))
}

// extendsOnlyIfPaid is proved over every route by Build, and over each run's history by a migration.
func extendsOnlyIfPaid() reins.Rule {
	return reins.OnlyAfter("extend", "await.done", "collected.recovered")
}
