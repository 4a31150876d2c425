package server

import (
	"context"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/server/api"
)

// A thread's name goes in the query or the body. Any line of text is a name, and
// browsers and proxies rewrite a path that has one such as ".." or "a/b".

func (s *Server) addThreads(r registry) {
	add(r, get("/threads", "list-threads", view, "List the threads whose data the caller may see, newest first"), s.listThreads)
	add(r, get("/threads/turns", "read-thread", view, "Give a thread's newest turns, to those who may see its data"), s.readThread)
	add(r, post("/threads/branches", "branch-thread", operate, "Begin a thread with the history of another"), s.branchThread, created)
	s.addParts(r)
}

// converses reports whether a flow has an agent on its run's thread.
func converses(f reins.AnyFlow) bool {
	return slices.ContainsFunc(f.ModelSteps(), reins.ModelStep.OnThread)
}

// Converses reports whether a flow has an agent on its run's thread, as [api.Flow.Converses] does.
func (c Caller) Converses(flow string) bool {
	if !c.may(view) {
		return false
	}
	f, err := c.server.flow(flow)
	return err == nil && converses(f.AnyFlow)
}

// owns reports whether the caller is a thread's owner, whatever else their roles let them see.
func (c Caller) owns(t reins.Thread) bool {
	c.roles = []string{Operator}
	return c.maySee(&t.Owner)
}

func someoneElses(thread string) error {
	return reins.Errorf(reins.ErrForbidden, "the thread %q is someone else's; choose another name", thread)
}

// KeepToOwnThread fails with [reins.ErrForbidden] if a run that the caller starts in a thread
// would join someone else's. Without it an admin's would. A protocol calls it before
// [Caller.Start] if its clients choose names with no thought of each other's.
func (c Caller) KeepToOwnThread(ctx context.Context, name string) error {
	ctx = c.within(ctx)
	if err := c.check(operate); err != nil {
		return err
	}
	me := c.decision("")
	if !(reins.Thread{}).Admits(me) { // The engine holds this caller to their own threads.
		return nil
	}
	// The thread is begun here if it is new, so that nobody else can begin it before the start.
	t, err := reins.Internal(sibling.Key{}).OpenThread(ctx, c.server.engine, name, me)
	if err == nil && !c.owns(t) {
		return someoneElses(name)
	}
	return err
}

// mostThreadsScanned bounds the threads that one page may pass over. Each is opened to learn its owner.
const mostThreadsScanned = 1000

func (s *Server) listThreads(ctx context.Context, c Caller, in *struct {
	After string `query:"after" doc:"The next of the page before"`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
},
) (*reply[api.Threads], error) {
	if err := c.checkSeesData(); err != nil {
		return nil, err
	}
	page, scanned, last := api.Threads{Threads: []reins.Thread{}}, 0, ""
	for t, err := range s.engine.Threads(ctx, in.After) {
		if err != nil {
			return nil, err
		}
		visible := c.maySee(&t.Owner)
		if visible && len(page.Threads) == in.Limit || scanned == mostThreadsScanned {
			page.Next = last
			break
		}
		scanned, last = scanned+1, t.ID
		if visible {
			page.Threads = append(page.Threads, t)
		}
	}
	return replying(page, nil)
}

func (s *Server) readThread(ctx context.Context, c Caller, in *struct {
	Thread string `query:"thread" required:"true" doc:"The thread's name"`
	Before string `query:"before" doc:"The earlier of the page that the caller has"`
	Limit  int    `query:"limit" minimum:"1" maximum:"200" default:"50"`
},
) (*reply[api.Conversation], error) {
	if err := c.checkSeesData(); err != nil {
		return nil, err
	}
	t, err := s.engine.Thread(ctx, in.Thread)
	if err != nil {
		return nil, err
	}
	if !c.maySee(&t.Owner) {
		return nil, someoneElses(in.Thread)
	}
	turns, err := chat.Read(ctx, s.engine, in.Thread, chat.Page{Before: in.Before, Limit: in.Limit + 1})
	if err != nil {
		return nil, err
	}
	page := api.Conversation{Thread: t, Turns: []api.ThreadTurn{}}
	if len(turns) > in.Limit {
		turns = turns[1:]
		page.Earlier = turns[0].Run
	}
	for _, turn := range turns {
		page.Turns = append(page.Turns, c.visibleTurn(turn))
	}
	return replying(page, nil)
}

// visibleTurn withholds a turn as its run would be. An admin's turn in the caller's
// thread may have used rights that the caller lacks.
func (c Caller) visibleTurn(t chat.Turn) api.ThreadTurn {
	if c.maySee(t.Requester) {
		return api.ThreadTurn{Turn: t}
	}
	return api.ThreadTurn{Withheld: true, Turn: chat.Turn{
		Run: t.Run, Flow: t.Flow, Status: t.Status, Outcome: t.Outcome, Err: redactError(t.Err), Created: t.Created, Updated: t.Updated,
		Requester: redactDecision(t.Requester), Messages: []chat.Message{},
	}}
}

func (s *Server) branchThread(ctx context.Context, c Caller, in *struct{ Body api.Branch }) (*reply[reins.Thread], error) {
	asked := in.Body
	t, err := s.engine.Branch(ctx, asked.Source, asked.Turn, asked.Name, c.decision(""))
	return replying(t, err)
}
