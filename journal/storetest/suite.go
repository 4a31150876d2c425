package storetest

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins/journal"
)

// Run checks a store. Each call of setup provides new, empty data, and each
// call of the connect that it returns opens another owner of that data, even
// after earlier ones are closed. Run closes every Store that it opens.
func Run(t *testing.T, setup func(t *testing.T) (connect func() journal.Store)) {
	t.Helper()
	for _, checks := range [][]check{
		runChecks, claimChecks, suspicionChecks, reopenChecks, signalChecks, listChecks, headChecks, queueChecks, valueChecks,
		paceChecks, permitChecks, mailboxChecks, mailRaceChecks, stateChecks, groupChecks, usageChecks, keyChecks, removalChecks,
		tenantChecks, modelChecks, mailModelChecks,
	} {
		for _, c := range checks {
			t.Run(c.name, func(t *testing.T) { c.run(connected(t, setup(t))) })
		}
	}
}

// A check starts with one open store over empty data.
type check struct {
	name string
	run  func(s store)
}

// A store is a Store with helpers that fail the test on a surprise.
type store struct {
	journal.Store
	t       *testing.T
	connect func() journal.Store
}

func connected(t *testing.T, connect func() journal.Store) store {
	s := store{connect(), t, connect}
	t.Cleanup(func() { s.is(s.Close(), nil) })
	return s
}

// peer opens another owner of the same data.
func (s store) peer() store { return connected(s.t, s.connect) }

// is requires err to match want, which may be nil.
func (s store) is(err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Fatalf("got error %v, want %v", err, want)
	}
}

// equal requires deep equality, so times must come back in UTC and what is empty as nil.
func (s store) equal(got, want any) {
	s.t.Helper()
	if !reflect.DeepEqual(got, want) {
		s.t.Fatalf("\n got %+.200v\nwant %+.200v", got, want)
	}
}

// at returns the time n seconds into a test.
func at(n int) time.Time { return time.Date(2030, 1, 2, 3, 4, n, 678901000, time.UTC) }

func summary(status journal.Status) *journal.Summary {
	return &journal.Summary{Status: status, Updated: at(0)}
}

func newRun(id string) journal.Create {
	first := step(id, 1, 1)
	first.Summary = summary(journal.Running)
	return journal.Create{Flow: "flow", Version: 1, Created: at(0), DataKey: []byte("key of " + id), First: first}
}

// step is an Append with a record and nothing else.
func step(run string, epoch, seq int64) journal.Append {
	return journal.Append{Run: run, Epoch: epoch, Seq: seq, Record: fmt.Appendf(nil, "%s/%d", run, seq)}
}

// with returns a as change leaves it.
func with(a journal.Append, change func(*journal.Append)) journal.Append {
	change(&a)
	return a
}

// create stores new runs.
func (s store) create(runs ...journal.Create) {
	s.t.Helper()
	for _, c := range runs {
		s.equal(s.existing(c), "")
	}
}

func (s store) existing(c journal.Create) string {
	s.t.Helper()
	existing, err := s.Create(s.t.Context(), c)
	s.is(err, nil)
	return existing
}

func (s store) append(a journal.Append) (signalled bool) {
	s.t.Helper()
	signalled, err := s.Append(s.t.Context(), a)
	s.is(err, nil)
	return signalled
}

// next makes a run's next Append, at epoch 1.
func (s store) next(run string, change func(*journal.Append)) (signalled bool) {
	s.t.Helper()
	return s.append(with(step(run, 1, s.run(run).Seq+1), change))
}

// reach makes a run's next Append, which gives it a status.
func (s store) reach(run string, status journal.Status) (signalled bool) {
	s.t.Helper()
	return s.next(run, func(a *journal.Append) { a.Summary = summary(status) })
}

func (s store) fenced(a journal.Append) {
	s.t.Helper()
	_, err := s.Append(s.t.Context(), a)
	s.is(err, journal.ErrFenced)
}

func (s store) claim(run string) (epoch int64) {
	s.t.Helper()
	epoch, err := s.Claim(s.t.Context(), run)
	s.is(err, nil)
	return epoch
}

func (s store) claimFails(run string, want error) {
	s.t.Helper()
	_, err := s.Claim(s.t.Context(), run)
	s.is(err, want)
}

func (s store) run(id string) journal.Run {
	s.t.Helper()
	run, err := s.Run(s.t.Context(), id)
	s.is(err, nil)
	return run
}

func (s store) records(run string, after int64, limit int) []journal.Record {
	s.t.Helper()
	records, err := s.Records(s.t.Context(), run, after, limit)
	s.is(err, nil)
	return records
}

func (s store) request(id string) journal.Request {
	s.t.Helper()
	request, err := s.Request(s.t.Context(), id)
	s.is(err, nil)
	return request
}

func (s store) send(signal journal.Signal, want error) {
	s.t.Helper()
	s.is(s.Send(s.t.Context(), signal), want)
}

func (s store) signals(run string) []journal.Signal {
	s.t.Helper()
	signals, err := s.Signals(s.t.Context(), run)
	s.is(err, nil)
	return signals
}

// rivals is how many goroutines take part in a race.
const rivals = 8

// crowd returns a Store for each rival: some share one, and some do not.
func (s store) crowd() []store {
	owners := []store{s, s.peer(), s.peer()}
	crowd := make([]store, rivals)
	for i := range crowd {
		crowd[i] = owners[i%len(owners)]
	}
	return crowd
}

// together calls f(0) to f(n-1) at once, and returns their errors.
func together(n int, f func(i int) error) []error {
	errs, start := make([]error, n), make(chan struct{})
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			<-start
			errs[i] = f(i)
		})
	}
	close(start)
	wg.Wait()
	return errs
}

// contend calls f for every rival at once, each with its Store, and returns their errors.
func (s store) contend(f func(i int, rival store) error) []error {
	crowd := s.crowd()
	return together(rivals, func(i int) error { return f(i, crowd[i]) })
}

// succeed requires every error to be nil.
func (s store) succeed(errs []error) {
	s.t.Helper()
	s.is(errors.Join(errs...), nil)
}

// winner requires one nil error, with the rest matching lost, and returns its index.
func (s store) winner(errs []error, lost error) int {
	s.t.Helper()
	var winners []int
	for i, err := range errs {
		if err == nil {
			winners = append(winners, i)
		} else {
			s.is(err, lost)
		}
	}
	if len(winners) != 1 {
		s.t.Fatalf("the winners are %v, want exactly one", winners)
	}
	return winners[0]
}
