package onboarding

import (
	"cmp"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/mail/send"
	"github.com/reins/reins/flows/onboarding/bureau"
	"github.com/reins/reins/pii/presidio"
	"github.com/reins/reins/search"
)

// Name is the flow's name.
const Name = "onboarding"

// maxAttempts is how many outages, of either check, end a run as "aborted".
const maxAttempts = 10

// Config holds the flow's connections.
type Config struct {
	// Identity and Credit are the two checks. A run fails at once without either.
	Identity, Credit bureau.Service
	// CreditMaxAge is how long a credit limit may be used. 0 means five minutes.
	CreditMaxAge time.Duration
	// ReviewDeadline is how long a person has to decide. 0 means 72 hours.
	ReviewDeadline time.Duration
	// Mail sends the welcome email.
	Mail send.Sender
	// Company, if set, is named in that email.
	Company string
	// Policies is what the agent searches. Without it no query is answered.
	Policies search.Index
	// Presidio, if it has a URL, finds more personal data to mask.
	Presidio presidio.Analyzer
}

// New builds the flow. Its outcomes are "onboarded", and the negative "declined"
// and "aborted".
func New(c Config) (*reins.Flow[Applicant, Application], error) {
	c.CreditMaxAge = cmp.Or(c.CreditMaxAge, 5*time.Minute)
	flow, err := reins.Build(Name, 1, c.wire,
		reins.OnlyAfter("credit", "identity-answer.verified"),
		reins.OnlyAfter("identity-answer", "identity"),
		reins.OnlyAfter("welcome", "credit-answer.approved"),
		reins.OnlyAfter("credit-answer", "credit"),
		reins.NoPath("policy", "welcome"))
	if err != nil {
		return nil, err
	}
	return flow.CheckRepeats(sameApplication).Migrates(), nil
}

func (c Config) wire(in reins.Wire[Applicant], end *reins.Ends[Application]) {
	settled, spent := reins.Loop(reins.Then(in, reins.Pure("admit", c.admit)), "attempt", maxAttempts, c.attempt)

	// The agent comes last, so it can neither delay the email nor age the limit.
	query := reins.Switch(settled, "query")
	answered, unanswered := reins.Try(query.Case("asked", Application.asks), c.policy())
	noted := reins.Then(unanswered, reins.Pure("policy-failed", notePolicyFailure))

	outcome := reins.Switch(reins.Merge(answered, noted, query.Default("none")), "outcome")
	end.Add("onboarded", outcome.Case("onboarded", Application.approved))
	end.AddNegative("declined", outcome.Case("declined", Application.refused))
	end.AddNegative("aborted", reins.Merge(outcome.Default("aborted"), reins.Then(spent, because("give-up", "no retry is left"))))
}

// attempt holds the email as well as the checks, since a rule speaks of one pass.
func (c Config) attempt(in reins.Wire[Application]) (again, done reins.Wire[Application]) {
	identified, noIdentity := reins.Try(in, reins.Func("identity", c.checkIdentity))
	identity := reins.Switch(identified, "identity-answer")

	rated, noCredit := reins.Try(identity.Case("verified", Application.verified), reins.Func("credit", c.checkCredit).Live(c.CreditMaxAge))
	credit := reins.Switch(rated, "credit-answer")
	welcomed := reins.Then(credit.Case("approved", Application.approved), c.welcome())

	outage := reins.Switch(reins.Merge(
		reins.Then(noIdentity, noteOutage("identity-down", ErrIdentityUnavailable)),
		reins.Then(noCredit, noteOutage("credit-down", ErrCreditUnavailable))), "retries")
	last := outage.Case("spent", Application.outOfAttempts)
	retry, refused, expired := reins.Approve(outage.Default("left"), "review", reins.Approval{Role: "operations", Deadline: c.ReviewDeadline})

	return reins.Merge(retry, last), reins.Merge(welcomed, identity.Default("rejected"), credit.Default("declined"),
		reins.Then(refused, because("abort", "the reviewer ended it")),
		reins.Then(expired, because("expire", "nobody reviewed it before the deadline")))
}
