package journal

import (
	"bytes"
	"context"
	"maps"
	"sync"
	"time"
)

// Memory is a [Store] that lasts as long as the process. It starts no
// goroutine and reads no clock.
type Memory struct {
	data   *memData
	held   map[*memRun]struct{} // guarded by data.mu, as is closed
	closed bool
}

// memData is what connected stores share.
type memData struct {
	mu         sync.Mutex
	runs       []*memRun            // oldest first
	tenantRuns map[string][]*memRun // of each tenant that has a name, oldest first
	runByID    map[string]*memRun
	holders    map[string][]*memRun // by unique key, oldest first
	requests   []Request            // oldest first
	requestAt  map[string]int       // by id, an index into requests
	lastSignal int64
	constants  map[string][]byte
	counters   map[string]int64
	paces      memPaces
	permits    map[string]*memSemaphore // by name
	usage      Tally
	stored     int                  // how many runs have ever been stored
	stubs      map[string]*memRun   // by id
	stubEnds   map[string]time.Time // by id, of the stubs that are not kept
	proofs     [][]byte
	groups     map[string][]Member  // oldest first; one that has left is the zero Member
	groupRuns  map[string][]*memRun // each group's members in the order in which the runs were stored
	mail       memMailbox
}

type memRun struct {
	Run
	at       int // in the order of storing
	owner    *Memory
	epoch    int64
	last     int64  // the fingerprint of the latest Append
	key      string // the unique key that the run holds, or ""
	records  [][]byte
	requests []int // indexes into memData.requests of those that may be pending
	signals  []Signal
	places   map[string]int // by group, an index into its members
	permits  []*memPermit
	waits    map[string]*memWait // by ID
	state    []byte
}

// NewMemory returns an empty store.
func NewMemory() *Memory {
	m := Memory{data: &memData{
		runByID:    map[string]*memRun{},
		tenantRuns: map[string][]*memRun{},
		holders:    map[string][]*memRun{},
		requestAt:  map[string]int{},
		constants:  map[string][]byte{},
		counters:   map[string]int64{},
		paces:      memPaces{free: map[string]time.Time{}},
		permits:    map[string]*memSemaphore{},
		usage:      Tally{},
		stubs:      map[string]*memRun{},
		stubEnds:   map[string]time.Time{},
		groups:     map[string][]Member{},
		groupRuns:  map[string][]*memRun{},
		mail:       memMailbox{messages: map[string]*memMessage{}, boxes: map[string]*memBox{}},
	}}
	return m.Connect()
}

// Connect returns a new owner of the same data, even after m is closed. It
// stands for another process, as Close stands for the death of one.
func (m *Memory) Connect() *Memory {
	return &Memory{data: m.data, held: map[*memRun]struct{}{}}
}

// atomically runs f as one atomic operation of m.
func atomically[T any](ctx context.Context, m *Memory, f func(*memData) (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	m.data.mu.Lock()
	defer m.data.mu.Unlock()
	if m.closed {
		return none, ErrClosed
	}
	return f(m.data)
}

// Constant implements [Store].
func (m *Memory) Constant(ctx context.Context, name string, initial []byte) ([]byte, error) {
	return atomically(ctx, m, func(d *memData) ([]byte, error) {
		if d.constants[name] == nil && initial != nil {
			d.constants[name] = bytes.Clone(initial)
		}
		return bytes.Clone(d.constants[name]), nil
	})
}

// Add implements [Store].
func (m *Memory) Add(ctx context.Context, counter string, delta, limit int64) (int64, error) {
	return atomically(ctx, m, func(d *memData) (int64, error) {
		total, err := AddWithin(d.counters[counter], delta, limit)
		d.counters[counter] = total
		return total, err
	})
}

// Close implements [Store].
func (m *Memory) Close() error {
	m.data.mu.Lock()
	defer m.data.mu.Unlock()
	var held []*Suspicion
	for r := range m.held {
		r.owner = nil
		held = append(held, &r.Suspicion)
	}
	Accuse(held)
	m.held, m.closed = nil, true
	return nil
}

// memTime returns t as a database would.
func memTime(t time.Time) time.Time { return t.Truncate(time.Microsecond).UTC() }

// memBytes returns b as a database would: a copy, and nil if empty.
func memBytes(b []byte) []byte { return append([]byte(nil), b...) }

// memPaces holds the next free time of each name.
type memPaces struct {
	free map[string]time.Time
	kept int // how many names the last sweep left
}

// Pace implements [Store].
func (m *Memory) Pace(ctx context.Context, p Pace) (time.Time, error) {
	return atomically(ctx, m, func(d *memData) (time.Time, error) {
		paces := &d.paces
		at, next := p.Book(paces.free[string(p.Name)])
		paces.free[string(p.Name)] = next
		// A sweep for each doubling keeps the cost of a call constant.
		if len(paces.free) > 2*paces.kept {
			maps.DeleteFunc(paces.free, func(_ string, free time.Time) bool { return !free.After(p.Now) })
			paces.kept = len(paces.free)
		}
		return at, nil
	})
}
