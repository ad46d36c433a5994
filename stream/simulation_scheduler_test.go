package stream_test

// This file is the simulation's scheduler. Every stage of a pipeline stops at a gate before it acts, and so does every
// request to the store or the source. The scheduler waits until all goroutines are blocked, and then opens one gate.
// Time is that of a synctest bubble. So the seed alone decides the order of events, and which requests fail.

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"
	"unicode"

	"lakefeed/connectors/store"
)

var errCrashed = errors.New("the process has crashed")

// fault is what becomes of a request.
type fault int

const (
	noFault fault = iota
	// refused fails a request that has no effect, and replyLost one that has.
	refused
	replyLost
	// landsLate fails a write, which takes effect some time after.
	landsLate
	// crashesBefore and crashesAfter end the process.
	crashesBefore
	crashesAfter
)

type gateKind int

const (
	stageTurn gateKind = iota
	sourceRequest
	storeRead
	storeWrite
	// storeCommit is a put-if-absent, around which most can go wrong.
	storeCommit
)

// gate is a goroutine that waits for the scheduler.
type gate struct {
	process *process
	kind    gateKind
	label   string
	// key is that of a request to the store.
	key     string
	opens   time.Time
	outcome chan fault
}

type scheduler struct {
	random *rand.Rand
	// faultOdds is one in how many commits has a fault. Zero means none.
	faultOdds int
	// trace records each gate as it opens.
	trace   []string
	waiting []*gate
	// keyOrder numbers the keys in the order of their first requests. It tells apart files with random names.
	keyOrder map[string]int

	lock     sync.Mutex
	arrivals []*gate
	arrived  chan struct{}
}

func newScheduler(random *rand.Rand) *scheduler {
	return &scheduler{random: random, keyOrder: map[string]int{}, arrived: make(chan struct{}, 1)}
}

// pass blocks until the scheduler lets the goroutine go on. A crashed process has no effect, so it need not wait.
func (s *scheduler) pass(p *process, kind gateKind, label string) fault {
	return s.wait(&gate{process: p, kind: kind, label: label})
}

func (s *scheduler) wait(g *gate) fault {
	if g.process.crashed.Load() {
		return crashesBefore
	}
	g.outcome = make(chan fault, 1)
	s.lock.Lock()
	s.arrivals = append(s.arrivals, g)
	s.lock.Unlock()
	select {
	case s.arrived <- struct{}{}:
	default:
	}
	return <-g.outcome
}

// runUntil opens gates until done reports true or the time is up, and returns with all goroutines blocked.
func (s *scheduler) runUntil(limit time.Duration, done func() bool) {
	end := time.Now().Add(limit)
	for {
		synctest.Wait()
		s.admitArrivals()
		if done() || !time.Now().Before(end) {
			return
		}
		next := end
		if len(s.waiting) > 0 {
			first := slices.MinFunc(s.waiting, func(a, b *gate) int { return a.opensAt().Compare(b.opensAt()) })
			if !first.opensAt().After(time.Now()) {
				s.open(first)
				continue
			}
			next = slices.MinFunc([]time.Time{end, first.opensAt()}, time.Time.Compare)
		}
		select {
		case <-s.arrived:
		case <-time.After(time.Until(next)):
		}
	}
}

func (g *gate) opensAt() time.Time {
	if g.process.frozenUntil.After(g.opens) {
		return g.process.frozenUntil
	}
	return g.opens
}

// admitArrivals gives each new gate its delay. They are sorted first, since they may have come in any order.
func (s *scheduler) admitArrivals() {
	s.lock.Lock()
	arrivals := s.arrivals
	s.arrivals = nil
	s.lock.Unlock()
	slices.SortFunc(arrivals, func(a, b *gate) int {
		return cmp.Or(a.process.id-b.process.id, cmp.Compare(a.label, b.label), s.keyOrder[a.key]-s.keyOrder[b.key])
	})
	for _, g := range arrivals {
		g.opens = time.Now().Add(s.delay(g.kind))
		s.waiting = append(s.waiting, g)
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(g *gate) bool {
		crashed := g.process.crashed.Load()
		if crashed {
			g.outcome <- crashesBefore
		}
		return crashed
	})
}

func (s *scheduler) delay(kind gateKind) time.Duration {
	most := 40 * time.Millisecond
	switch {
	case s.faultOdds > 0 && s.random.IntN(100) == 0:
		most = 5 * time.Second // longer than the interval between commits
	case kind == stageTurn:
		most = 2 * time.Millisecond
	}
	return time.Duration(s.random.Int64N(int64(most)))
}

func (s *scheduler) open(g *gate) {
	s.waiting = slices.DeleteFunc(s.waiting, func(other *gate) bool { return other == g })
	if s.keyOrder[g.key] == 0 {
		s.keyOrder[g.key] = len(s.keyOrder) + 1
	}
	outcome := s.chooseFault(g.kind)
	s.record(fmt.Sprint("process ", g.process.id, ": ", g.label, ", fault ", outcome))
	if outcome == crashesBefore || outcome == crashesAfter {
		g.process.crash()
	}
	g.outcome <- outcome
}

func (s *scheduler) record(event string) {
	s.trace = append(s.trace, time.Now().Format("04:05.000000 ")+event)
}

func (s *scheduler) chooseFault(kind gateKind) fault {
	odds := 15 * s.faultOdds
	if kind == storeCommit {
		odds = s.faultOdds
	}
	if kind == stageTurn || odds == 0 || s.random.IntN(odds) > 0 {
		return noFault
	}
	if kind == sourceRequest || kind == storeRead {
		return refused
	}
	return refused + fault(s.random.IntN(int(crashesAfter)))
}

// request puts one request to the store through its gate.
func (s *scheduler) request(p *process, op, key string, call func() error) error {
	kind := storeRead
	switch op {
	case "PutIfAbsent":
		kind = storeCommit
	case "Put", "Delete":
		kind = storeWrite
	}
	label := op + " " + withoutRandomNames(key)
	switch s.wait(&gate{process: p, kind: kind, label: label, key: key}) {
	case refused:
		return store.ErrUnavailable
	case replyLost:
		_ = call()
		return store.ErrUnavailable
	case landsLate:
		p.network.Go(func() {
			time.Sleep(time.Second)
			s.pass(p.lateSender, stageTurn, label)
			_ = call()
		})
		return store.ErrUnavailable
	case crashesAfter:
		_ = call()
		return errCrashed
	case crashesBefore:
		return errCrashed
	}
	return call()
}

// withoutRandomNames drops the parts of a key that differ from run to run: UUIDs, and other long codes.
func withoutRandomNames(key string) string {
	words := strings.FieldsFunc(key, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool {
		isHex := strings.Trim(word, "0123456789abcdef") == ""
		isUUIDPart := isHex && len(word) >= 4 && len(word) != 5
		return isUUIDPart || len(word) >= 10
	}), " ")
}
