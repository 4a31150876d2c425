package storetest

import (
	"time"

	"github.com/reins/reins/journal"
)

func only(tenant string) journal.Bound { return journal.Bound{Tenant: tenant, Set: true} }

func ofTenant(tenant string, c journal.Create) journal.Create {
	c.Tenant = tenant
	return c
}

var tenantChecks = []check{
	{"every filter of runs keeps within a bound", func(s store) {
		tenants := []string{"a", "", "b"}
		for _, r := range []struct {
			id, flow string
			status   journal.Status
		}{{"1", "x", journal.Done}, {"2", "y", journal.Running}, {"3", "x", journal.Waiting}, {"4", "y", journal.Done}} {
			for _, tenant := range tenants {
				c := ofTenant(tenant, newRun(tenant+r.id))
				c.Flow, c.Key, c.Again, c.Groups = r.flow, []byte(r.flow), true, [][]byte{[]byte(r.flow)}
				c.First.Summary = &journal.Summary{Status: r.status, Updated: at(0), Wake: at(1)}
				if r.id == "4" {
					c.DataKey = make([]byte, journal.HeldKeySize)
				}
				s.create(c)
			}
		}
		for _, t := range tenants {
			b := only(t)
			s.equal(s.run(t+"1").Tenant, t)
			s.lists(journal.RunFilter{Bound: b}, t+"4", t+"3", t+"2", t+"1")
			s.lists(journal.RunFilter{Bound: b, Flow: "x"}, t+"3", t+"1")
			s.lists(journal.RunFilter{Bound: b, Status: journal.Done}, t+"4", t+"1")
			s.lists(journal.RunFilter{Bound: b, Flow: "y", Status: journal.Done}, t+"4")
			s.lists(journal.RunFilter{Bound: b, Key: "x"}, t+"3", t+"1")
			s.lists(journal.RunFilter{Bound: b, Group: "y"}, t+"4", t+"2")
			s.lists(journal.RunFilter{Bound: b, Due: at(1)}, t+"3", t+"2")
			s.lists(journal.RunFilter{Bound: b, Held: true}, t+"4")
			s.lists(journal.RunFilter{Bound: b, Flow: "x", EndedBy: at(0)}, t+"1")
		}
		s.lists(journal.RunFilter{Bound: only("c")})
		s.lists(journal.RunFilter{Status: journal.Running}, "b2", "2", "a2")
	}},
	{"a request has its run's tenant", func(s store) {
		c := ofTenant("a", asking("r1", "a1", "a2"))
		c.First.Open[1].Role = "other"
		s.create(c, ofTenant("b", asking("r2", "b1")), asking("r3", "none"))
		s.next("r1", func(a *journal.Append) { a.Open = []journal.Request{{ID: "a3", Role: "role"}} })
		s.equal(s.request("a3").Tenant, "a")
		s.pending(journal.RequestFilter{}, "a1", "a2", "b1", "none", "a3")
		s.pending(journal.RequestFilter{Bound: only("a")}, "a1", "a2", "a3")
		s.pending(journal.RequestFilter{Bound: only("a"), Role: "role"}, "a1", "a3")
		s.pending(journal.RequestFilter{Bound: only("")}, "none")
		s.pending(journal.RequestFilter{Bound: only(""), Role: "other"})
	}},
	{"each tenant has its own sums of usage", func(s store) {
		row := func(day int, tenant string, scale int64) journal.Usage {
			u := usageRow(day, "centre", scale)
			u.Tenant = tenant
			return u
		}
		s.create(newRun("r"))
		for range 2 {
			s.next("r", func(a *journal.Append) {
				a.Usage = []journal.Usage{row(1, "a", 1), row(0, "b", 2), row(1, "", 3), row(0, "a", 4)}
			})
		}
		for f, want := range map[journal.UsageFilter][]journal.Usage{
			{}:                {row(0, "a", 8), row(0, "b", 4), row(1, "", 6), row(1, "a", 2)},
			{Bound: only("")}: {row(1, "", 6)},
			{Bound: only("a"), From: journal.DayOf(at(0).Add(24 * time.Hour))}: {row(1, "a", 2)},
			{Bound: only("c")}: nil,
		} {
			got, err := s.Usage(s.t.Context(), f)
			s.is(err, nil)
			s.equal(got, want)
		}
	}},
	{"a stub keeps its run's tenant", func(s store) {
		c := ofTenant("a", newRun("r"))
		c.Key = []byte("name")
		s.create(c)
		s.entomb(1, "r")
		s.remove(1, true, "r")
		s.equal(s.run("r").Tenant, "a")
		s.listed(journal.RunFilter{Bound: only("a")}, "")
		s.listed(journal.RunFilter{Bound: only("a"), Key: "name"}, "r")
		s.listed(journal.RunFilter{Bound: only("b"), Key: "name"}, "")
	}},
}
