package issues

import (
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/issues/checkout"
	"github.com/reins/reins/flows/issues/deliver"
	"github.com/reins/reins/model"
	"github.com/reins/reins/pii/presidio"
)

// Name is the name of the flow that [New] builds.
const Name = "issues"

const investigateName = "investigate"

// Config holds the flows' connections.
type Config struct {
	// Target is where issues are fetched from, and where decisions go.
	Target deliver.Target
	// Checkout, if it has a Dir, is the code in which bugs are investigated.
	Checkout checkout.Checkout
	// PublicCheckout lets a reply that draws on it go to GitHub with no approval.
	PublicCheckout bool
	// ApprovalDeadline is how long a person has to decide. 0 means 72 hours.
	ApprovalDeadline time.Duration
	// Classifier, if set, classifies in place of the run's model.
	Classifier model.Model
	// Roadmap is the address that a feature request is pointed to.
	Roadmap string
	// Links are addresses that a reply may link to, each with the pages below it. A
	// reply with any other link is escalated, unless that is the Roadmap or the agent
	// read it in the Checkout.
	Links []string
	// Presidio, if it has a URL, finds more personal data to mask.
	Presidio presidio.Analyzer
}

// New builds the flow "issues". Its outcomes are "commented", "escalated",
// "closed", and the negative "declined".
func New(c Config) (*reins.Flow[Issue, Triage], error) {
	flow, err := reins.Build(Name, 1, c.wire,
		reins.OnlyAfter("comment", "verdict.passed"),
		reins.OnlyAfter("comment", "audience.open", "approval.approved"),
		reins.NoPath("category.spam", "investigate"),
		reins.NoPath("category.spam", "draft"))
	if err != nil {
		return nil, err
	}
	return flow.CheckRepeats(sameIssue).Migrates(), nil
}

func (c Config) wire(in reins.Wire[Issue], end *reins.Ends[Triage]) {
	classified, unclassified := reins.Try(c.admit(in, end), c.classify())
	category := reins.Switch(classified, "category")
	end.Add("closed", reins.Then(category.Case("spam", Triage.spam), c.closeSpam()))

	found, lost := reins.Try(category.Case("bug-with-checkout", c.investigates), c.investigator(10))
	ready := reins.Merge(found, reins.Then(lost, reins.Pure("inconclusive", noteNoFindings)), category.Default("other"))
	drafted, undrafted := reins.Try(ready, c.draft())

	verdict := reins.Switch(reins.Then(drafted, reins.Pure("gate", c.applyGate)), "verdict")
	stopped := verdict.Case("stopped", Triage.stopped)
	audience := reins.Switch(verdict.Default("passed"), "audience")
	approved, refused, expired := reins.Approve(audience.Case("private", c.mayDisclose), "approval",
		reins.Approval{Role: "maintainer", Deadline: c.ApprovalDeadline})
	end.Add("commented", reins.Then(reins.Merge(audience.Default("open"), approved), c.comment()))

	end.Add("escalated", reins.Then(reins.Merge(
		reins.Then(reins.Merge(unclassified, undrafted), reins.Pure("model-failed", noteModelFailure)),
		reins.Then(refused, because("refuse", "the approver refused the reply")),
		reins.Then(expired, because("expire", "nobody approved the reply before the deadline")),
		stopped), c.escalate()))
}

// NewInvestigate builds the flow "investigate": the agent alone, which posts
// nothing. Its outcomes are "investigated", "inconclusive", and the negative
// "declined".
func NewInvestigate(c Config) (*reins.Flow[Issue, Triage], error) {
	c.Target.Post = nil
	flow, err := reins.Build(investigateName, 1, func(in reins.Wire[Issue], end *reins.Ends[Triage]) {
		issue := reins.Then(c.admit(in, end), reins.Pure("need-checkout", c.needCheckout))
		found, lost := reins.Try(issue, c.investigator(15))
		result := reins.Switch(reins.Merge(found, reins.Then(lost, reins.Pure("over-budget", noteOverBudget))), "result")
		end.Add("inconclusive", result.Case("inconclusive", Triage.inconclusive))
		end.Add("investigated", result.Default("conclusive"))
	})
	if err != nil {
		return nil, err
	}
	return flow.Migrates(), nil
}

// admit fetches an issue that is only named, and declines what is no new issue.
func (c Config) admit(in reins.Wire[Issue], end *reins.Ends[Triage]) reins.Wire[Triage] {
	intake := reins.Switch(reins.Then(in, reins.Func("load", c.load).Retry(deliver.Retry())), "intake")
	end.AddNegative("declined", intake.Case("declined", Triage.stopped))
	return intake.Default("admitted")
}
