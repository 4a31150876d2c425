package client_test

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reins/reins/chat"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/client"
	"github.com/reins/reins/server/internal/servertest"
)

func TestPartsComeOnceEachWhereverTheirStreamIsCut(t *testing.T) {
	site := servertest.Start(t, server.Config{}, servertest.NewDesk().Flow)
	var cutAt atomic.Int64
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if at := cutAt.Swap(0); at > 0 {
			w = &cutter{ResponseWriter: w, left: int(at)}
		}
		site.ServeHTTP(w, r)
	}))
	defer web.Close()
	c := must(client.New(web.URL, site.Token("ida", server.Operator)))
	read := func(run string) (parts []chat.Part) {
		for p, err := range c.Parts(t.Context(), run, chat.Watch{}) {
			parts = append(parts, must(p, err))
		}
		return parts
	}
	for _, words := range []string{"hello", "refund 7"} {
		run := must(c.Start(t.Context(), client.Upload{Flow: "desk", Data: []byte(words), Thread: "t", Wait: time.Minute})).Run
		whole := read(run)
		if len(whole) < 4 {
			t.Fatalf("got only %+v", whole)
		}
		for at := int64(1); at < 1200; at += 61 {
			cutAt.Store(at)
			if got := read(run); !reflect.DeepEqual(got, whole) {
				t.Fatalf("a cut after %d bytes gave %+v\nwant %+v", at, got, whole)
			}
		}
	}
}
