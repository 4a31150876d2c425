package reins_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
)

func same(_ context.Context, in string) (string, error) { return in, nil }

func plain(name string) textStep { return reins.Func(name, same) }

func always(string) bool { return true }

// A faultCheck holds the faults that a flow should have, and where.
type faultCheck struct {
	t    *testing.T
	want [][2]string // site and message
}

// below expects a fault that has the message, reported for the caller's next line.
func (c *faultCheck) below(message string) {
	_, file, line, _ := runtime.Caller(1)
	c.want = append(c.want, [2]string{fmt.Sprintf("%s:%d: ", file, line+1), message})
}

// reported checks that Build gave no flow and every expected fault, and returns all its faults.
func (c *faultCheck) reported(flow reins.AnyFlow, err error) []string {
	c.t.Helper()
	if err == nil {
		c.t.Fatalf("flow %q was built", flow.Name())
	}
	faults := strings.Split(err.Error(), "\n")[1:]
	for _, want := range c.want {
		if !slices.ContainsFunc(faults, func(f string) bool { return strings.HasPrefix(f, want[0]) && strings.Contains(f, want[1]) }) {
			c.t.Errorf("missing: %s%s\n%v", want[0], want[1], err)
		}
	}
	return faults
}

// exactly is reported for a flow that has no other fault.
func (c *faultCheck) exactly(flow reins.AnyFlow, err error) {
	c.t.Helper()
	if faults := c.reported(flow, err); len(faults) != len(c.want) {
		c.t.Errorf("want %d faults, got: %v", len(c.want), err)
	}
}

func TestBuildReportsAllFaultsAtOnce(t *testing.T) {
	c := &faultCheck{t: t}
	c.below(`rule "b runs only after nothing": nothing is named "nothing"`)
	rule := reins.OnlyAfter("b", "nothing")
	c.exactly(reins.Build("flow", 1, func(in text, end *ends) {
		c.below(`the name "1st" of a step must start with a letter`)
		in = reins.Then(in, plain("1st"))
		c.below(`switch "route" has no Default`)
		route := reins.Switch(in, "route")
		in = route.Case("yes", always)
		c.below(`the result of step "b" leads nowhere`)
		reins.Then(in, plain("b"))
		end.Add("done", in)
	}, rule))
}

func TestBuildRefusesABadFlow(t *testing.T) {
	pass := func(in reins.Wire[chan int], end *reins.Ends[chan int]) { end.Add("done", in) }
	for _, message := range []string{`the name "a b" of the flow must`, "the version is 0 and must be at least 1", "the input would not survive storage: chan int is a chan"} {
		c := &faultCheck{t: t}
		c.below(message)
		equal(t, "faults", len(c.reported(reins.Build("a b", 0, pass))), 3)
	}
	c := &faultCheck{t: t}
	c.below("the wiring function panicked: kaboom")
	c.reported(reins.Build("flow", 1, func(text, *ends) { explode() }))
	c = &faultCheck{t: t}
	c.below("the input leads nowhere")
	c.exactly(reins.Build("flow", 1, func(text, *ends) {}))
}

func TestBuildRefusesABadStep(t *testing.T) {
	undo := func(context.Context, string, string) error { return nil }
	reconcile := func(context.Context, string) (string, bool, error) { return "", false, nil }
	key := func(name string, scope reins.Scope) reins.Key[int] {
		return reins.NewKey(name, reins.KeyOptions[int]{Scope: scope})
	}
	for _, test := range []struct {
		step    textStep
		message string
	}{
		{plain(""), `the name "" of a step must`},
		{plain("a.b"), `the name "a.b" of a step must`},
		{plain(strings.Repeat("a", 65)), "at most 64 letters"},
		{reins.Func[string, string]("s", nil), `step "s" has no function`},
		{plain("s").Retry(reins.Retry{Attempts: -1}), `step "s" has a negative retry setting or timeout`},
		{plain("s").Timeout(-1), "has a negative retry setting or timeout"},
		{reins.Idempotent("s", same).Reconcile(reconcile), "has Reconcile, which only a Once effect can use"},
		{plain("s").Undo(undo), "has Undo, which only an effect can use"},
		{reins.Once("s", same).Live(time.Hour), "is Live, which only a Func can be"},
		{plain("s").Live(0), "is Live and needs a maximum age above zero"},
		{reins.Pure("s", same).UsesModel(), "uses a model, so it cannot be Pure"},
		{plain("s").Reads(reins.Key[int]{}), "a key was not made by NewKey"},
		{plain("s").Reads(key("a b", 0)), `the name "a b" of a key must`},
		{plain("s").Reads(key("k", 9)), `the key "k" has an unknown scope`},
		{plain("s").Reads(key("k", 0), key("k", reins.LocalScope)), `two keys named "k" differ in type, scope or reducer`},
		{plain("s").Reads(key("k", 0), reins.NewKey("k", reins.KeyOptions[string]{})), `two keys named "k" differ`},
		{plain("s").Writes(reins.NewKey("k", reins.KeyOptions[any]{})), `the key "k" would not survive storage`},
	} {
		t.Run(test.message, func(t *testing.T) {
			c := &faultCheck{t: t}
			c.exactly(reins.Build("flow", 1, func(in text, end *ends) {
				c.below(test.message)
				end.Add("done", reins.Then(in, test.step))
			}))
		})
	}
}

// yielding builds a flow with a step that returns a T.
func yielding[T any]() error {
	return errOf(reins.Build("flow", 1, func(in text, end *reins.Ends[T]) {
		end.Add("done", reins.Then(in, pure("make", func(string) (zero T) { return zero })))
	}))
}

func TestBuildRefusesATypeThatWouldNotSurviveStorage(t *testing.T) {
	type hidden struct{ secret int }
	type piped struct{ Pipe chan int }
	contains(t, fmt.Sprint(yielding[hidden](), hidden{secret: 1}), "build_test.go:", `the result of "make" would not survive storage`, "hidden.secret is unexported")
	contains(t, fmt.Sprint(yielding[[]piped]()), "Pipe is a chan")
	wantErr(t, errors.Join(yielding[time.Time](), yielding[*reins.Error]()), nil) // these encode themselves
}

// noChoices is an enum that no answer could match.
type noChoices string

func (noChoices) Enum() []string { return nil }

func TestBuildRefusesBadWiring(t *testing.T) {
	var stale text
	sub := subflow(t, func(in text) text { stale = in; return in })
	key := reins.NewKey("k", reins.KeyOptions[int]{})
	limits := reins.Limits{Items: 2, Concurrency: 2}
	list := func(in text) reins.Wire[[]string] { return reins.Then(in, pure("split", strings.Fields)) }
	flatten := func(w reins.Wire[[]string]) text {
		return reins.Then(w, pure("flatten", func([]string) string { return "" }))
	}
	arms := func(in text, name string) (yes, no text) {
		route := reins.Switch(in, name)
		return route.Case("yes", always), route.Default("no")
	}

	// Each flow has exactly the faults that it expects.
	for name, wire := range map[string]func(c *faultCheck, in text, end *ends){
		"names": func(c *faultCheck, in text, end *ends) {
			in = reins.Then(in, plain("a"))
			c.below(`the name "a" is already used at `)
			in = reins.Then(in, plain("a"))
			c.below(`the name "a/b" of a sleep must`)
			in = reins.Sleep(in, "a/b", 0)
			c.below(`the name "" of an outcome must`)
			end.Add("", in)
		},
		"an outcome twice": func(c *faultCheck, in text, end *ends) {
			yes, no := arms(in, "route")
			end.Add("done", yes)
			c.below(`the outcome "done" was already added at `)
			end.AddNegative("done", no)
		},
		"an outcome in a body": func(c *faultCheck, in text, end *ends) {
			end.Add("done", each(in, 1, func(item text) text {
				c.below(`outcome "early" is added from inside a body or another flow`)
				end.Add("early", item)
				return item
			}))
		},
		"a wire from outside a body": func(c *faultCheck, in text, end *ends) {
			outer := reins.Then(in, plain("outer"))
			end.Add("done", each(outer, 1, func(text) text {
				c.below(`the wire "outer" belongs to another scope`)
				return reins.Then(outer, plain("inner"))
			}))
		},
		"optional outside a join": func(c *faultCheck, in text, end *ends) {
			c.below("is Optional, which only a join accepts")
			end.Add("done", reins.Then(reins.Optional(in), pure("use", func(reins.Maybe[string]) string { return "" })))
		},
		"arms": func(c *faultCheck, in text, end *ends) {
			route := reins.Switch(in, "route")
			c.below(`the case "a" has no predicate`)
			a := route.Case("a", nil)
			c.below(`switch "route" already has an arm "a"`)
			b := route.Case("a", always)
			c.below(`the name "?" of an arm must`)
			d := route.Default("?")
			c.below(`the arm "late" comes after the Default of switch "route"`)
			e := route.Case("late", always)
			end.Add("done", reins.Merge(a, b, d, e))
		},
		"arms that lead nowhere": func(c *faultCheck, in text, end *ends) {
			c.below(`the "failed" wire of step "a" leads nowhere`)
			in, _ = reins.Try(in, plain("a"))
			c.below(`the "expired" wire of approval "gate" leads nowhere`)
			approved, refused, _ := reins.Approve(in, "gate", reins.Approval{})
			end.Add("done", reins.Merge(approved, refused))
		},
		"a merge of concurrent wires": func(c *faultCheck, in text, end *ends) {
			c.below(`the result of step "a" and the result of step "b" can both arrive; use Join or Race`)
			end.Add("done", reins.Merge(through(in, plain("a")), through(in, plain("b"))))
		},
		"two outcomes": func(c *faultCheck, in text, end *ends) {
			end.Add("one", through(in, plain("a")))
			c.below(`one run can reach both outcome "one" and outcome "two", by input → a → one and by input → two`)
			end.Add("two", in)
		},
		"no outcome": func(c *faultCheck, in text, end *ends) {
			yes, no := arms(in, "route")
			c.below("a run can stop with no outcome after input → route.no → a")
			a := reins.Then(no, plain("a"))
			end.Add("done", flatten(reins.Then(reins.Join(yes, reins.Optional(a)), pure("use", func(reins.Pair[string, reins.Maybe[string]]) []string { return nil }))))
		},
		"bounds": func(c *faultCheck, in text, end *ends) {
			c.below(`map "m" needs a bound of at least 1 on both its items and its concurrency`)
			in = flatten(reins.Map(list(in), "m", reins.Limits{Items: 1}, only()))
			c.below(`loop "l" needs a bound of at least 1 pass`)
			in = reins.Merge(reins.Loop(in, "l", 0, func(in text) (text, text) { return arms(in, "route") }))
			c.below(`race "r" needs at least two contenders`)
			end.Add("done", reins.Race(in, "r", only()))
		},
		"a pass that ends twice": func(c *faultCheck, in text, end *ends) {
			c.below(`one run can reach both the "again" wire of loop "l" and the "done" wire of loop "l"`)
			end.Add("done", reins.Merge(reins.Loop(in, "l", 2, func(in text) (text, text) { return in, in })))
		},
		"pauses": func(c *faultCheck, in text, end *ends) {
			c.below(`the name "a b" of a role must`)
			in = reins.Merge(reins.Approve(in, "one", reins.Approval{Role: "a b"}))
			c.below(`approval "two" has a negative deadline`)
			in = reins.Merge(reins.Approve(in, "two", reins.Approval{Deadline: -1}))
			c.below(`sleep "nap" has a negative duration`)
			end.Add("done", reins.Sleep(in, "nap", -1))
		},
		"concurrent writers": func(c *faultCheck, in text, end *ends) {
			a := reins.Then(in, plain("a").Writes(key))
			c.below(`step "a" and step "b" can run at once and both write the key "k"; order them, or give the key a reducer`)
			end.Add("done", both(a, reins.Then(in, plain("b").Writes(key))))
		},
		"a writer for every item": func(c *faultCheck, in text, end *ends) {
			end.Add("done", flatten(reins.Map(list(in), "m", limits, func(item text) text {
				c.below(`step "m/a" writes the key "k" for every item of map "m"`)
				return reins.Then(item, plain("a").Writes(key))
			})))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := &faultCheck{t: t}
			c.exactly(reins.Build("flow", 1, func(in text, end *ends) { wire(c, in, end) }))
		})
	}

	// These flows have no outcome, and so further faults.
	for name, wire := range map[string]func(c *faultCheck, in text){
		"a zero wire": func(c *faultCheck, _ text) {
			c.below("this wire does not come from the Build in progress")
			reins.Then(text{}, plain("a"))
		},
		"a wire of another flow": func(c *faultCheck, in text) {
			c.below("this wire does not come from the Build in progress")
			reins.Join(in, stale)
		},
		"an empty join": func(c *faultCheck, _ text) {
			c.below("JoinAll needs at least one wire")
			reins.JoinAll[string]()
		},
		"a join of arms": func(c *faultCheck, in text) {
			c.below("a join can never run, since its required inputs exclude each other")
			reins.Join(arms(in, "route"))
		},
		"subflows": func(c *faultCheck, in text) {
			c.below("has no flow")
			reins.Then(in, reins.Subflow[string, string](nil))
			c.below(`subflow "sub" cannot have a retry policy, a timeout, a model, a budget, tools or keys`)
			reins.Then(in, reins.Subflow(sub).Timeout(time.Second))
		},
		"options for calls": func(c *faultCheck, in text) {
			c.below(`step "one" has NeedsApproval or is Metered, which is for calls`)
			reins.Then(in, plain("one").NeedsApproval(reins.Approval{}))
			c.below("has an approval with a bad role")
			reins.Then(in, plain("two").NeedsApproval(reins.Approval{Role: "a b"}))
			c.below("is Metered and does not say the most that it spends")
			reins.Then(in, plain("three").Metered(nil, nil))
			c.below("has tools, so it cannot be Pure")
			reins.Then(in, reins.Pure("four", same).Tools(plain("tool")))
		},
		"answers": func(c *faultCheck, in text) {
			c.below(`the answer to "one" would not survive storage`)
			reins.Request[any](in, "one", reins.Ask{})
			c.below(`the answer to "two" has no JSON Schema`)
			reins.Request[noChoices](in, "two", reins.Ask{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := &faultCheck{t: t}
			c.reported(reins.Build("flow", 1, func(in text, _ *ends) { wire(c, in) }))
		})
	}
}
