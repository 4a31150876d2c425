package support

import (
	"github.com/reins/reins"
	"github.com/reins/reins/flows/mail"
)

// Name is the flow's name.
const Name = "support"

// These are the flow's outcomes.
const (
	Ignored        = "ignored"
	Escalated      = "escalated"
	Clarification  = "clarification"
	Replied        = "replied"
	RefundApproved = "refund-approved"
	RefundDeclined = "refund-declined"
)

// These steps are looked for in earlier runs.
const (
	stepPreprocess = "preprocess"
	stepEscalate   = "escalate"
)

// New builds the flow. Start each run with [Config.Unique], so that a message
// is handled once.
func New(c Config) (*reins.Flow[mail.Message, Ticket], error) {
	c, err := c.withDefaults()
	if err != nil {
		return nil, err
	}
	flow, err := reins.Build(Name, 1, builder{Config: c, private: reins.NewKey("private", reins.KeyOptions[private]{})}.wire,
		reins.OnlyAfter("intake", stepPreprocess),
		reins.OnlyAfter("refund", "refund-review.approved"),
		reins.OnlyAfter("send-reply", "verdict.passed"),
		reins.OnlyAfter("send-reply", "audience.direct", "reply-review.approved"),
		reins.NeverBoth("refund", "send-reply"))
	if err != nil {
		return nil, err
	}
	return flow.CheckRepeats(sameMessage).Migrates(), nil
}

// A builder makes the flow's steps.
type builder struct {
	Config
	// private is what the ticket must not carry. No model step reads it.
	private reins.Key[private]
}

type wire = reins.Wire[Ticket]

func (b builder) wire(in reins.Wire[mail.Message], end *reins.Ends[Ticket]) {
	sender := reins.Switch(reins.Then(in, b.preprocess()), "sender")
	end.Add(Ignored, sender.Case("automatic", Ticket.stopped))

	classified, unclassified := reins.Try(sender.Default("person"), b.intake())
	route := reins.Switch(reins.Then(classified, reins.Pure("policy", b.applyPolicy).Reads(b.private)), "route")
	urgent := route.Case("handoff", does(HandOff))
	questions := route.Case(armQuestions, does(AskQuestions))
	refund := route.Case(armRefund, does(ReviewRefund))
	other := route.Default("reply")

	undecided := b.refunds(refund, end)
	unanswered := b.answers(questions, other, end)
	end.Add(Escalated, reins.Then(reins.Merge(urgent, undecided, unanswered,
		reins.Then(unclassified, failed("intake-failed", "intake failed"))), b.handOff()))
}

// refunds has a person decide, and tells the customer. It returns what is left for a handoff.
func (b builder) refunds(in wire, end *reins.Ends[Ticket]) wire {
	approved, refused, expired := reins.Approve(reins.Then(in, b.requestRefund()), "refund-review",
		reins.Approval{Role: "refunds", Deadline: b.ReviewDeadline})
	paid, unpaid := reins.Try(approved, b.refund())
	toldYes, untoldYes := reins.Try(paid, b.tell("tell-approved", approvedNotice))
	toldNo, untoldNo := reins.Try(refused, b.tell("tell-declined", declinedNotice))
	end.Add(RefundApproved, toldYes)
	end.Add(RefundDeclined, toldNo)
	return reins.Merge(
		reins.Then(expired, because("refund-expired", "nobody reviewed the refund before the deadline")),
		reins.Then(unpaid, failed("refund-failed", "the refund was approved, and the refund service did not confirm it")),
		reins.Then(untoldYes, failed("approval-untold", "the refund was approved and passed on, and the customer could not be told")),
		reins.Then(untoldNo, failed("refusal-untold", "the refund was declined, and the customer could not be told")))
}

// answers drafts, checks and sends. It returns what is left for a handoff.
func (b builder) answers(questions, other wire, end *reins.Ends[Ticket]) wire {
	informed, uninformed := reins.Try(other, b.lookUp())
	drafted, undrafted := reins.Try(reins.Merge(questions, informed), b.draft())
	verdict := reins.Switch(reins.Then(drafted, b.checkDraft()), "verdict")
	stopped := verdict.Case("stopped", Ticket.stopped)

	audience := reins.Switch(verdict.Default("passed"), "audience")
	approved, refused, expired := reins.Approve(audience.Case("review", Ticket.needsReview), "reply-review",
		reins.Approval{Role: "support", Deadline: b.ReviewDeadline})
	sent, unsent := reins.Try(reins.Merge(audience.Default("direct"), approved), b.sendReply())

	kind := reins.Switch(sent, "sent")
	end.Add(Clarification, kind.Case(armQuestions, does(AskQuestions)))
	end.Add(Replied, kind.Default("reply"))
	return reins.Merge(stopped,
		reins.Then(reins.Merge(uninformed, undrafted), failed("draft-failed", "no answer could be drafted")),
		reins.Then(refused, because("reply-refused", "the reviewer refused the draft")),
		reins.Then(expired, because("reply-expired", "nobody reviewed the draft before the deadline")),
		reins.Then(unsent, failed("reply-failed", "the reply could not be sent")))
}
