package release

import (
	"context"
	"time"

	"github.com/reins/reins"
)

// Name is the flow's name.
const Name = "release"

// Other runs of the flow look for these outcomes.
const (
	deployed = "deployed"
	rejected = "rejected"
)

// New builds the flow. Its outcomes are "deployed", and the negative "rejected"
// and "blocked".
func New(c Config) (*reins.Flow[Candidate, Release], error) {
	if err := c.Severities.Check(); err != nil {
		return nil, err
	}
	// Build proves these rules over every route, so no edit to the graph can break one unseen.
	flow, err := reins.Build(Name, 1, c.wire,
		reins.OnlyAfter("deploy", "policy"),
		reins.OnlyAfter("deploy", "route.safe", "approval.approved"),
		reins.OnlyAfter("deploy", "recheck.clear"),
		reins.OnlyAfter("assess-risk", "screen.clean"),
		reins.NeverBoth("deploy", "security-block"))
	if err != nil {
		return nil, err
	}
	return flow.CheckRepeats(c.sameCandidate).Migrates(), nil
}

// wire is the graph. Stored runs refer to its steps and arms by name.
func (c Config) wire(in reins.Wire[Candidate], end *reins.Ends[Release]) {
	// Plain code gathers the evidence, and says go or no-go.
	release := reins.Then(in, reins.Func("check-deployment", c.checkDeployment))
	release = reins.Then(release, reins.Func("check-incidents", c.checkIncidents))
	release = reins.Then(release, reins.Pure("policy", applyPolicy))

	// Text that holds an instruction or a credential never reaches the model.
	screened := reins.Then(release, reins.Pure("guardrail", c.screenText))
	screen := reins.Switch(screened, "screen")
	blocked := reins.Then(screen.Case("hit", Release.unsafeText), reins.Pure("security-block", block))
	end.AddNegative("blocked", blocked)

	// The model rates the risk, and a person decides unless the release is safe.
	safe, doubtful := c.rate(screen.Default("clean"))
	approval := reins.Approval{Role: "release-manager", Deadline: c.ApprovalDeadline}
	approved, refused, expired := reins.Approve(doubtful, "approval", approval)

	// The evidence is checked again just before the deploy. Only this check is live, so
	// a slow approval does not park the run, and a deploy that is held up repeats it.
	current := reins.Then(reins.Merge(safe, approved), reins.Func("recheck-incidents", c.recheck).Live(5*time.Minute))
	recheck := reins.Switch(current, "recheck")
	changed := recheck.Case("changed", Release.hasReason)
	end.Add(deployed, reins.Then(recheck.Default("clear"), c.deployStep()))

	end.AddNegative(rejected, reins.Merge(
		reins.Then(refused, because("reject", "the approver refused it")),
		reins.Then(expired, because("expire", "nobody approved it before the deadline")),
		changed))
}

// rate has the risk assessed, and separates the releases that need a person from
// the rest. A release needs one if the model fails.
func (c Config) rate(clean reins.Wire[Release]) (safe, doubtful reins.Wire[Release]) {
	if c.Reviewers != nil {
		reviewed := reins.Join(clean, c.Reviewers(clean))
		return route(reins.Then(reviewed, reins.Pure("assess-risk", noteReviews)))
	}
	rated, unrated := reins.Try(clean, c.assessRisk())
	safe, risky := route(rated)
	unknown := reins.Then(unrated, reins.Pure("risk-unknown", noteModelFailure))
	return safe, reins.Merge(risky, unknown)
}

func route(rated reins.Wire[Release]) (safe, risky reins.Wire[Release]) {
	route := reins.Switch(rated, "route")
	return route.Case("safe", Release.safe), route.Default("risky")
}

// because returns a step that gives the reason for a rejection.
func because(name, reason string) reins.Step[Release, Release] {
	return reins.Pure(name, func(_ context.Context, r Release) (Release, error) {
		r.Reason = reason
		return r, nil
	})
}
