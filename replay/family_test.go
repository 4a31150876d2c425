package replay_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
	"github.com/reins/reins/replay"
)

type (
	member struct {
		Email string `json:"email"`
		Paid  int    `json:"paid"`
	}
	oldMember struct {
		Mail string `json:"mail"`
		Paid int    `json:"paid"`
	}
)

const dues reins.Mailbox[int] = "dues"

const ida = "ida@post.example.org"

// A club takes a member's dues, books them in a child run, and renews. It notes its effects.
type club struct {
	did       []string
	keyPrefix string
}

func (c *club) effect(name string) reins.Step[member, member] {
	return reins.Idempotent(name, func(_ context.Context, m member) (member, error) {
		c.did = append(c.did, name)
		return m, nil
	})
}

func clubFlow[In any](c *club, version int, read func(In) member, write func(member) In) *reins.Flow[In, member] {
	// The child's step has the address of the parent's first, which a fork must tell apart.
	books := must(reins.Build("books", 1, func(in reins.Wire[member], end *reins.Ends[member]) {
		end.Add("booked", reins.Then(in, c.effect("bill")))
	}))
	return must(reins.Build("club", version, func(in reins.Wire[In], end *reins.Ends[member]) {
		kept := reins.Then(in, reins.Pure("keep", func(ctx context.Context, in In) (In, error) {
			reins.Publish(ctx, in)
			return in, nil
		}))
		billed := reins.Then(reins.Derive(kept, func(in In) (member, error) { return read(in), nil }), c.effect("bill"))
		received, expired := reins.Wait(billed, "due", dues, reins.Match[member]{Key: func(m member) string { return c.keyPrefix + m.Email }})
		end.AddNegative("lapsed", expired)
		paid := reins.Then(received, reins.Pure("add", func(_ context.Context, r reins.Received[member, int]) (member, error) {
			return member{Email: r.Input.Email, Paid: r.Input.Paid + r.Event}, nil
		}))
		booked := reins.Then(reins.Finalize(paid, "paid"), reins.Child(books, reins.ChildOptions{}))
		reins.Renew(in, "next", reins.Derive(booked, func(e reins.Ended[member]) (In, error) { return write(e.Output), nil }))
	}))
}

func (c *club) flow() *reins.Flow[member, member] {
	same := func(m member) member { return m }
	return clubFlow(c, 2, same, same)
}

// migrated returns an engine in which the run "first" began on version 1, and has been migrated and paid.
func (c *club) migrated(t *testing.T) *reins.Engine {
	ctx, flow := t.Context(), c.flow()
	read := func(m oldMember) member { return member{Email: m.Mail, Paid: m.Paid} }
	old := clubFlow(c, 1, read, func(m member) oldMember { return oldMember{Mail: m.Email, Paid: m.Paid} })
	e := must(reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{old, flow}}))
	_, _ = old.Run(ctx, e, oldMember{Mail: ida}, &reins.RunOptions{ID: "first"})
	rename := reins.Convert(func(m oldMember) (member, error) { return read(m), nil })
	must(e.Migrate(ctx, "first", reins.Migration{To: flow, Convert: []reins.Conversion{rename}}))
	must(dues.Send(ctx, e, ida, "evt-1", 5))
	c.did = nil
	return e
}

func TestAMigratedRunWithAnEventAChildAndARenewalReplays(t *testing.T) {
	var c club
	ctx, e := t.Context(), c.migrated(t)
	var recording *replay.Recording
	for row, err := range e.Runs(ctx, journal.RunFilter{}) { // They are the successor, the child and the first run.
		r := must(replay.Read(ctx, e, must(row, err).ID))
		text := must(must(r.Masked(ctx, c.flow())).Fixture())
		if strings.Contains(string(text), "post.example") {
			t.Errorf("the fixture has the address:\n%s", text)
		}
		path := filepath.Join(t.TempDir(), "run.json")
		must(0, os.WriteFile(path, text, 0o600))
		if report := must(must(replay.Load(path)).Replay(ctx, c.flow())); report.Difference != nil {
			t.Errorf("a run of %s differs: %v", row.Flow, report.Difference)
		}
		if r.Flow == "club" && r.Run != "first" {
			recording = r
		}
	}
	if c.did != nil {
		t.Errorf("the replays did %v", c.did)
	}
	c.keyPrefix = "member:"
	if d := must(recording.Replay(ctx, c.flow())).Difference; d == nil || d.Kind != replay.Wait || d.Address != "due" {
		t.Errorf("with another key, the difference is %v", d)
	}
}

type renamed struct{ model.Model }

func (renamed) Name() string { return "successor" }

func TestARunReplaysAcrossAChangeOfModel(t *testing.T) {
	ctx, flow := t.Context(), newClaims().flow()
	m := reinstest.Script(reinstest.ToolCalls(reinstest.Call("history", query{ida})), reinstest.JSON(rating{true}))
	e := engineFor(flow, m)
	res, _ := flow.Run(ctx, e, claim{Name: "Ida Berg", Email: ida, Amount: 80}, nil)
	must(e.Migrate(ctx, res.Run, reins.Migration{Model: renamed{m}}))
	if info := must(e.Approve(ctx, res.Requests[0].ID, reins.Decision{By: "tobias"})); info.Outcome != "paid" {
		t.Fatalf("the run is %s: %v", info.Status, info.Err)
	}
	wantSame(t, must(replay.Read(ctx, e, res.Run)), flow)
}

func TestAStubbedForkTakesNoRealEventAndStartsNoRun(t *testing.T) {
	for _, from := range []string{"keep", "due", "add"} {
		var c club
		ctx, e := t.Context(), c.migrated(t)
		must(e.Cancel(ctx, "first", reins.Decision{}))
		must(dues.Send(ctx, e, ida, "evt-2", 70))
		fork := must(must(replay.Read(ctx, e, "first")).Fork(ctx, from, c.flow()))
		started := must(e.Start(fork.Context(ctx, false), c.flow(), must(json.Marshal(member{Email: ida})), nil))
		info := must(started.Info(ctx))
		runs := must(e.Journal().Store().Runs(ctx, journal.RunFilter{}))
		if info.Outcome != "next" || info.Next != "" || !strings.Contains(string(info.Output), `"paid":5`) || len(runs) != 4 || c.did != nil {
			t.Errorf("from %s, the fork is %s %q with %s; there are %d runs, and it did %v", from, info.Status, info.Outcome, info.Output, len(runs), c.did)
		}
		res, _ := c.flow().Run(ctx, e, member{Email: ida}, nil)
		if state := must(e.State(ctx, res.Run)); !strings.Contains(string(state.Value), `"paid":70`) {
			t.Errorf("from %s, the real event was not left for a real run, whose state is %s", from, state.Value)
		}
	}
}

func TestARealForkKeepsTheEarlierEventAndRunsItsChild(t *testing.T) {
	var c club
	ctx, e := t.Context(), c.migrated(t)
	fork := must(must(replay.Read(ctx, e, "first")).Fork(ctx, "add", c.flow()))
	res, _ := c.flow().Run(fork.Context(ctx, true), e, member{Email: ida}, nil)
	state := must(e.State(ctx, res.Run))
	// The bills are those of the child and of the successor.
	if !slices.Equal(c.did, []string{"bill", "bill"}) || state.Status != reins.Waiting || !strings.Contains(string(state.Value), `"paid":5`) {
		t.Errorf("it did %v, and is %s with %s", c.did, state.Status, state.Value)
	}
}

func TestAWaitThatExpiredExpiresAtOnceInAFork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, flow := t.Context(), new(club).flow()
		e := engineFor(flow, nil)
		source, _ := flow.Run(ctx, e, member{Email: ida}, nil)
		must(e.Wait(ctx, source.Run))
		fork := must(must(replay.Read(ctx, e, source.Run)).Fork(ctx, "keep", flow))
		began := time.Now()
		if res, err := flow.Run(fork.Context(ctx, false), e, member{Email: ida}, nil); res.Outcome != "lapsed" || time.Since(began) != 0 {
			t.Errorf("the fork is %s: %v", res.Status, err)
		}
	})
}
