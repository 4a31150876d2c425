package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// A thread is an act, which seals its name and its owner, and a group of runs, which are its
// turns. The group is named after the act's id, so a name that is used again after an
// erasure begins with no turns.

const (
	maxThreadName = 256
	// maxBranchDepth bounds how many threads a turn has to look through for its history.
	maxBranchDepth = 100
)

// A Thread is a conversation, each turn of which is a run. It begins with the first run
// that names it in [RunOptions.Thread]. Package chat reads what was said in it.
type Thread struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Tenant  string    `json:"tenant,omitempty"`
	Created time.Time `json:"created"`
	// Owner is the requester of its first turn, or whoever branched it.
	Owner Decision `json:"owner,omitzero"`
	// Latest is the id of its newest turn, and Updated is when that turn's status last changed.
	Latest  string    `json:"latest,omitempty"`
	Updated time.Time `json:"updated"`
	// Through is set for a branch. It is the last turn that the branch shares with its source.
	Through string `json:"through,omitempty"`

	branch branchPoint
}

// A branchPoint is the value of a branch's act. Its JSON is a stored format.
type branchPoint struct {
	Source  string `json:"source"` // It is the id of the thread that was branched.
	Through string `json:"through"`
	// Newest is the source's newest turn at the time. It joins the branch's group, so
	// that whatever follows from the source's turns leads to the branch's too.
	Newest string `json:"newest"`
}

// Admits reports whether someone may add to the thread, and so have a model read it.
// The engine takes the caller's word, and holds only an authenticated requester to this.
func (t Thread) Admits(d Decision) bool {
	isOwner := t.Owner.Authenticated && strings.EqualFold(t.Owner.By, d.By) && t.Owner.Tenant == d.Tenant
	return !d.Authenticated || isOwner || slices.Contains(d.Roles, AdminRole)
}

func (t Thread) checkAdmits(d Decision) error {
	if !t.Admits(d) {
		return errorf(ErrForbidden, "the thread %q is someone else's; choose another name", t.Name)
	}
	return nil
}

func checkThreadName(name string) error {
	if strings.TrimSpace(name) == "" || len(name) > maxThreadName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return errorf(ErrInvalid, "a thread's name must be one line of UTF-8, of up to %d bytes and not blank", maxThreadName)
	}
	return nil
}

// Thread returns the thread that has a name in the tenant of ctx, or fails with [journal.ErrNotFound].
func (e *Engine) Thread(ctx context.Context, name string) (Thread, error) {
	t, _, err := e.findThread(ctx, name)
	if err != nil {
		return Thread{}, err
	}
	return e.withLatest(ctx, t)
}

// findThread is [Engine.Thread] without the latest turn. If the thread has been erased, it
// also returns the id of the act that still holds the name.
func (e *Engine) findThread(ctx context.Context, name string) (_ Thread, erased string, _ error) {
	row, err := e.filedAct(ctx, sibling.ThreadKind, name)
	if err != nil {
		return Thread{}, "", err
	}
	if row.ID == "" || row.Erased() {
		return Thread{}, row.ID, fmt.Errorf("thread %.80q: %w", name, journal.ErrNotFound)
	}
	t, err := e.readThread(ctx, row.ID)
	if err == nil && (t.Name != name || t.Tenant != TenantOf(ctx)) {
		return Thread{}, "", fmt.Errorf("thread %s: %w: it is indexed under another name", row.ID, journal.ErrDamaged)
	}
	return t, "", err
}

func (e *Engine) readThread(ctx context.Context, id string) (Thread, error) {
	info, err := e.Get(ctx, id)
	if err != nil {
		return Thread{}, err
	}
	act, err := decode[Act](encoded(info.Output))
	if err != nil {
		return Thread{}, err
	}
	t := threadOf(act, info.Tenant)
	if act.Value != nil {
		err = json.Unmarshal(act.Value, &t.branch)
	}
	t.Through = t.branch.Through
	return t, err
}

func threadOf(act Act, tenant string) Thread {
	return Thread{ID: act.ID, Name: act.Subject, Tenant: tenant, Created: act.Time, Updated: act.Time, Owner: act.By}
}

func (e *Engine) withLatest(ctx context.Context, t Thread) (Thread, error) {
	row, err := e.newestTurn(ctx, t.ID)
	if row.ID != "" && row.ID != t.branch.Newest {
		t.Latest, t.Updated = row.ID, row.Updated.UTC()
	}
	return t, err
}

func (e *Engine) threadGroup(id string) []byte { return e.journal.Digest("thread", id)[:groupSize] }

// newestTurn returns the row of a thread's newest turn, which has no ID if there is none.
func (e *Engine) newestTurn(ctx context.Context, thread string) (journal.Run, error) {
	for row, err := range e.Runs(ctx, journal.RunFilter{Group: string(e.threadGroup(thread)), Limit: 1}) {
		return row, err
	}
	return journal.Run{}, nil
}

// Threads lists threads, newest first by when they began. after is the ID of the last
// thread of the page before, or "".
func (e *Engine) Threads(ctx context.Context, after string) iter.Seq2[Thread, error] {
	return func(yield func(Thread, error) bool) {
		for row, err := range e.Runs(ctx, journal.RunFilter{Flow: ActFlow(sibling.ThreadKind), After: after}) {
			if row.Erased() {
				continue
			}
			var t Thread
			if err == nil {
				t, err = e.readThread(ctx, row.ID)
			}
			if errors.Is(err, journal.ErrErased) { // It has been erased since it was listed.
				continue
			}
			if err == nil {
				t, err = e.withLatest(ctx, t)
			}
			if !yield(t, err) || err != nil {
				return
			}
		}
	}
}

// openThread returns the thread that a requester's new turn joins, and makes it if need be.
func (e *Engine) openThread(ctx context.Context, name string, by Decision) (Thread, error) {
	if err := checkThreadName(name); err != nil {
		return Thread{}, err
	}
	for {
		t, erased, err := e.findThread(ctx, name)
		if err == nil {
			return t, t.checkAdmits(by)
		}
		if !isNotFound(err) {
			return Thread{}, err
		}
		t, err = e.fileThread(ctx, Act{Name: "begun", Subject: name, By: by, Summary: "A thread was begun"}, erased)
		if !errors.As(err, new(*journal.ExistsError)) { // Otherwise another start has just made it.
			return t, err
		}
	}
}

// fileThread stores a thread's act, unless any act but the erased one has its name.
func (e *Engine) fileThread(ctx context.Context, act Act, erased string) (Thread, error) {
	act.Kind, act.By.Reason = sibling.ThreadKind, ""
	act, err := e.recordAct(ctx, act, sibling.Filing{Beside: erased})
	return threadOf(act, TenantOf(ctx)), err
}

// Branch makes a new thread whose history is that of another, up to and including one
// of its turns. An empty turn means the newest. The two then go on apart. Nothing is copied,
// and nothing is undone: the branch's agents are told of the effects of the turns that it
// leaves behind. It fails with [ErrUniqueTaken] if a thread has the new name.
func (e *Engine) Branch(ctx context.Context, source, turn, name string, by Decision) (Thread, error) {
	from, _, err := e.findThread(ctx, source)
	if err == nil {
		err = cmp.Or(checkThreadName(name), from.checkAdmits(by))
	}
	if err != nil {
		return Thread{}, err
	}
	point, err := e.branchPointOf(ctx, from, turn)
	if err != nil {
		return Thread{}, err
	}
	taken := errorf(ErrUniqueTaken, "there is already a thread %q; choose another name", name)
	_, erased, err := e.findThread(ctx, name)
	if !isNotFound(err) {
		return Thread{}, cmp.Or(err, error(taken))
	}
	value, _ := json.Marshal(point) // It holds only ids.
	t, err := e.fileThread(ctx, Act{Name: sibling.Branched, Subject: name, By: by, Summary: "A thread was branched", Value: value}, erased)
	if errors.As(err, new(*journal.ExistsError)) {
		return Thread{}, taken
	}
	if err != nil {
		return Thread{}, err
	}
	t.branch, t.Through = point, point.Through
	return t, e.tieToSource(ctx, t)
}

// tieToSource puts the source's newest turn in a branch's group. Each turn of the branch
// does so too, in case the process that made the branch died first.
func (e *Engine) tieToSource(ctx context.Context, t Thread) error {
	if t.branch.Newest == "" {
		return nil
	}
	row, err := e.journal.Store().Run(ctx, t.branch.Newest)
	if err == nil && !row.Erased() {
		_, err = e.journal.Store().Enlist(ctx, journal.Enlistment{Run: row.ID, Groups: [][]byte{e.threadGroup(t.ID)}, Time: t.Created, Limit: 1})
	}
	if isNotFound(err) {
		return nil
	}
	return err
}

func (e *Engine) branchPointOf(ctx context.Context, from Thread, turn string) (branchPoint, error) {
	line, err := e.ancestry(ctx, from.ID)
	if err != nil {
		return branchPoint{}, err
	}
	if len(line) >= maxBranchDepth {
		return branchPoint{}, errorf(ErrInvalid, "the thread %q is already %d branches deep; branch one of its sources", from.Name, maxBranchDepth)
	}
	point := branchPoint{Source: from.ID}
	for row, err := range e.turnsOf(ctx, line, "") {
		if err != nil {
			return point, err
		}
		point.Newest = cmp.Or(point.Newest, row.ID)
		if !row.LeftBehind && (turn == "" || turn == row.ID) {
			point.Through = row.ID
			return point, nil
		}
	}
	if turn == "" {
		return point, errorf(ErrInvalid, "the thread %q has no turn to branch from", from.Name)
	}
	return point, errorf(ErrInvalid, "run %.130s is no turn of the thread %q", turn, from.Name)
}

// ancestry returns a thread, and then the threads that it is a branch of, as far as they are left.
func (e *Engine) ancestry(ctx context.Context, id string) (line []Thread, _ error) {
	for id != "" {
		t, err := e.readThread(ctx, id)
		if isGone(err) {
			break
		}
		if err != nil {
			return nil, err
		}
		line, id = append(line, t), t.branch.Source
	}
	return line, nil
}

// turnsOf yields the turns of the first thread of an ancestry, newest first, and then those
// of its sources from when it was branched. With a run's id, it begins after that turn.
func (e *Engine) turnsOf(ctx context.Context, line []Thread, after string) iter.Seq2[sibling.TurnRow, error] {
	return func(yield func(sibling.TurnRow, error) bool) {
		var threads []string
		for _, t := range line {
			threads = append(threads, t.ID)
		}
		// ahead has the branch points that the listing has yet to reach. While there are any, it is
		// among turns that a branch has left behind.
		after, ahead := after, map[string]bool{}
		for i, t := range line {
			through, err := e.lastSharedTurn(ctx, t, line[i+1:])
			if err != nil {
				yield(sibling.TurnRow{}, err)
				return
			}
			for row, err := range e.Runs(ctx, journal.RunFilter{Group: string(e.threadGroup(t.ID)), After: after}) {
				if isNotFound(err) && t.ID != threads[0] { // The source's turns have been removed for their age.
					return
				}
				if err == nil && row.ID == t.branch.Newest {
					ahead[through] = true
				}
				delete(ahead, row.ID)
				after = row.ID
				if !yield(sibling.TurnRow{Run: row, LeftBehind: len(ahead) > 0, Threads: threads}, err) || err != nil {
					return
				}
			}
			if after != t.branch.Newest { // That turn has been erased, so it has left the branch's group.
				ahead[through] = true
			}
			after = t.branch.Newest
		}
	}
}

// lastSharedTurn returns the turn at which a thread was branched. An erased turn is in no listing, so
// the turn before it then stands for it. Otherwise all the older ones would count as left behind.
func (e *Engine) lastSharedTurn(ctx context.Context, branch Thread, sources []Thread) (string, error) {
	through := branch.branch.Through
	if len(sources) == 0 {
		return through, nil
	}
	row, err := e.journal.Store().Run(ctx, through)
	if err == nil && !row.Erased() {
		return through, nil
	}
	if err != nil && !isNotFound(err) {
		return "", err
	}
	for _, source := range sources {
		for row, err := range e.Runs(ctx, journal.RunFilter{Group: string(e.threadGroup(source.ID)), After: through, Limit: 1}) {
			if isNotFound(err) { // Not even a stub is left to say where it stood.
				return through, nil
			}
			return row.ID, err
		}
	}
	return through, nil
}
