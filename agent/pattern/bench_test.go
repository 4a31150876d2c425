package pattern_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/agent/pattern"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
)

// prose returns 1 KiB of words, which compress about as text does.
func prose(random *rand.Rand) string {
	words := strings.Fields("the plan has a risk that we should weigh against its cost and then decide with care before any release goes out")
	var text strings.Builder
	for text.Len() < 1024 {
		text.WriteString(words[random.IntN(len(words))] + " ")
	}
	return text.String()[:1023] + "."
}

// BenchmarkGroupChat times a chat with turns of 1 KiB, up to a request. It also reports
// the bytes that are stored, and those that a new engine allocates to recover the run and end it.
func BenchmarkGroupChat(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	m := reinstest.Reply(func(ctx context.Context, req model.Request) (model.Response, error) {
		return reinstest.Text(prose(random))(ctx, req)
	})
	speakers := []pattern.Speaker{code("code", func(talk) string { return prose(random) }), pattern.Participant("model", "Talk.")}
	for _, speaker := range speakers {
		for _, turns := range []int{25, 100, 400} {
			b.Run(fmt.Sprint(speaker.Name(), "/", turns), func(b *testing.B) { benchmarkChat(b, replyModel(m), speaker, turns) })
		}
	}
}

// A replyModel keeps none of its requests.
type replyModel reinstest.Reply

func (replyModel) Name() string { return "reply" }

func (m replyModel) Generate(ctx context.Context, req model.Request) (model.Response, error) {
	return m(ctx, req)
}

func benchmarkChat(b *testing.B, m model.Model, speaker pattern.Speaker, turns int) {
	flow := must(reins.Build("chat", 1, func(in reins.Wire[talk], end *reins.Ends[int]) {
		ended := reins.Merge(pattern.GroupChat(in, "p", turns, fixed[talk]("chair", speaker.Name()), speaker))
		count := reins.Then(ended, code("count", func(c talk) int { return len(c.Turns) }))
		end.Add("ended", reins.Merge(reins.Approve(count, "review", reins.Approval{})))
	}))
	for b.Loop() {
		config := reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{flow}, Model: m}
		waiting, err := flow.Run(b.Context(), must(reins.NewEngine(config)), talk{Task: "t"}, nil)
		if len(waiting.Requests) == 0 {
			b.Fatal(err)
		}
		b.StopTimer()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		must(must(reins.NewEngine(config)).Approve(b.Context(), waiting.Requests[0].ID, reins.Decision{By: "ana"}))
		runtime.ReadMemStats(&after)
		b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/1e6, "MB-to-recover")
		b.ReportMetric(float64(must(config.Journal.Store().Size(b.Context(), waiting.Run, 0, math.MaxInt32)))/1024, "KiB-stored")
		b.StartTimer()
	}
}
