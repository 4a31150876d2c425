package cli

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/cost"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

type costFlags struct {
	by           []string
	byChosen     bool
	since, until string
	centre, flow string
	csv, check   bool
}

func (a *app) costCommand() *cobra.Command {
	var f costFlags
	cmd := &cobra.Command{
		Use:   "cost",
		Short: "Report calls, tokens, cost and latency",
		Long: `Report calls, tokens, cost and latency, by any of tenant, cost centre, flow, step,
model and day. Days are in UTC. The cost is of the usage that servers reported, at the
prices of the time; calls with no report are estimated apart, at their most.`,
		Example: a.examples("cost", "cost --by day,model --since 30d --csv", "cost --check"),
		Args:    takes(0, 0),
	}
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		f.byChosen = cmd.Flags().Changed("by")
		return a.cost(ctx, f)
	})
	flags := cmd.Flags()
	flags.StringSliceVar(&f.by, "by", []string{"tenant", "centre", "flow"}, "the `list` to group by: tenant, centre, flow, step, model, day")
	flags.StringVar(&f.since, "since", "", "the first `day`, such as 2026-03-01 or 30d")
	flags.StringVar(&f.until, "until", "", "the last `day`")
	flags.StringVar(&f.centre, "centre", "", "only the cost centre of this `name`")
	flags.StringVar(&f.flow, "flow", "", "only the flow of this `name`")
	flags.BoolVar(&f.csv, "csv", false, "print CSV")
	flags.BoolVar(&f.check, "check", false, "work the sums out again from every run's journal, and compare")
	return cmd
}

func (f costFlags) parse() (by []cost.Dimension, filter journal.UsageFilter, _ error) {
	for _, name := range f.by {
		d := cost.Dimension(strings.Replace(strings.ToLower(strings.TrimSpace(name)), "center", "centre", 1))
		if err := d.Check(); err != nil {
			return nil, filter, usagef("--by: %v", err)
		}
		if !slices.Contains(by, d) {
			by = append(by, d)
		}
	}
	from, err := parseTime("--since", f.since, time.UTC)
	to, err2 := parseTime("--until", f.until, time.UTC)
	return by, journal.UsageFilter{From: journal.DayOf(from), To: journal.DayOf(to), Centre: f.centre}, errors.Join(err, err2)
}

func (a *app) cost(ctx context.Context, f costFlags) error {
	by, filter, err := f.parse()
	if err == nil && f.csv && a.json {
		err = usagef("give --csv or --json, not both")
	}
	if err != nil {
		return err
	}
	if f.check {
		h, err := a.host.Open(ctx, false)
		if err != nil {
			return err
		}
		return a.checkUsage(ctx, h)
	}
	lines, err := a.place().Usage(ctx, filter, f.flow, by...)
	if err != nil {
		return err
	}
	if !f.byChosen && !slices.ContainsFunc(lines, func(l cost.Figures) bool { return l.Tenant != "" }) {
		by = slices.DeleteFunc(by, func(d cost.Dimension) bool { return d == cost.Tenant })
	}
	return a.printUsage(lines, by, f.csv)
}

func (out *printer) printUsage(lines []cost.Figures, by []cost.Dimension, asCSV bool) error {
	switch {
	case asCSV:
		return out.printCSV(lines, by)
	case out.json:
		for _, line := range lines {
			out.printJSON(line)
		}
	case len(lines) == 0:
		out.printf("Nothing has been used, or nothing matches.")
	default:
		out.printCost(lines, by)
	}
	return nil
}

// printCSV gives the columns that were grouped by, and then the figures under their JSON names.
func (out *printer) printCSV(lines []cost.Figures, by []cost.Dimension) error {
	records := make([][]string, 1+len(lines))
	for field := range reflect.TypeFor[cost.Figures]().Fields() {
		name, isGroup := strings.CutSuffix(field.Tag.Get("json"), ",omitempty")
		if isGroup && !slices.Contains(by, cost.Dimension(name)) {
			continue
		}
		records[0] = append(records[0], name)
		for i, line := range lines {
			value := reflect.ValueOf(line).FieldByIndex(field.Index)
			cell := fmt.Sprint(value)
			if isGroup {
				cell = asText(asCell(cell))
			} else if value.CanFloat() {
				cell = strconv.FormatFloat(value.Float(), 'f', -1, 64)
			}
			records[1+i] = append(records[1+i], cell)
		}
	}
	return csv.NewWriter(out.stdout).WriteAll(records)
}

// asCell keeps a spreadsheet from reading a name as a formula.
func asCell(name string) string {
	if name != "" && strings.ContainsRune("=+-@\t\r", rune(name[0])) {
		return "'" + name
	}
	return name
}

func (out *printer) printCost(lines []cost.Figures, by []cost.Dimension) {
	group := func(name func(cost.Dimension) string) (names []string) {
		for _, d := range by {
			names = append(names, name(d))
		}
		return slices.Clip(names)
	}
	head := group(func(d cost.Dimension) string { return strings.ToUpper(string(d)) })
	calls := [][]string{append(head, "MODEL CALLS", "INPUT", "OF IT CACHED", "OUTPUT", "TOOL CALLS", "OUTSIDE CALLS", "COST")}
	runs := [][]string{append(head, "RUNS ENDED", "MEAN", "AGENT", "HUMAN", "P50 ≤", "P95 ≤")}
	var money, estimated model.Money
	var unpriced int64
	for _, l := range lines {
		names := group(l.In)
		calls = append(calls, slices.Concat(names, strings.Fields(fmt.Sprint(l.ModelCalls, l.Input, l.CacheRead, l.Output, l.ToolCalls, l.OutsideCalls)),
			[]string{describeCost(model.Money(l.Cost), model.Money(l.Estimated), l.Unpriced)}))
		money, estimated, unpriced = money+model.Money(l.Cost), estimated+model.Money(l.Estimated), unpriced+l.Unpriced
		if l.Runs > 0 {
			runs = append(runs, append(names, fmt.Sprint(l.Runs), brief(l.Mean), brief(l.MeanAgent), brief(l.MeanHuman), brief(l.P50), brief(l.P95)))
		}
	}
	out.printTable(calls)
	if len(lines) > 1 {
		out.printf("Total cost: %s", describeCost(money, estimated, unpriced))
	}
	if len(runs) > 1 {
		out.printTable(runs)
	}
}

// brief rounds milliseconds to about three digits.
func brief(ms float64) string {
	d := time.Duration(ms * float64(time.Millisecond))
	for _, unit := range []time.Duration{time.Second, 10 * time.Millisecond, time.Millisecond} {
		if d >= 100*unit {
			return d.Round(unit).String()
		}
	}
	return d.Round(100 * time.Microsecond).String()
}

// checkUsage compares the index of usage, which is not sealed, with the journals.
func (a *app) checkUsage(ctx context.Context, h *host.Home) error {
	res, err := audit.Verify(ctx, h.Store.Journal, audit.Options{})
	if errors.Is(err, journal.ErrDamaged) {
		a.complain(err)
	} else if err != nil {
		return err
	}
	if res.Failed > 0 {
		return fmt.Errorf("the sums cannot be checked, since the store is damaged; \"%s verify\" says where", a.name)
	}
	runs, erased := res.Runs-res.Acts, res.Erased+res.Removed > 0
	switch ok := a.exit == exitDone; {
	case a.json:
		a.printJSON(struct {
			OK     bool `json:"ok"`
			Runs   int  `json:"runs"`
			Erased bool `json:"erased"`
		}{ok, runs, erased})
	case ok && erased:
		a.printf("The sums agree with the journals of %s, and may hold more for flows with erased runs, which cannot be read.", words.Plural(runs, "run"))
	case ok:
		a.printf("The sums equal those of the journals of %s.", words.Plural(runs, "run"))
	}
	return nil
}

// describeCost never shows an unknown cost as a number.
func describeCost(reported, estimated model.Money, unpriced int64) string {
	text := reported.String()
	if estimated != 0 {
		text += ", and up to " + estimated.String() + " more"
	}
	switch {
	case unpriced == 0:
		return text
	case reported+estimated == 0:
		return "unknown"
	}
	return text + ", and an unknown amount"
}

func describeSpend(s reins.Spend) string {
	cost := "cost " + describeCost(s.Money-s.Estimated, s.Estimated, int64(s.Unpriced))
	return fmt.Sprintf("%s, %s, %s, %s, %s",
		words.Plural(s.Turns, "turn"), words.Plural(s.ToolCalls, "tool call"), words.Plural(int(s.Tokens), "token"), s.Time.Round(time.Millisecond), cost)
}
