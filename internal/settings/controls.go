package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/cost"
	"github.com/reins/reins/flows/webhook"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/model"
	"github.com/reins/reins/prompt/folder"
	"github.com/reins/reins/secret"
)

// Approvals says who may decide requests, and who is told of them.
type Approvals struct {
	Deciders `yaml:",inline"`
	Webhook  string `yaml:"webhook"`
	Requests map[string]struct {
		Deciders `yaml:",inline"`
		People   int `yaml:"people"`
	} `yaml:"requests"` // by FLOW/REQUEST
}

// Deciders says who may decide a request.
type Deciders struct {
	Authenticated bool          `yaml:"authenticated"`
	Approvers     textfile.List `yaml:"approvers"`
	NotRequester  bool          `yaml:"not_requester"`
}

// Need returns what the settings ask of a request. To list a request is to ask for proof.
func (f *File) Need(flow, request string) reins.Need {
	all := f.Approvals.Deciders
	own, listed := f.Approvals.Requests[flow+"/"+request]
	if len(own.Approvers) == 0 {
		own.Approvers = all.Approvers
	}
	return reins.Need{
		Authenticated: all.Authenticated || listed, Approvers: own.Approvers,
		People: own.People, NotRequester: all.NotRequester || own.NotRequester,
	}
}

// Budget is the limits of each new run.
type Budget struct {
	Turns     int    `yaml:"turns"`
	ToolCalls int    `yaml:"tool_calls"`
	Tokens    int64  `yaml:"tokens"`
	Time      string `yaml:"time"`
	Dollars   string `yaml:"dollars"`
}

// RunBudget returns the budget of a new run, without its cost centre's daily limit.
func (f *File) RunBudget() (b reins.Budget, err error) {
	b = reins.Budget{Turns: f.Budget.Turns, ToolCalls: f.Budget.ToolCalls, Tokens: f.Budget.Tokens}
	b.Money, err = f.dollars("budget.dollars", f.Budget.Dollars)
	if err != nil {
		return b, err
	}
	b.Time, err = f.Duration("budget.time", f.Budget.Time)
	return b, err
}

// A CostCentre is some flows that share a daily budget.
type CostCentre struct {
	Flows        textfile.List `yaml:"flows"`
	DailyDollars string        `yaml:"daily_dollars"`
}

// Centre returns the cost centre of a flow's new runs, and its daily budget. A person
// may have chosen another than the flow's own.
func (f *File) Centre(flow, chosen string) (name string, daily model.Money, err error) {
	name = flow
	for centre, set := range f.CostCentres {
		if slices.Contains(set.Flows, flow) {
			name = centre
		}
	}
	if _, listed := f.CostCentres[chosen]; chosen != "" && !listed && len(f.CostCentres) > 0 {
		return "", 0, f.Errorf("cost_centres", "%q is not listed", chosen)
	}
	name = cmp.Or(chosen, name)
	daily, err = f.DailyBudget(name)
	return name, daily, err
}

// DailyBudget returns that of a cost centre, or zero if it has none.
func (f *File) DailyBudget(centre string) (model.Money, error) {
	return f.dollars("cost_centres."+centre+".daily_dollars", f.CostCentres[centre].DailyDollars)
}

// Alerts says what raises an alert, and who is told.
type Alerts struct {
	Webhook string `yaml:"webhook"`
	SLA     map[string]struct {
		Total   string `yaml:"total"`
		Working string `yaml:"working"`
		Agent   string `yaml:"agent"`
	} `yaml:"sla"` // by flow
	Spike struct {
		Factor       float64 `yaml:"factor"`
		LeastCalls   int64   `yaml:"least_calls"`
		LeastDollars string  `yaml:"least_dollars"`
	} `yaml:"spike"`
}

// SLA returns that of a flow, which is zero if it has none.
func (f *File) SLA(flow string) (sla cost.SLA, _ error) {
	var errs [3]error
	set, name := f.Alerts.SLA[flow], "alerts.sla."+flow
	sla.Total, errs[0] = f.Duration(name+".total", set.Total)
	sla.Working, errs[1] = f.Duration(name+".working", set.Working)
	sla.Agent, errs[2] = f.Duration(name+".agent", set.Agent)
	return sla, errors.Join(errs[:]...)
}

// SpikeRule returns the rule for alerts on a day's calls and cost.
func (f *File) SpikeRule() (cost.SpikeRule, error) {
	set, rule := f.Alerts.Spike, cost.DefaultSpikeRule()
	if set.Factor != 0 && !(set.Factor > 1) || set.LeastCalls < 0 {
		return rule, f.Errorf("alerts.spike", "factor must be over 1, and least_calls not negative")
	}
	least, err := f.dollars("alerts.spike.least_dollars", set.LeastDollars)
	return cost.SpikeRule{
		Factor: cmp.Or(set.Factor, rule.Factor), LeastCalls: cmp.Or(set.LeastCalls, rule.LeastCalls), LeastSpend: cmp.Or(least, rule.LeastSpend),
	}, err
}

// CheckWebhooks checks how the webhooks for notices, or the references to them, are written.
func (f *File) CheckWebhooks() error {
	return errors.Join(f.checkWebhook("approvals.webhook", f.Approvals.Webhook), f.checkWebhook("alerts.webhook", f.Alerts.Webhook))
}

func (f *File) checkWebhook(setting, value string) error {
	if value == "" || (webhook.Hook{URL: value}).Check() == nil {
		return nil
	}
	if _, err := secret.Parse(value); err != nil {
		return f.Errorf(setting, "it is neither an http or https URL nor a reference to one: %v", err)
	}
	return nil
}

// RetentionWindow returns how long a flow's runs are kept.
func (f *File) RetentionWindow(flow string) (time.Duration, error) {
	window, err := ParseWindow(f.Retention[flow])
	if err != nil {
		return 0, f.Errorf("retention."+flow, "%v", err)
	}
	return window, nil
}

// RemovalWindow returns how long an erased run's rows are kept, or 0 if that is for good.
func (f *File) RemovalWindow() (time.Duration, error) {
	if f.RemoveErasedAfter == "" {
		return 0, nil
	}
	window, err := ParseWindow(f.RemoveErasedAfter)
	if err != nil {
		return 0, f.Errorf("remove_erased_after", "%v", err)
	}
	return window, nil
}

// ParseWindow reads how long something is kept. It refuses a bare count of minutes,
// which may be meant as months, since an erasure cannot be undone.
func ParseWindow(text string) (time.Duration, error) {
	if count, ok := strings.CutSuffix(text, "m"); ok && strings.Trim(count, "0123456789.") == "" {
		return 0, fmt.Errorf("%q could be minutes or months; write days, such as 180d, or minutes as 0h%s", text, text)
	}
	return textfile.ParseDuration(text)
}

// Prompts says where prompt files are, and who must have signed them.
type Prompts struct {
	Dir     string `yaml:"dir"`
	Signers string `yaml:"signers"`
	Review  bool   `yaml:"review"`
}

// PromptConfig returns the setting prompts with its paths resolved.
func (f *File) PromptConfig() folder.Config {
	return folder.Config{Dir: f.Resolve(f.Prompts.Dir), Signers: f.Resolve(f.Prompts.Signers), Review: f.Prompts.Review}
}

// PromptFolder reads the folder of prompts. It returns nil if the settings have none.
func (f *File) PromptFolder() (*folder.Folder, error) {
	config := f.PromptConfig()
	if config == (folder.Config{}) {
		return nil, nil
	}
	prompts, err := folder.Open(config)
	if err != nil {
		return nil, f.Errorf("prompts", "%v", err)
	}
	return prompts, nil
}
