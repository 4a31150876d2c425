package server

import (
	"cmp"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/server/api"
)

// What a caller may not see is left out whole, since no masking finds everything.
// Each function here copies the fields that are safe, so a new one is withheld
// until it is listed.

const withheldText = "(withheld)"

// maySee reports whether the caller may see the data of a run with this requester.
func (c Caller) maySee(requester *reins.Decision) bool {
	me := c.decision("")
	return c.may(inspect) || c.may(operate) && c.made(requester) && requester.Authenticated == me.Authenticated &&
		(me.Authenticated || requester.Account == me.Account)
}

// checkSeesData refuses a caller whose roles show no run's data.
func (c Caller) checkSeesData() error {
	if c.may(operate) {
		return nil
	}
	return c.check(inspect)
}

func (c Caller) visibleRun(info *reins.Info) api.Run {
	if info.Erased || c.maySee(info.Requester) {
		return api.Run{Info: *info}
	}
	shown := reins.Info{
		Run: info.Run, Tenant: info.Tenant, Flow: info.Flow, Version: info.Version, Status: info.Status, Outcome: info.Outcome, Negative: info.Negative,
		Steps: info.Steps, Effects: info.Effects, Requests: []reins.Pending{}, Err: redactError(info.Err), Model: info.Model, Spend: info.Spend,
		Centre: info.Centre, Requester: redactDecision(info.Requester), Latency: info.Latency,
		Created: info.Created, Updated: info.Updated, Wake: info.Wake, Events: info.Events, Retries: info.Retries, Intercepted: info.Intercepted,
		Delay: redactError(info.Delay), Queued: info.Queued,
		Children: info.Children, Parent: info.Parent, First: info.First, Previous: info.Previous, Next: info.Next,
	}
	for _, w := range info.Waits { // A key is data, since it comes from the run's values.
		shown.Waits = append(shown.Waits, reins.Awaited{Event: w.Event, Address: w.Address, Role: w.Role, Opened: w.Opened, Deadline: w.Deadline, Schema: w.Schema})
	}
	if info.Status == reins.Parked && c.may(operate) {
		shown.Err = info.Err // An operator needs the error in order to resolve the run.
	}
	for _, p := range info.Requests {
		shown.Requests = append(shown.Requests, c.visibleRequest(p, info.Flow).Pending)
	}
	return api.Run{Info: shown, Withheld: true}
}

func (c Caller) visibleRequest(p reins.Pending, flow string) api.Request {
	r := api.Request{Pending: p, Flow: flow, MayDecide: c.MayDecide(p)}
	r.Withheld = !r.MayDecide && !c.may(inspect)
	if r.Withheld {
		r.Pending = reins.Pending{
			ID: p.ID, Name: p.Name, Run: p.Run, Address: p.Address, Role: p.Role, Opened: p.Opened, Deadline: p.Deadline, Schema: p.Schema, Needs: p.Needs,
		}
		for _, d := range p.Approvals {
			r.Approvals = append(r.Approvals, *redactDecision(&d))
		}
	}
	return r
}

func (c Caller) visibleEvent(e reins.Event, showData bool) api.Event {
	if showData || e.Kind == reins.RequestOpened && slices.Contains(c.roles, cmp.Or(e.Role, reins.DefaultRole)) {
		return api.Event{Event: e, Value: runview.Value(e)}
	}
	return api.Event{Event: reins.Event{Index: e.Index, Kind: e.Kind, Time: e.Time, Address: e.Address, Name: e.Name, Detail: reins.Detail{
		Err: redactError(e.Err), Retries: e.Retries, Until: e.Until, Request: e.Request, Role: e.Role, Needs: e.Needs,
		Decision: redactDecision(e.Decision), Negative: e.Negative, Model: e.Model, Centre: e.Centre, Tenant: e.Tenant, Spend: e.Spend, Postponed: e.Postponed,
		Version: e.Version, Parent: e.Parent, Child: e.Child, Previous: e.Previous, Next: e.Next,
	}}}
}

func redactError(e *reins.Error) *reins.Error {
	if e == nil {
		return nil
	}
	return &reins.Error{Code: e.Code, Message: withheldText, Address: e.Address}
}

func redactDecision(d *reins.Decision) *reins.Decision {
	if d == nil {
		return nil
	}
	return &reins.Decision{By: d.By, Account: d.Account, Authenticated: d.Authenticated, Roles: d.Roles, Tenant: d.Tenant}
}
