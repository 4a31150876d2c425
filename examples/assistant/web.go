package main

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/journal"
)

//go:embed index.html page.js
var page embed.FS

type service struct {
	engine *reins.Engine
	flow   *reins.Flow[Message, string]
}

// signedIn stands in for your own sessions. Here the path says who calls, and "lead" has that role.
func signedIn(r *http.Request) (context.Context, reins.Decision) {
	user := reins.Decision{By: r.PathValue("user"), Authenticated: true}
	if user.By == "lead" {
		user.Roles = []string{"lead"}
	}
	return reins.WithTenant(r.Context(), r.PathValue("shop")), user
}

func (s service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("POST /{shop}/{user}/turns", handler(s.say))
	mux.Handle("GET /{shop}/{user}/turns", handler(s.history))
	mux.Handle("GET /{shop}/{user}/turns/{run}", handler(s.stream))
	mux.Handle("POST /{shop}/{user}/requests/{request}", handler(s.decide))
	return http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, 64<<10))
}

// say starts a turn in the customer's thread. It is on disk when this returns, and the worker carries it on.
func (s service) say(w http.ResponseWriter, r *http.Request) error {
	ctx, user := signedIn(r)
	message := Message{Customer: user.By, Text: strings.TrimSpace(r.FormValue("text"))}
	if message.Text == "" {
		return reins.Errorf(reins.ErrInvalid, "the form needs a text of up to 64 KiB")
	}
	turn, err := s.flow.Start(ctx, s.engine, message, &reins.RunOptions{Thread: user.By, Requester: user})
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(turn.ID)
}

// history lists the ids of the customer's latest turns. The page streams each of them.
func (s service) history(w http.ResponseWriter, r *http.Request) error {
	ctx, user := signedIn(r)
	turns, err := chat.Read(ctx, s.engine, user.By, chat.Page{Limit: 50})
	if err != nil && !errors.Is(err, journal.ErrNotFound) {
		return err
	}
	runs := []string{}
	for _, turn := range turns {
		runs = append(runs, turn.Run)
	}
	return json.NewEncoder(w).Encode(runs)
}

// stream sends a turn's parts as server-sent events. A browser that reconnects says which it has.
func (s service) stream(w http.ResponseWriter, r *http.Request) error {
	ctx, user := signedIn(r)
	info, err := s.engine.Get(ctx, r.PathValue("run"))
	if err != nil {
		return err
	}
	if info.Thread != user.By {
		return journal.ErrNotFound
	}
	after, _ := strconv.Atoi(r.Header.Get("Last-Event-ID")) // A first request has none, and gets every part.
	w.Header().Set("Content-Type", "text/event-stream")
	for part, err := range chat.Stream(ctx, s.engine, info.Run, chat.Watch{After: after, ToEnd: true}) {
		if err != nil {
			break // The browser connects again.
		}
		if part.Err != nil {
			part.Err = &reins.Error{Code: part.Err.Code} // Its message is for the staff.
		}
		data, _ := json.Marshal(part) // A part holds only texts, times and checked JSON.
		_, _ = fmt.Fprintf(w, "id: %d\ndata: %s\n\n", part.Index, data)
		_ = http.NewResponseController(w).Flush() // A reader that has gone ends ctx.
	}
	return nil
}

// decide approves or refuses a refund. The engine checks the role.
func (s service) decide(_ http.ResponseWriter, r *http.Request) error {
	ctx, user := signedIn(r)
	decide := s.engine.Reject
	if r.FormValue("approve") == "true" {
		decide = s.engine.Approve
	}
	_, err := decide(ctx, r.PathValue("request"), user)
	return err
}

// A handler turns its function's error into a status.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch err := h(w, r); {
	case err == nil:
	case errors.Is(err, journal.ErrNotFound):
		http.NotFound(w, r)
	case errors.Is(err, reins.ErrForbidden):
		http.Error(w, err.Error(), http.StatusForbidden)
	case errors.Is(err, reins.ErrInvalid), errors.Is(err, journal.ErrDecided):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		slog.Error("a request failed", "path", r.URL.Path, "error", err)
		http.Error(w, "try again later", http.StatusServiceUnavailable)
	}
}
