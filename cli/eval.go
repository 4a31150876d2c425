package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reins/reins/eval"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/host/inputs"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/model"
)

// An evalRequest is what "eval" was asked to do.
type evalRequest struct {
	eval.Options
	flow, file              string
	prompts, judge, maxCost string
	printCases              bool

	againstModel, againstPrompts, againstReport string
	report, junit, html                         string
}

func (a *app) evalCommand() *cobra.Command {
	var r evalRequest
	cmd := &cobra.Command{
		Use:   "eval FLOW [CASES.jsonl]",
		Short: "Measure a flow on cases, and compare models or prompts",
		Long: `Run each case several times and score it. Effects are stubbed and nothing is
kept in the home, but models are called and paid for, and steps that only read
are real. With no file, a built-in flow uses its own cases, which are
model-labelled; --print-cases gives them to start from. A case with "turns" is
a conversation, in a thread of its own.

It exits with 1 under the threshold, on a regression, or if it did not finish.`,
		Example: a.examples("eval support", "eval support --print-cases > cases.jsonl",
			"eval support cases.jsonl --model ollama/llama3 --against offline --html eval.html",
			"eval support cases.jsonl --prompts new --against-prompts old"),
		Args: takes(1, 2),
	}
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		r.flow = args[0]
		if len(args) > 1 {
			r.file = args[1]
		}
		return a.evaluate(ctx, r)
	})
	flags := cmd.Flags()
	flags.IntVar(&r.Repeats, "repeats", 5, "how many times to run each case")
	flags.IntVar(&r.Concurrency, "concurrency", 8, "the most runs at once")
	flags.Float64Var(&r.Threshold, "threshold", 0.8, "the least pass `rate`, from 0 to 1")
	flags.StringVar(&r.Confusion, "confusion", "", "the `path` of the field for the confusion matrix, in place of the outcome")
	flags.StringVar(&r.prompts, "prompts", "", "the `folder` of prompts, in place of the settings'")
	flags.StringVar(&r.judge, "judge", "", "the `model` that applies rubrics; by default the one evaluated")
	flags.StringVar(&r.maxCost, "max-cost", "", "the most `dollars` to spend in all")
	flags.StringVar(&r.againstModel, "against", "", "compare with this `model`, or with offline, the code baseline")
	flags.StringVar(&r.againstPrompts, "against-prompts", "", "compare with the prompts in this `folder`")
	flags.StringVar(&r.againstReport, "against-report", "", "compare with the report in this `file`")
	flags.StringVar(&r.report, "report", "", "write the report to this `file` as JSON")
	flags.StringVar(&r.junit, "junit", "", "write it to this `file` as JUnit XML")
	flags.StringVar(&r.html, "html", "", "write it to this `file` as a page")
	flags.BoolVar(&r.printCases, "print-cases", false, "print a built-in flow's cases, and run nothing")
	return cmd
}

// check finds what is wrong with the flags before anything is paid for.
func (r *evalRequest) check() (err error) {
	r.Purse = new(eval.Purse)
	if r.maxCost != "" {
		r.Purse.Limit, err = model.ParseMoney(r.maxCost)
		if err != nil || r.Purse.Limit <= 0 {
			return usagef("--max-cost must be dollars above zero, such as 2.50")
		}
	}
	switch {
	case r.Repeats < 1 || r.Repeats > 1000 || r.Concurrency < 1:
		return usagef("--repeats must be from 1 to 1000, and --concurrency 1 or more")
	case !(r.Threshold >= 0 && r.Threshold <= 1):
		return usagef("--threshold must be from 0 to 1, such as 0.9")
	case r.againstReport != "" && r.againstModel+r.againstPrompts != "":
		return usagef("--against-report does not go with --against or --against-prompts")
	case r.printCases && r.file != "":
		return usagef("--print-cases takes no file")
	}
	cases, _ := os.Stat(r.file) // reading it gives any error
	for _, path := range []string{r.report, r.junit, r.html} {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("%s cannot be written: %w", path, err)
		}
		if info, err := os.Stat(path); err == nil && (info.IsDir() || os.SameFile(info, cases)) {
			return usagef("%s is a folder or the file of cases; name another file to write", path)
		}
	}
	return nil
}

func (a *app) evaluate(ctx context.Context, r evalRequest) error {
	if err := r.check(); err != nil {
		return err
	}
	flow, err := a.host.Flows.Get(r.flow)
	if err != nil {
		return err
	}
	name, text := "the built-in cases", []byte(flow.Evaluation.Cases)
	if r.file != "" {
		name, text, err = inputs.ReadText(r.file, a.stdin)
	} else if len(text) == 0 {
		err = usagef("%s has no built-in cases; name a file of them", r.flow)
	}
	if err != nil {
		return err
	}
	if r.printCases {
		a.write(string(text))
		return nil
	}
	cases, err := eval.ParseCases(name, text)
	if err != nil {
		return err
	}
	bench, err := a.host.Evaluate(flow, r.file == "")
	if err != nil {
		return err
	}
	defer func() { a.complain(bench.Close()) }()
	plan, err := r.plan(bench, a.host.NamedModel(bench.Settings), cases)
	if err != nil {
		return err
	}
	report, err := plan.run(ctx, a.printer)
	if err != nil {
		return err
	}
	a.presentEvaluation(r, bench.Settings, report)
	return nil
}

// An evalPlan is an evaluation in which no fault has been found without calling a model.
type evalPlan struct {
	options eval.Options
	cases   []eval.Case
	subject eval.Subject
	rival   *eval.Subject // or else
	earlier *eval.Report  // or neither
}

// plan takes the name of the model that is named for new runs.
func (r *evalRequest) plan(b *host.Evaluation, named string, cases []eval.Case) (evalPlan, error) {
	subject, conn, err := b.Subject(named, r.prompts)
	p := evalPlan{options: r.Options, cases: cases, subject: subject}
	if err != nil {
		return p, err
	}
	if err := cmp.Or(conn.ReadCases(cases, r.file), eval.Check(subject, cases, p.options)); err != nil {
		return p, err
	}
	if r.againstModel+r.againstPrompts != "" {
		rival, _, err := b.Subject(cmp.Or(r.againstModel, named), cmp.Or(r.againstPrompts, r.prompts))
		if err != nil {
			return p, err
		}
		p.rival = &rival
	}
	if r.againstPrompts != "" && r.againstModel == "" && eval.SetupOf(subject).CodeBaseline {
		return p, errors.New("offline uses no prompt, so there is nothing to compare; name a model with --model")
	}
	if r.againstReport != "" {
		p.earlier, err = readEvaluation(r.againstReport)
		if err != nil {
			return p, err
		}
		if err := p.earlier.Comparable(r.flow, cases); err != nil {
			return p, fmt.Errorf("%s: %w", r.againstReport, err)
		}
	}
	if r.judge != "" || slices.ContainsFunc(cases, eval.Case.Judged) {
		p.options.Judge, err = b.Judge(cmp.Or(r.judge, named))
		if err != nil {
			return p, fmt.Errorf("the judge: %w", err)
		}
	}
	return p, nil
}

func (p evalPlan) run(ctx context.Context, out *printer) (*eval.Report, error) {
	measure := func(s eval.Subject) (*eval.Report, error) {
		out.sayf("Evaluating %s on %s: %s.", s.Flow.Name(), eval.SetupOf(s).Label(), words.Plural(len(p.cases)*p.options.Repeats, "run"))
		return eval.Run(ctx, s, p.cases, p.options)
	}
	var err error
	if p.rival != nil { // first, so that a report which lacks its comparison never passes
		p.earlier, err = measure(*p.rival)
		if err == nil {
			err = p.earlier.Comparable(p.subject.Flow.Name(), p.cases)
		}
		if err != nil {
			return nil, err
		}
	}
	report, err := measure(p.subject)
	if err == nil && p.earlier != nil && report.Stopped == "" {
		err = report.Compare(p.earlier)
	}
	return report, err
}

func (out *printer) presentEvaluation(r evalRequest, s *settings.File, report *eval.Report) {
	if !report.Passed {
		out.raise(exitFailed)
	}
	for _, file := range []struct {
		path   string
		render func() ([]byte, error)
	}{{r.report, report.JSON}, {r.junit, report.JUnit}, {r.html, report.HTML}} {
		if file.path == "" {
			continue
		}
		data, err := file.render()
		if err == nil {
			err = os.WriteFile(file.path, data, 0o600)
		}
		out.complain(err)
	}
	if out.json {
		out.printJSON(report)
		return
	}
	out.printBlock(report.Title())
	if r.file == "" {
		out.printf("The cases are built in, and model-labelled.")
	}
	for _, table := range report.Tables(false) {
		out.printBlock(words.OneLine(table.Title) + ":")
		if table.Head != nil {
			table.Rows = append([][]string{table.Head}, table.Rows...)
		}
		out.printed = false // a table stays with its title
		out.printTable(table.Rows)
	}
	out.printBlock(report.Verdict())
	if r.report != "" && report.Stopped == "" {
		out.printPin(s, r.report, report)
	}
}

const maxEvaluationSize = 256 << 20

func readEvaluation(path string) (*eval.Report, error) {
	text, err := textfile.Read(path, maxEvaluationSize)
	if err != nil {
		return nil, err
	}
	return eval.ParseReport(path, text)
}

// printPin prints the settings that a report can serve as, if any.
func (out *printer) printPin(s *settings.File, path string, report *eval.Report) {
	path, _ = filepath.Abs(path) // it has just been written
	if dir, err := filepath.Abs(s.Dir()); err == nil {
		if relative, err := filepath.Rel(dir, path); err == nil {
			path = filepath.ToSlash(relative)
		}
	}
	const pin = "%[1]s, add to the settings:\n\nevaluations:\n  %[2]s:\n    %[3]sreport: %[4]q\n    %[3]sdigest: %[5]s"
	if report.Covers(report.Setup) == nil {
		out.printBlock(fmt.Sprintf(pin, "To pin the flow to this evaluation", report.Flow, "", path, report.Digest))
	} else if slices.ContainsFunc(slices.Collect(maps.Values(s.Bases())), func(base string) bool { return slices.Contains(report.Models(), base) }) {
		out.printBlock(fmt.Sprintf(pin, "To record this as a fine-tuned model's gap analysis", report.Flow, "gap_", path, report.Digest))
	}
}
