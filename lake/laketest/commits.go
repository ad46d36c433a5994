package laketest

import (
	"errors"
	"sync/atomic"
	"testing"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
)

var (
	first  = Order(1, "east", "old")
	second = Order(2, "west", "old")
	// updated is a new row for the key of first.
	updated = Order(1, "west", "new")
)

// seeded returns a store whose table holds first and second, at offset 2.
func seeded(t *testing.T, f Format) store.Store {
	s := NewStore(t)
	f.Start(t, s, 0).Put(first, second).CommitAt(2)
	return s
}

// atCommitPoint returns a store that calls instead in place of its first put-if-absent, the request with which
// every format commits. instead makes the real request by calling call.
func atCommitPoint(s store.Store, instead func(call func() error) error) store.Store {
	var done atomic.Bool
	return storetest.Intercept(s, func(op, _ string, call func() error) error {
		if op != "PutIfAbsent" || done.Swap(true) {
			return call()
		}
		return instead(call)
	})
}

func frozenWriter(t *testing.T, f Format) {
	s := seeded(t, f)
	// rivalObjects is how many objects the rival's commit adds.
	var rivalObjects int
	a := f.Start(t, atCommitPoint(s, func(call func() error) error {
		beforeRival := len(listKeys(t, s))
		f.Start(t, s, 0).Put(updated, `-{"id":2}`).CommitAt(4)
		rivalObjects = len(listKeys(t, s)) - beforeRival
		return call()
	}), 0)
	before := len(listKeys(t, s))
	if err := a.Put(updated).TryCommit(3); !errors.Is(err, checkpoint.ErrFenced) {
		t.Fatalf("got %v, want to be fenced", err)
	}
	a.Discard()
	f.Expect(t, s, []int64{4}, updated)
	if left := len(listKeys(t, s)) - before - rivalObjects; left != 0 {
		t.Fatalf("the fenced writer left %d files", left)
	}
}

// sameNumber has a rival take the number, or name, of the commit that a writer is about to make.
func sameNumber(t *testing.T, f Format) {
	s := seeded(t, f)
	rival := Order(3, "east", "rival")
	a := f.Start(t, atCommitPoint(s, func(call func() error) error {
		f.Start(t, s, 1).Put(Order(1, "east", "rival"), rival).CommitAt(9)
		return call()
	}), 0)
	a.Put(updated).CommitAt(3)
	f.Expect(t, s, []int64{3, 9}, updated, second, rival)
}

func lostReply(t *testing.T, f Format) {
	s := seeded(t, f)
	loseReply := func(call func() error) error { return errors.Join(call(), store.ErrUnavailable) }
	p := f.Start(t, atCommitPoint(s, loseReply), 0)
	p.Put(updated).CommitAt(3)
	f.Expect(t, s, []int64{3}, updated, second)
	p.Put(first).CommitAt(4)
	p.Discard()
	f.Expect(t, s, []int64{4}, first, second)
}

// lateCommit has a request time out, and land only after the writer has given up.
func lateCommit(t *testing.T, f Format) {
	s := seeded(t, f)
	var late []func() error
	p := f.Start(t, storetest.Intercept(s, func(op, _ string, call func() error) error {
		if op != "PutIfAbsent" {
			return call()
		}
		late = append(late, call)
		return store.ErrUnavailable
	}), 0)
	if err := p.Put(updated).TryCommit(3); !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("got %v, want the outage", err)
	}
	p.Discard()
	restarted := f.Start(t, s, 0).Put(updated)
	must(t, late[0]())
	if err := restarted.TryCommit(3); !errors.Is(err, checkpoint.ErrFenced) {
		t.Fatalf("got %v, want to be fenced by the late commit", err)
	}
	f.Expect(t, s, []int64{3}, updated, second)
}

// prunedNumber freezes a writer until the number that it is about to take has been used and deleted.
func prunedNumber(t *testing.T, f Format) {
	const commits = 105
	s := seeded(t, f)
	a := f.Start(t, atCommitPoint(s, func(call func() error) error {
		b := f.Start(t, s, 1)
		for offset := range int64(commits) {
			b.CommitAt(offset + 1)
		}
		return call()
	}), 0)
	a.Put(updated).CommitAt(3)
	f.Expect(t, s, []int64{3, commits}, updated, second)
}

// crashAtEachStep lets a process make one more store request each time, until it gets through a whole commit.
func crashAtEachStep(t *testing.T, f Format) {
	crashed := errors.New("crashed")
	for steps := int64(0); ; steps++ {
		s := seeded(t, f)
		var requests atomic.Int64
		p, err := f.start(t, storetest.Intercept(s, func(_, _ string, call func() error) error {
			if requests.Add(1) > steps {
				return crashed
			}
			return call()
		}), 0)
		if err == nil {
			if err = p.Write(t.Context(), []rows.Batch{Batch(t, Orders, updated)}); err == nil {
				err = p.TryCommit(3)
			}
			p.Discard()
		}
		if again := f.Start(t, s, 0); again.seen[again.partition].Next == 2 {
			if err == nil {
				t.Fatalf("after %d steps the commit succeeded, and is not there", steps)
			}
			f.Expect(t, s, []int64{2}, first, second)
			again.Put(updated).CommitAt(3)
		}
		f.Expect(t, s, []int64{3}, updated, second)
		if requests.Load() <= steps {
			return
		}
	}
}

// failedCommit checks that changes which never landed do not stay in a handle's key index.
func failedCommit(t *testing.T, f Format) {
	s := seeded(t, f)
	refused := errors.New("refused")
	table := f.Open(atCommitPoint(s, func(func() error) error { return refused })).Table(Name)
	failing := []string{updated, `-{"id":2}`}
	landing := []string{Order(1, "east", "third"), Order(2, "east", "third")}
	for _, changes := range [][]string{failing, landing} {
		state, err := table.Load(t.Context())
		must(t, err)
		writer, err := table.NewWriter(t.Context(), f.Layout)
		must(t, err)
		p := &Process{t: t, Writer: writer, partition: topicPartition(0), seen: state.Offsets}
		if err := p.Put(changes...).TryCommit(4); !errors.Is(err, refused) {
			must(t, err)
		}
		p.Discard()
	}
	f.Expect(t, s, []int64{4}, landing...)
}

func recordsCommitID(t *testing.T, f Format) {
	s := seeded(t, f)
	move := checkpoint.NewMove(nil, nil)
	must(t, f.Start(t, s, 0).Put(updated).Commit(t.Context(), move))
	f.Start(t, s, 0).Put(first).CommitAt(3)
	var ids []string
	for _, snapshot := range f.load(t, s).Describe().Snapshots {
		if snapshot.CommitID != "" {
			ids = append(ids, snapshot.CommitID)
		}
	}
	if len(ids) != 1 || ids[0] != move.ID {
		t.Fatalf("the snapshots have the ids %v, want only %s", ids, move.ID)
	}
}
