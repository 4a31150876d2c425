package journal

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
)

// A memMailbox holds all messages and the lines of each box.
type memMailbox struct {
	messages map[string]*memMessage // by ID
	boxes    map[string]*memBox     // only those with something in line
	last     int64                  // the key of the newest wait or message
}

// A memBox never keeps a wait and a message in line that match each other. So only
// a wait or a message that joins it needs a search.
type memBox struct {
	waits memLine[*memWait]
	free  memLine[*memMessage]
}

type memMessage struct {
	key           int64
	box           string
	time, expires int64
	data          []byte
	run           string // what a Create with this message returned or created, or ""
	assigned      bool
}

func (m *memMessage) end() int64 { return m.expires }

func (m *memMessage) compare(other *memMessage) int {
	return cmp.Or(cmp.Compare(m.time, other.time), cmp.Compare(m.key, other.key))
}

type memWait struct {
	key           int64
	run           *memRun
	id, box       string
	opened, until int64
	message       *memMessage // nil until one is assigned
}

func (w *memWait) end() int64                 { return w.until }
func (w *memWait) compare(other *memWait) int { return cmp.Compare(w.key, other.key) }

// inBox lets change work on a box's lines, and forgets the box if they are then empty.
func (x *memMailbox) inBox(name string, change func(*memBox)) {
	box := x.boxes[name]
	if box == nil {
		box = &memBox{}
		x.boxes[name] = box
	}
	change(box)
	if box.waits.empty() && box.free.empty() {
		delete(x.boxes, name)
	}
}

// waiter returns the wait that a message with these times would be assigned to.
func (b *memBox) waiter(at, expires int64) (*memWait, bool) {
	return b.waits.first(at, func(w *memWait) bool { return expires > w.opened })
}

// Post implements [Store].
func (m *Memory) Post(ctx context.Context, message Message) (Posted, error) {
	return atomically(ctx, m, func(d *memData) (Posted, error) {
		if err := message.Check(); err != nil {
			return Posted{}, err
		}
		stored := d.mail.store("", message)
		posted := Posted{Repeat: stored == nil}
		for _, run := range d.offer(stored) {
			posted.Run = run
		}
		return posted, nil
	})
}

// Waiter implements [Store].
func (m *Memory) Waiter(ctx context.Context, box []byte, at time.Time) (run, wait string, err error) {
	run, err = atomically(ctx, m, func(d *memData) (string, error) {
		b := d.mail.boxes[string(box)]
		if b == nil {
			return "", nil
		}
		w, found := b.waiter(at.UnixMicro(), math.MaxInt64)
		if !found {
			return "", nil
		}
		wait = w.id
		return w.run.ID, nil
	})
	return run, wait, err
}

// ExpireMessages implements [Store].
func (m *Memory) ExpireMessages(ctx context.Context, now time.Time) (removed int, err error) {
	return atomically(ctx, m, func(d *memData) (removed int, _ error) {
		expired := func(m *memMessage) bool { return !m.assigned && m.expires <= now.UnixMicro() }
		boxes := map[string]bool{}
		for id, message := range d.mail.messages {
			if expired(message) {
				delete(d.mail.messages, id)
				boxes[message.box] = true
				removed++
			}
		}
		for name := range boxes {
			d.mail.inBox(name, func(b *memBox) {
				b.free.current = slices.DeleteFunc(b.free.current, expired)
				b.free.passed = slices.DeleteFunc(b.free.passed, expired)
			})
		}
		return removed, nil
	})
}

// store returns those of the messages whose IDs are new. They remember run, and are not yet in line.
func (x *memMailbox) store(run string, messages ...Message) (stored []*memMessage) {
	for _, m := range messages {
		if x.messages[string(m.ID)] != nil {
			continue
		}
		x.last++
		message := &memMessage{
			key: x.last, box: string(m.Box), time: m.Time.UnixMicro(), expires: m.Expires.UnixMicro(), data: memBytes(m.Data), run: run,
		}
		x.messages[string(m.ID)] = message
		stored = append(stored, message)
	}
	return stored
}

// closeWaits closes the waits that a names or ends, and returns the messages that
// this frees. They are not yet in line.
func (x *memMailbox) closeWaits(r *memRun, a *Append) (freed []*memMessage) {
	if len(r.waits) == 0 {
		return nil
	}
	closeWait := func(w *memWait, taken bool) {
		delete(r.waits, w.id)
		switch {
		case w.message == nil:
			x.inBox(w.box, func(b *memBox) { b.waits.remove(w) })
		case taken:
			w.message.assigned, w.message.data = false, nil
		default:
			w.message.assigned = false
			freed = append(freed, w.message)
		}
	}
	for _, c := range a.CloseWaits {
		if w := r.waits[c.ID]; w != nil {
			closeWait(w, c.Taken)
		}
	}
	if a.Ends() {
		for _, w := range r.waits {
			closeWait(w, false)
		}
	}
	r.signals = slices.DeleteFunc(r.signals, func(s Signal) bool { return s.Kind == Delivery && r.waits[s.Request] == nil })
	return freed
}

// offer assigns each message to the first wait that it fits, oldest message first, or
// else puts it in line. That makes the same pairs as letting each wait choose in turn.
// It returns the runs that it signals.
func (d *memData) offer(messages []*memMessage) (woken []string) {
	slices.SortFunc(messages, (*memMessage).compare)
	for _, m := range messages {
		d.mail.inBox(m.box, func(b *memBox) {
			w, found := b.waiter(m.time, m.expires)
			if !found {
				b.free.add(m)
				return
			}
			b.waits.remove(w)
			d.assign(w, m)
			woken = append(woken, w.run.ID)
		})
	}
	return woken
}

// openWaits gives each new wait the oldest message that fits, or else puts it in
// line. It returns the runs that it signals.
func (d *memData) openWaits(r *memRun, waits []Wait) (woken []string) {
	for _, wait := range waits {
		if r.waits[wait.ID] != nil {
			continue
		}
		if r.waits == nil {
			r.waits = map[string]*memWait{}
		}
		d.mail.last++
		w := &memWait{key: d.mail.last, run: r, id: wait.ID, box: string(wait.Box), opened: wait.Opened.UnixMicro(), until: wait.Until()}
		r.waits[w.id] = w
		d.mail.inBox(w.box, func(b *memBox) {
			m, found := b.free.first(w.opened, func(*memMessage) bool { return true })
			if !found || m.time >= w.until { // If the oldest came too late, so did the rest.
				b.waits.add(w)
				return
			}
			b.free.remove(m)
			d.assign(w, m)
			woken = append(woken, r.ID)
		})
	}
	return woken
}

func (d *memData) assign(w *memWait, m *memMessage) {
	w.message, m.assigned = m, true
	d.lastSignal++
	w.run.signals = append(w.run.signals, Signal{
		ID: d.lastSignal, Run: w.run.ID, Kind: Delivery, Request: w.id, Time: time.UnixMicro(m.time).UTC(), Data: m.data,
	})
}
