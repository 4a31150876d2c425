package memory_test

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins/memory"
)

func BenchmarkMemory(b *testing.B) {
	for _, store := range stores {
		for _, size := range []int{100, 1000, memory.MaxItems} {
			b.Run(fmt.Sprint(store.name, "/", size), func(b *testing.B) { benchmark(b, newSite(b, store.open(b)), size) })
		}
	}
}

func benchmark(b *testing.B, s *site, size int) {
	ctx := b.Context()
	entry := func(i int) memory.Entry {
		text := fmt.Sprintf("On day %d the customer asked about order %d, and prefers to be called in the afternoon of weekday %d.", i, i*7, i%5)
		return memory.Entry{Namespace: "ida", Key: fmt.Sprint("fact_", i), Text: text}
	}
	var g errgroup.Group
	g.SetLimit(16)
	for i := range size {
		g.Go(func() error { return s.Put(ctx, entry(i)) })
	}
	wantErr(b, g.Wait(), nil)
	query := memory.Query{Namespace: "ida", Text: "when to call about order 49"}
	for _, c := range []struct {
		name string
		do   func() error
	}{
		{"put", func() error { return s.Put(ctx, entry(7)) }},
		{"get", func() error { return errOf(memory.New(s.engine).Get(ctx, memory.Ref{Namespace: "ida", Key: "fact_9"})) }},
		{"newest", func() error { return errOf(memory.New(s.engine).Search(ctx, memory.Query{Namespace: "ida"})) }},
		{"search", func() error { return errOf(s.Search(ctx, query)) }},
		{"first_search", func() error { return errOf(memory.New(s.engine).Search(ctx, query)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			wantErr(b, c.do(), nil)
			for b.Loop() {
				wantErr(b, c.do(), nil)
			}
		})
	}
}
