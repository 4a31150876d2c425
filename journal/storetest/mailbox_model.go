package storetest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/reins/reins/journal"
)

var mailModelChecks = []check{
	{"random mail matches a model", func(s store) {
		owners := [2]store{s, s.peer()}
		history := rapid.SliceOfN(rapid.Custom(drawMailMove), modelMoves, modelMoves)
		for seed := range modelHistories {
			m := mailModel{owners: owners, prefix: fmt.Sprint(seed, ":")}
			for _, mv := range history.Example(seed) {
				s.t.Logf("seed %d: %+v", seed, mv)
				m.play(mv)
			}
			m.endAll()
		}
	}},
}

// A mailMove is one call on a store. Each verb uses the fields that concern it.
type mailMove struct {
	Verb   string
	Run    int
	Closes []journal.ClosedWait
	Waits  []mailItem
	Posts  []mailItem
	One    mailItem
}

// A mailItem is a wait or a message. Its times are seconds, and for a wait 0 is none.
type mailItem struct{ ID, Box, From, To int }

func drawMailMove(t *rapid.T) mailMove {
	// Rapid favours small numbers, and a permutation spreads them evenly.
	below := func(t *rapid.T, n int, label string) int {
		numbers := make([]int, n)
		for i := range numbers {
			numbers[i] = i
		}
		return rapid.Permutation(numbers).Draw(t, label)[n/2]
	}
	item := func(ids int) *rapid.Generator[mailItem] {
		return rapid.Custom(func(t *rapid.T) mailItem {
			return mailItem{ID: below(t, ids, "id"), Box: below(t, 2, "box"), From: below(t, 6, "from"), To: below(t, 7, "to")}
		})
	}
	closed := rapid.Custom(func(t *rapid.T) journal.ClosedWait {
		return journal.ClosedWait{ID: fmt.Sprint(below(t, 5, "id")), Taken: rapid.Bool().Draw(t, "taken")}
	})
	verbs := []string{"append", "post", "append", "end", "append", "create", "append", "expire", "append"}
	return mailMove{
		Verb:   verbs[below(t, len(verbs), "verb")],
		Run:    below(t, 3, "run"),
		Closes: rapid.SliceOfN(closed, 0, 3).Draw(t, "closes"),
		Waits:  rapid.SliceOfN(item(5), 0, 4).Draw(t, "waits"),
		Posts:  rapid.SliceOfN(item(80), 0, 2).Draw(t, "posts"),
		One:    item(40).Draw(t, "one"),
	}
}

// A mailModel restates the rules of the mailbox in the slowest way: after each
// change, every wait looks at every message.
type mailModel struct {
	owners   [2]store
	prefix   string
	runs     [3]string // the ids of those that have not ended, or ""
	created  int
	waits    []*modelWait    // in order of opening
	messages []*modelMessage // in order of storing
}

type modelWait struct {
	journal.Wait
	run     string
	message *modelMessage
}

type modelMessage struct {
	journal.Message
	run             string
	assigned, taken bool
}

func (m *mailModel) box(item mailItem) string { return fmt.Sprint(m.prefix, item.Box) }

func (m *mailModel) message(item mailItem) journal.Message {
	made := message(fmt.Sprint(m.prefix, item.ID), m.box(item), item.From)
	made.Expires = at(item.To)
	return made
}

// append builds the mail that mv describes.
func (m *mailModel) append(mv mailMove, a *journal.Append) {
	optional := func(second int) time.Time {
		if second == 0 {
			return time.Time{}
		}
		return at(second)
	}
	a.CloseWaits = mv.Closes
	for _, w := range mv.Waits {
		a.Waits = append(a.Waits, journal.Wait{ID: fmt.Sprint(w.ID), Box: []byte(m.box(w)), Opened: optional(w.From), Deadline: optional(w.To)})
	}
	for _, item := range mv.Posts {
		a.Post = append(a.Post, m.message(item))
	}
}

func (m *mailModel) play(mv mailMove) {
	s, run := m.owners[mv.Run%2], m.runs[mv.Run]
	switch {
	case mv.Verb == "post":
		repeat := !m.store(m.message(mv.One), "")
		s.equal(s.post(m.message(mv.One)), journal.Posted{Repeat: repeat, Run: m.match()})
	case mv.Verb == "expire":
		s.equal(s.expire(at(mv.One.From/2)), m.expire(at(mv.One.From/2)))
	case mv.Verb == "create" || run == "":
		m.create(s, mv)
	default:
		a := step(run, 1, s.run(run).Seq+1)
		m.append(mv, &a)
		if mv.Verb == "end" {
			a.Summary, a.FreeKey, m.runs[mv.Run] = summary(journal.Done), true, ""
		}
		m.apply(a)
		s.equal(s.woken(a), m.match())
	}
	m.compare(s, mv.One)
}

func (m *mailModel) create(s store, mv mailMove) {
	m.created++
	c := sending(keyed(fmt.Sprint(m.prefix, m.created), fmt.Sprint(m.prefix, mv.Run)), m.message(mv.One))
	m.append(mv, &c.First)
	known, want := m.find(c.Message.ID), m.runs[mv.Run]
	switch {
	case known != nil && known.run != "":
		want = known.run
	case want != "":
		m.store(*c.Message, want)
	default:
		m.runs[mv.Run] = c.First.Run
		m.store(*c.Message, c.First.Run)
		m.apply(c.First)
	}
	var woken []string
	c.First.Woken = func(run string) { woken = append(woken, run) }
	s.equal(s.existing(c), want)
	slices.Sort(woken)
	s.equal(strings.Join(woken, " "), m.match())
}

func (m *mailModel) find(id []byte) *modelMessage {
	for _, known := range m.messages {
		if slices.Equal(known.ID, id) {
			return known
		}
	}
	return nil
}

func (m *mailModel) store(message journal.Message, run string) (stored bool) {
	if m.find(message.ID) != nil {
		return false
	}
	m.messages = append(m.messages, &modelMessage{Message: message, run: run})
	return true
}

func (m *mailModel) expire(now time.Time) (removed int) {
	before := len(m.messages)
	m.messages = slices.DeleteFunc(m.messages, func(x *modelMessage) bool { return !x.assigned && !x.Expires.After(now) })
	return before - len(m.messages)
}

func (m *mailModel) apply(a journal.Append) {
	closeWaits := func(taken bool, which func(*modelWait) bool) {
		m.waits = slices.DeleteFunc(m.waits, func(w *modelWait) bool {
			closed := w.run == a.Run && which(w)
			if closed && w.message != nil {
				w.message.assigned, w.message.taken = false, taken
			}
			return closed
		})
	}
	for _, c := range a.CloseWaits {
		closeWaits(c.Taken, func(w *modelWait) bool { return w.ID == c.ID })
	}
	for _, opened := range a.Waits {
		if !slices.ContainsFunc(m.waits, func(w *modelWait) bool { return w.run == a.Run && w.ID == opened.ID }) {
			m.waits = append(m.waits, &modelWait{Wait: opened, run: a.Run})
		}
	}
	for _, message := range a.Post {
		m.store(message, "")
	}
	if a.Ends() {
		closeWaits(false, func(*modelWait) bool { return true })
	}
}

func (w *modelWait) wants(box []byte, when time.Time) bool {
	return w.message == nil && slices.Equal(w.Box, box) && (w.Deadline.IsZero() || when.Before(w.Deadline))
}

// match names the runs that it gives a message, sorted.
func (m *mailModel) match() string {
	var woken []string
	byAge := slices.SortedStableFunc(slices.Values(m.messages), func(a, b *modelMessage) int { return a.Time.Compare(b.Time) })
	for _, w := range m.waits {
		for _, x := range byAge {
			if !x.assigned && !x.taken && w.wants(x.Box, x.Time) && x.Expires.After(w.Opened) {
				w.message, x.assigned = x, true
				woken = append(woken, w.run)
			}
		}
	}
	slices.Sort(woken)
	return strings.Join(slices.Compact(woken), " ")
}

func (m *mailModel) compare(s store, probe mailItem) {
	var deliveries []string
	waiter := "/"
	for _, w := range slices.Backward(m.waits) {
		if w.message != nil {
			deliveries = append(deliveries, fmt.Sprintf("%s/%s=%s", w.run, w.ID, w.message.Data))
		}
		if w.wants([]byte(m.box(probe)), at(probe.From)) {
			waiter = w.run + "/" + w.ID
		}
	}
	slices.Sort(deliveries)
	live := slices.DeleteFunc(slices.Clone(m.runs[:]), func(run string) bool { return run == "" })
	s.equal(strings.Fields(s.deliveries(live...)), strings.Fields(strings.Join(deliveries, " ")))
	s.equal(s.waiter(m.box(probe), at(probe.From)), waiter)
}

// endAll leaves the mailbox empty for the next history.
func (m *mailModel) endAll() {
	for i, run := range m.runs {
		if run != "" {
			m.play(mailMove{Verb: "end", Run: i})
		}
	}
	m.owners[0].equal(m.owners[0].expire(at(lifetime)), len(m.messages))
}
