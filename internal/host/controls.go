package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/design"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/model"
	"github.com/reins/reins/retention"
)

// need is the engine's [reins.Config.Need].
func (h *Host) need(flow, request string, bindings map[string]string) (reins.Need, error) {
	s, err := h.controlsOf(bindings)
	if err != nil {
		return reins.Need{}, err
	}
	return s.Need(flow, request), nil
}

// controlsOf returns the settings that say who may decide a run's requests: the run's
// own or, if it has none, this process's.
func (h *Host) controlsOf(bindings map[string]string) (s *settings.File, err error) {
	if path := bindings[kit.SettingsBinding]; path != "" {
		s, err = h.Settings.Latest(path)
	} else {
		s, err = h.Settings.Own()
	}
	if err != nil {
		return nil, err
	}
	return settings.Memo(s, "approvals", func() (*settings.File, error) { return s, h.checkApprovals(s) })
}

// CheckControls refuses a control that is misspelt, and so would control nothing.
func (h *Host) CheckControls(s *settings.File) error {
	_, err := s.SpikeRule()
	errs := []error{err, h.checkApprovals(s), s.CheckWebhooks()}
	for _, flow := range slices.Sorted(maps.Keys(s.Alerts.SLA)) {
		_, err := s.SLA(flow)
		errs = append(errs, err, h.KnownFlow(s, "alerts.sla", flow))
	}
	centreOf := map[string]string{}
	for _, centre := range slices.Sorted(maps.Keys(s.CostCentres)) {
		_, err := s.DailyBudget(centre)
		errs = append(errs, err)
		for _, flow := range s.CostCentres[centre].Flows {
			errs = append(errs, h.KnownFlow(s, "cost_centres."+centre, flow))
			if centreOf[flow] != "" {
				errs = append(errs, s.Errorf("cost_centres", "%s is in both %s and %s", flow, centreOf[flow], centre))
			}
			centreOf[flow] = centre
		}
	}
	return errors.Join(errs...)
}

func (h *Host) checkApprovals(s *settings.File) error {
	names := slices.Clone(s.Approvals.Approvers)
	for _, key := range slices.Sorted(maps.Keys(s.Approvals.Requests)) {
		names = append(names, s.Approvals.Requests[key].Approvers...)
		name, request, _ := strings.Cut(key, "/")
		requests, err := h.requestsOf(s, name)
		if err != nil {
			return err
		}
		isApproval, known := requests[request]
		if !known {
			return s.Errorf("approvals.requests", "%s has no request %q; it has [%s]", name, request, strings.Join(slices.Sorted(maps.Keys(requests)), " "))
		}
		if err := s.Need(name, request).Check(isApproval); err != nil {
			return s.Errorf("approvals.requests."+key, "%v", err)
		}
	}
	for _, name := range names {
		if err := access.CheckName("approver", name); err != nil {
			return s.Errorf("approvals", "%v", err)
		}
	}
	return nil
}

// shapesOf returns those of all the versions of a flow that a control names, which may be a child's.
func (h *Host) shapesOf(s *settings.File, name string) (shapes [][]byte, _ error) {
	flow, err := h.flowOfSetting(s, "approvals.requests", name)
	if err != nil {
		for _, child := range h.childFlowsNamed(s, name) {
			shapes = append(shapes, child.Shape)
		}
		if shapes == nil {
			return nil, fmt.Errorf("%w; write FLOW/REQUEST, such as release/approval", err)
		}
		return shapes, nil
	}
	conn, err := h.connectBare(flow)
	if err != nil {
		return nil, err
	}
	for _, version := range conn.Versions() {
		shapes = append(shapes, version.Shape())
	}
	return shapes, nil
}

// requestsOf returns the names of a flow's requests, and whether each is an approval.
func (h *Host) requestsOf(s *settings.File, flow string) (map[string]bool, error) {
	shapes, err := h.shapesOf(s, flow)
	if err != nil {
		return nil, err
	}
	isApproval := map[string]bool{}
	for _, shape := range shapes {
		g, err := graph.Parse(shape)
		if err != nil {
			return nil, err
		}
		for n := range g.All {
			if n.Kind == graph.Request || n.Kind == graph.Approval {
				isApproval[n.Name] = n.Kind == graph.Approval
			}
			for _, tool := range n.Tools {
				if tool.Gated {
					isApproval[tool.Name] = true
				}
			}
		}
	}
	return isApproval, nil
}

// Retention returns how long each flow's runs are kept, and then their rows.
func (h *Host) Retention(s *settings.File) (retention.PruneOptions, error) {
	windows := map[string]time.Duration{}
	for _, flow := range slices.Sorted(maps.Keys(s.Retention)) {
		window, err := s.RetentionWindow(flow)
		if err := cmp.Or(h.KnownFlow(s, "retention", flow), err); err != nil {
			return retention.PruneOptions{}, err
		}
		windows[flow] = window
	}
	removeAfter, err := s.RemovalWindow()
	return retention.PruneOptions{Windows: windows, RemoveAfter: removeAfter}, err
}

// ModelOf returns the model that a new run of a flow would have, or nil if the flow
// has no model step. It needs no key.
func (h *Host) ModelOf(s *settings.File, flow reins.AnyFlow) (model.Model, error) {
	if len(flow.ModelSteps()) == 0 {
		return nil, nil
	}
	return h.newModels(s, map[string]string{}).Main(cmp.Or(h.NamedModel(s), model.Offline.Name()))
}

// WorstCase returns the most that a new run of a flow can spend on models.
func (h *Host) WorstCase(s *settings.File, flow reins.AnyFlow) (*design.Worst, error) {
	budget, budgetErr := s.RunBudget()
	m, modelErr := h.ModelOf(s, flow)
	if err := cmp.Or(budgetErr, modelErr); err != nil {
		return nil, err
	}
	worst, err := design.WorstCase(flow, m, budget)
	if err != nil {
		return nil, err
	}
	return &worst, nil
}
