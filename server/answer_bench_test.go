//go:build unix

package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkAnswer gives the CPU time of the whole process for one answer through the API,
// on SQLite, in a run that has many requests open. Run it with -benchtime 50x.
func BenchmarkAnswer(b *testing.B) {
	for _, wait := range []bool{true, false} {
		for _, items := range []int{100, 3000} {
			b.Run(fmt.Sprintf("wait=%t/items=%d", wait, items), func(b *testing.B) { benchmarkAnswer(b, items, wait) })
		}
	}
}

func benchmarkAnswer(b *testing.B, items int, wait bool) {
	if b.N >= items {
		b.Skip("the run has too few requests; give -benchtime 50x")
	}
	flow, _ := manyQuestions(items)
	store := must(sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "reins.db")))
	engine := must(reins.NewEngine(reins.Config{Journal: must(journal.Open(b.Context(), store, journal.NewKey())), Flows: []reins.AnyFlow{flow}}))
	srv := must(server.New(server.Config{Engine: engine}))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		srv.Run(b.Context())
	}()
	b.Cleanup(func() {
		<-stopped
		_ = store.Close()
	})
	_, token, err := access.Create(b.Context(), engine, access.Token{Name: "lee", Roles: []string{"lead"}}, reins.Decision{})
	token = must(token, err)
	input := "[" + strings.Repeat("0,", items-1) + "0]"
	run, _, err := srv.Start(b.Context(), server.Submission{Flow: flow.Name(), Input: []byte(input)}, time.Minute)
	requests := must(run, err).Requests
	answer := func(i int, wait bool) {
		url := fmt.Sprintf("http://127.0.0.1%s/requests/%s/answer?wait=%t", api.Prefix, requests[i].ID, wait)
		req := httptest.NewRequestWithContext(b.Context(), http.MethodPost, url, strings.NewReader(`{"answer":1}`))
		req.Header.Set("Authorization", "Bearer "+token)
		reply := httptest.NewRecorder()
		srv.ServeHTTP(reply, req)
		if reply.Code != http.StatusOK {
			b.Fatalf("%d: %s", reply.Code, must(io.ReadAll(reply.Body)))
		}
	}
	answer(items-1, true) // The first answer reads the run into memory.
	began := processCPU()
	for i := range b.N {
		answer(i, wait || i == b.N-1) // The last stays until the run has taken them all in.
	}
	b.ReportMetric(float64(processCPU()-began)/float64(b.N)/1e6, "cpu-ms/op")
}
