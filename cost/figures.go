package cost

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// Figures are one line of a report, and have only the dimensions that were asked for.
// Dollars are exact decimals.
type Figures struct {
	Day    string `json:"day,omitempty"`
	Tenant string `json:"tenant,omitempty"`
	Centre string `json:"centre,omitempty"`
	Flow   string `json:"flow,omitempty"`
	Step   string `json:"step,omitempty"`
	Model  string `json:"model,omitempty"`

	ModelCalls   int64   `json:"model_calls"`
	Input        int64   `json:"input_tokens"`
	CacheRead    int64   `json:"cache_read_tokens"`
	CacheWrite   int64   `json:"cache_write_tokens"`
	Output       int64   `json:"output_tokens"`
	Cost         Dollars `json:"cost_usd"`
	Estimated    Dollars `json:"estimated_usd"`
	Unpriced     int64   `json:"unpriced_calls"`
	ToolCalls    int64   `json:"tool_calls"`
	OutsideCalls int64   `json:"outside_calls"`
	Runs         int64   `json:"runs"`
	Mean         float64 `json:"mean_ms"`
	MeanAgent    float64 `json:"mean_agent_ms"`
	MeanHuman    float64 `json:"mean_human_ms"`
	P50          float64 `json:"p50_ms"`
	P95          float64 `json:"p95_ms"`
}

// Dollars is money as a JSON number with all its digits.
type Dollars model.Money

func (d Dollars) String() string { return strings.Replace(model.Money(d).String(), "$", "", 1) }

// MarshalJSON implements [json.Marshaler].
func (d Dollars) MarshalJSON() ([]byte, error) { return json.Marshal(json.Number(d.String())) }

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Dollars) UnmarshalJSON(data []byte) error {
	amount, err := model.ParseMoney(string(data))
	*d = Dollars(amount)
	return err
}

// In returns the figures' value in a dimension.
func (f Figures) In(d Dimension) string {
	return map[Dimension]string{Day: f.Day, Tenant: f.Tenant, Centre: f.Centre, Flow: f.Flow, Step: f.Step, Model: f.Model}[d]
}

// Report sums rows by some dimensions, in the order of their keys. Runs and their
// latency belong to no step or model, so grouping by either leaves them out.
func Report(rows []journal.Usage, by ...Dimension) []Figures {
	lines := []Figures{}
	for _, line := range group(rows, by...) {
		lines = append(lines, line.figures())
	}
	return lines
}

func (l usageGroup) figures() Figures {
	ms := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
	mean := l.mean()
	return Figures{
		Day: only(!l.Day.IsZero(), l.Day.Format(time.DateOnly)), Tenant: l.Tenant, Centre: l.Centre, Flow: l.Flow, Step: l.Step, Model: l.Model,
		ModelCalls: l.ModelCalls, Input: l.Input, CacheRead: l.CacheRead, CacheWrite: l.CacheWrite, Output: l.Output,
		Cost: Dollars(l.Money), Estimated: Dollars(l.Estimated), Unpriced: l.Unpriced,
		ToolCalls: l.ToolCalls, OutsideCalls: l.OutsideCalls, Runs: l.Runs,
		Mean: ms(mean.Total), MeanAgent: ms(mean.Agent), MeanHuman: ms(mean.Human), P50: ms(l.percentile(50)), P95: ms(l.percentile(95)),
	}
}
