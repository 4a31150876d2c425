package server

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/reins/reins/cost"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
)

func (s *Server) addReports(r registry) {
	add(r, get("/me", "get-me", signedIn, "Say who the caller is"), func(_ context.Context, c Caller, _ *struct{}) (*reply[api.Me], error) {
		return &reply[api.Me]{Body: c.describe()}, nil
	})
	add(r, get("/usage", "get-usage", view, "Report calls, cost and latency"), s.usage)
	add(r, get("/alerts", "list-alerts", view, "List alerts, newest first"), s.alerts)
}

type usageQuery struct {
	By     []cost.Dimension `query:"by" enum:"day,tenant,centre,flow,step,model" doc:"What to group by"`
	Since  time.Time        `query:"since" timeFormat:"2006-01-02" doc:"The first day, in UTC"`
	Until  time.Time        `query:"until" timeFormat:"2006-01-02" doc:"The last day"`
	Centre string           `query:"centre"`
	Flow   string           `query:"flow"`
}

func (s *Server) usage(ctx context.Context, _ Caller, q *usageQuery) (*reply[api.Usage], error) {
	rows, err := s.journal.Store().Usage(ctx, journal.UsageFilter{From: q.Since, To: q.Until, Centre: q.Centre})
	rows = slices.DeleteFunc(rows, func(u journal.Usage) bool { return q.Flow != "" && u.Flow != q.Flow })
	return &reply[api.Usage]{Body: api.Usage{Lines: cost.Report(rows, q.By...)}}, err
}

func (s *Server) alerts(ctx context.Context, c Caller, q *struct {
	Limit int `query:"limit" minimum:"1" maximum:"1000" default:"100"`
},
) (*reply[api.Alerts], error) {
	list := api.Alerts{Alerts: []api.Alert{}}
	scanned := 0
	for act, err := range s.engine.Acts(ctx, cost.ActKind, "") {
		alert := api.Alert{Time: act.Time}
		if err == nil {
			err = json.Unmarshal(act.Value, &alert.Alert)
		}
		if err != nil {
			return nil, err
		}
		scanned++
		if c.bound.Admits(alert.Tenant) {
			list.Alerts = append(list.Alerts, alert)
		}
		if len(list.Alerts) == q.Limit || scanned == mostScanned {
			break
		}
	}
	return &reply[api.Alerts]{Body: list}, nil
}
