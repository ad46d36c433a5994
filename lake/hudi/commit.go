package hudi

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const (
	maxAttempts = 50
	// maxOutages is how many tries of one record may find the store unavailable.
	maxOutages = 3
)

// Commit implements lake.Writer.
func (w *writer) Commit(ctx context.Context, move checkpoint.Move) error {
	if w.schema == nil {
		return w.table.wrap(errors.New("it does not exist, and no row has given it a schema"))
	}
	for attempt := range maxAttempts {
		if landed, err := w.attempt(ctx, move); landed || err != nil {
			return w.table.wrap(err)
		}
		// Rivals that retry in step would collide again.
		time.Sleep(rand.N(time.Duration(min(attempt+1, 20)) * 10 * time.Millisecond))
	}
	return w.table.wrap(fmt.Errorf("%w %d times in a row", lake.ErrConflict, maxAttempts))
}

func (w *writer) attempt(ctx context.Context, move checkpoint.Move) (landed bool, err error) {
	t := w.table
	if err := t.refresh(ctx); err != nil {
		return false, err
	}
	if err := t.finishHead(ctx); err != nil {
		return false, err
	}
	offsets, err := move.Apply(t.head.Offsets)
	if err != nil {
		return false, err
	}
	if err := w.follow(ctx); err != nil {
		return false, w.overtaken(ctx, err)
	}
	next, err := w.build(ctx, offsets)
	if err != nil {
		return false, w.overtaken(ctx, err)
	}
	if landed, err = w.decide(ctx, next, move); !landed {
		return false, err
	}
	w.confirmKeyChanges(next)
	done := w.pending
	w.pending = pending{}
	w.buildOn(next)
	if t.head.id() != next.id() {
		return true, nil // whoever came after has published it
	}
	done.stage.decided = true
	return true, t.publish(ctx, next, done.stage)
}

// decide offers the record. Only the newest record tells whether it counts:
// its reply may be lost, and a number that was pruned can be taken a second time.
func (w *writer) decide(ctx context.Context, next *record, move checkpoint.Move) (landed bool, err error) {
	t := w.table
	content, err := next.encode()
	if err != nil {
		return false, err
	}
	w.pending.offered = true
	for tries := 1; ; tries++ {
		failure := t.store.PutIfAbsent(ctx, t.recordKey(next.Number), content)
		if failure == nil {
			if newest, err := t.listRecords(ctx); err != nil {
				return false, err
			} else if newest == next.Number {
				t.head = next
				return true, nil
			}
		}
		if err := t.refreshHead(ctx); err != nil {
			return false, err
		}
		switch later := t.head.Number - next.Number; {
		case slices.Contains(t.head.Lineage, next.id()) || move.LandedIn(t.head.Offsets):
			return true, nil
		case later >= lineageLength && len(move.To) == 0:
			return false, fmt.Errorf("%d commits have passed this one, and it is no longer known whether it landed", later)
		case later >= 0:
			w.pending.offered = false
			return false, t.pruneRecords(ctx)
		case failure == nil:
			return false, fmt.Errorf("%w: it was dropped", lake.ErrConflict)
		case tries == maxOutages || !errors.Is(failure, store.ErrUnavailable):
			return false, failure
		}
	}
}

// follow makes the pending changes build on the table's head. A stage is for one record only, and its
// rows may now need other groups and tombstones, so after a rival's commit they are staged again.
func (w *writer) follow(ctx context.Context) error {
	head, old := w.table.head, w.pending
	if old.stage != nil {
		if old.stage.ctx = ctx; head.id() == w.base.id() {
			return nil
		}
	}
	if head.id() != w.base.id() {
		if theirs := head.Schema.Schema; !theirs.Equal(w.base.Schema.Schema) && !theirs.Equal(w.schema) {
			return fmt.Errorf("%w: it has another schema", lake.ErrConflict)
		}
		if err := w.table.checkSpec(w.layout); err != nil {
			return fmt.Errorf("%w: %w", lake.ErrConflict, err)
		}
		w.rollBackKeyChanges()
		w.buildOn(head)
	}
	if w.begin(ctx); old.stage == nil {
		return nil
	}
	defer old.stage.remove()
	return w.replay(ctx, &old)
}

func (w *writer) replay(ctx context.Context, old *pending) error {
	steps := make([][]source, old.steps+1)
	for _, g := range old.groups {
		for _, p := range g.pieces {
			steps[p.step] = append(steps[p.step], old.stage.source(p.block))
		}
	}
	for _, sources := range steps {
		// A key that moved has a tombstone as well as its row, and the row must come last.
		var deletes, puts []rows.Batch
		for seen, err := range latest(sources, readSchema(w.schema), false) {
			if err != nil {
				return err
			}
			if len(seen.dead) > 0 {
				dead := userRows(rows.Gather([]rows.Batch{seen.Batch}, seen.dead), w.schema)
				dead.Ops = slices.Repeat([]rows.Op{rows.Delete}, dead.Len)
				deletes = append(deletes, dead)
			}
			if len(seen.live) > 0 {
				puts = append(puts, userRows(seen.liveRows(), w.schema))
			}
		}
		if len(sources) > 0 {
			if err := w.write(ctx, append(deletes, puts...)); err != nil {
				return err
			}
		}
	}
	return nil
}

// overtaken turns a missing file into a conflict, if later commits may have cleaned it away.
func (w *writer) overtaken(ctx context.Context, err error) error {
	if errors.Is(err, store.ErrNotFound) && w.table.refreshHead(ctx) == nil && w.table.head.id() != w.base.id() {
		return fmt.Errorf("%w: %w", lake.ErrConflict, err)
	}
	return err
}
