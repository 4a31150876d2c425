package reins_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
)

func ExampleCatch() {
	share := reins.Pure("share", func(_ context.Context, people int) (int, error) {
		if people == 0 {
			return 0, reins.Errorf("nobody", "there is nobody to share with")
		}
		return 60 / people, nil
	})
	flow := reins.Must(reins.Build("shares", 1, func(in reins.Wire[[]int], end *reins.Ends[string]) {
		shares := reins.Map(in, "each", reins.Limits{Items: 10, Concurrency: 2}, func(people reins.Wire[int]) reins.Wire[int] {
			return reins.Then(people, share)
		})
		failed := reins.Catch(in, shares)
		end.Add("shared", reins.Derive(shares, func(list []int) (string, error) { return fmt.Sprint(list), nil }))
		end.AddNegative("unshared", reins.Derive(failed, func(f reins.Failure[[]int]) (string, error) {
			return fmt.Sprint(f.Input, " ", f.Err.Code, " at ", f.Err.Address), nil
		}))
	}))
	for _, groups := range [][]int{{2, 3}, {2, 0, 3}} {
		res, err := flow.Run(context.Background(), nil, groups, nil)
		fmt.Println(res.Outcome, res.Output, err)
	}
	// Output:
	// shared [30 20] <nil>
	// unshared [2 0 3] nobody at each[1]/share <nil>
}

func ExampleRaceArms() {
	look := reins.Pure("look", func(_ context.Context, item string) (string, error) { return item + " is in stock", nil })
	flow := reins.Must(reins.Build("stock", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		var found, late reins.Wire[string]
		reins.RaceArms(in, "first",
			func(in reins.Wire[string], finish *reins.Finish) {
				found = reins.Win(finish, "found", reins.Then(in, look))
			},
			func(in reins.Wire[string], finish *reins.Finish) {
				late = reins.Win(finish, "late", reins.Sleep(in, "limit", time.Hour))
			})
		end.Add("found", found)
		end.AddNegative("late", late)
	}))
	res, err := flow.Run(context.Background(), nil, "tea", nil)
	fmt.Println(res.Outcome, res.Output, err)
	// Output: found tea is in stock <nil>
}

func TestCatchAndWinRefuseWrongWiring(t *testing.T) {
	same := func(in text) text { return in }
	winning := func(arm string) func(text, *reins.Finish) {
		return func(in text, finish *reins.Finish) { reins.Win(finish, arm, in) }
	}
	for fault, wire := range map[string]func(in text){
		"for a step, use Try":        func(in text) { reins.Catch(in, reins.Sleep(in, "nap", time.Hour)) },
		"the input and an output of": func(in text) { reins.Catch(in, reins.Group(reins.Sleep(in, "nap", time.Hour), "group", same)) },
		"is already caught": func(in text) {
			group := reins.Group(in, "group", same)
			reins.Catch(in, group)
			reins.Catch(in, group)
		},
		"at least two contenders":      func(in text) { reins.RaceArms(in, "race", winning("a")) },
		`cannot have the arm "a"`:      func(in text) { reins.RaceArms(in, "race", winning("a"), winning("a")) },
		`cannot have the arm "failed"`: func(in text) { reins.RaceArms(in, "race", winning("a"), winning("failed")) },
		"calls Win":                    func(in text) { reins.RaceArms(in, "race", func(text, *reins.Finish) {}, func(text, *reins.Finish) {}) },
		"from outside its contender": func(in text) {
			var kept *reins.Finish
			reins.RaceArms(in, "race", winning("a"), func(_ text, finish *reins.Finish) { kept = finish })
			reins.Win(kept, "b", in)
		},
	} {
		_, err := reins.Build("wrong", 1, func(in text, _ *ends) { wire(in) })
		if err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("want a fault with %q, and got %v", fault, err)
		}
	}
}
