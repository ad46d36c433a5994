package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/lake"
)

const (
	maxAttempts = 50
	// maxOutages is how many attempts may find the store unavailable.
	maxOutages = 3
	// headroom is how far renumbered files jump, so that the rival's next commit does not overtake them again.
	headroom = 1 << 24
)

var errContended = fmt.Errorf("%w %d times in a row", lake.ErrConflict, maxAttempts)

// Commit implements lake.Writer.
func (w *writer) Commit(ctx context.Context, move checkpoint.Move) error {
	if err := w.commit(ctx, move); err != nil {
		return w.table.explain(ctx, err)
	}
	// The rows have landed, so a failure from here on must not look like theirs.
	// A move of no partitions is a job's or the like, which no commit may follow.
	if err := w.keepUp(ctx, len(move.To) == 0); err != nil && !passes(err) {
		w.trouble = err
	}
	return nil
}

// passes reports whether a failure of upkeep is an outage or a rival's doing, so that it is enough to try again later.
func passes(err error) bool {
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrNotFound) || errors.Is(err, lake.ErrConflict)
}

func (w *writer) commit(ctx context.Context, move checkpoint.Move) error {
	switch {
	case w.trouble != nil:
		return w.trouble
	case w.schema == nil:
		return errors.New("it does not exist, and no row has given it a schema")
	}
	if err := w.Shrink(0); err != nil {
		return err
	}
	if err := w.joinAll(ctx); err != nil {
		return err
	}
	t, pin := w.table, pinPrefix+move.ID
	pinned := false
	err := t.retry(ctx, func() bool { return t.progress.shows(move) }, func() error {
		return w.attempt(ctx, move, func(next int64) error {
			pinned = true
			return t.put(ctx, pin, fmt.Appendf(nil, `{"nextSnapshot":%d}`, next))
		})
	})
	if err != nil {
		if pinned && !w.pending.mayBeListed {
			t.removeUnlisted([]string{pin})
		}
		return err
	}
	w.pending = pending{}
	if err := t.announce(ctx); err != nil {
		return err
	}
	return t.remove(ctx, []string{pin})
}

// retry makes attempts on the newest state until one succeeds, or landed finds that one has.
func (t *Table) retry(ctx context.Context, landed func() bool, attempt func() error) error {
	var failure error
	for attempts, outages := 0, 0; ; attempts++ {
		switch err := t.refresh(ctx); {
		case err != nil || landed():
			return err
		case outages == maxOutages:
			return failure
		case attempts == maxAttempts:
			return errContended
		}
		switch failure = attempt(); {
		case errors.Is(failure, store.ErrUnavailable):
			outages++
		case !errors.Is(failure, errTaken) && !errors.Is(failure, errUnproven):
			return failure
		}
		// Rivals that retry in step would collide again.
		time.Sleep(rand.N(time.Duration(min(attempts+1, 20)) * 10 * time.Millisecond))
	}
}

// attempt tries to publish the pending changes on the table's head.
func (w *writer) attempt(ctx context.Context, move checkpoint.Move, pin func(next int64) error) (err error) {
	t := w.table
	if t.lost != nil && !move.Reset {
		return fmt.Errorf("%w: %w", lake.ErrConflict, t.lost)
	}
	c := &change{kind: appendCommit}
	if c.progress, err = t.progress.after(move); err != nil {
		return err
	}
	if err := t.progress.checkNotOrphaned(w.pending.began); err != nil {
		return err
	}
	if err := w.publishSchemas(ctx); err != nil {
		return err
	}
	if err := t.followFiles(ctx); err != nil {
		return err
	}
	if w.pending.truncate {
		c.kind, c.removed = overwriteCommit, t.files.all()
	} else if err := w.removeCleared(c); err != nil {
		return err
	} else if err := w.overtake(ctx, c.removed); err != nil {
		return err
	}
	c.add(w.pending.additions)

	defer func() { w.rollBackKeyChanges(c.mayBeListed) }()
	deletes, err := w.applyKeyChanges(ctx)
	c.add(deletes)
	if err == nil {
		err = pin(t.nextID())
	}
	if err == nil {
		err = w.publish(ctx, c)
	}
	if err == nil {
		w.confirmKeyChanges(c.data)
	}
	w.pending.mayBeListed = w.pending.mayBeListed || c.mayBeListed
	return err
}

// publishSchemas makes the writer's schema the table's newest, unless another writer has chosen otherwise.
func (w *writer) publishSchemas(ctx context.Context) error {
	t := w.table
	for ; len(w.unpublished) > 0; w.unpublished = w.unpublished[1:] {
		s := w.unpublished[0]
		switch {
		case t.latest == nil && s.ID == 0, t.latest != nil && s.ID == t.latest.ID+1:
			text, err := json.MarshalIndent(s.schemaFile, "", "  ")
			if err != nil {
				return err
			}
			if err := t.create(ctx, numberedPath(schemaPrefix, s.ID), text); err != nil {
				return err
			}
			t.latest = s
		case t.latest == nil || s.ID > t.latest.ID:
			return fmt.Errorf("%w: it was dropped", lake.ErrConflict)
		default:
			stored, err := t.schema(ctx, s.ID)
			if err != nil {
				return err
			}
			if !stored.sameAs(&s.schemaFile) {
				return fmt.Errorf("%w: it has a new schema", lake.ErrConflict)
			}
		}
	}
	switch {
	case t.latest == nil:
		return fmt.Errorf("%w: it was dropped", lake.ErrConflict)
	case t.latest.ID != w.schema.ID || !t.latest.sameAs(&w.schema.schemaFile):
		return fmt.Errorf("%w: it has a new schema or new options", lake.ErrConflict)
	}
	return nil
}

// overtake makes the pending records newer than the stored ones. The highest
// sequence number wins, not the last commit, so the files of a bucket to which
// another writer has added as high a number are written again.
// The removed files, which are whole buckets, do not count.
func (w *writer) overtake(ctx context.Context, removed []*entry) error {
	if !w.schema.keyed() {
		return nil
	}
	live, pending, written := w.table.files.places, byPlace(w.pending.data), map[string]bool{}
	if len(removed) > 0 {
		live = maps.Clone(live)
		for _, e := range removed {
			delete(live, e.place())
		}
	}
	for at := range pending {
		written[at.partition] = true
	}
	newest := int64(-1)
	for at, files := range live {
		if newest = max(newest, lastSequence(files)); int64(files[0].Buckets) != w.buckets && (written[at.partition] || w.schema.keysMove()) {
			return fmt.Errorf("its option bucket is %d, and it has files in %d buckets; rescale it with Paimon first", w.buckets, files[0].Buckets)
		}
	}
	var late []int
	for i, e := range w.pending.data {
		if firstSequence(pending[e.place()]) <= lastSequence(live[e.place()]) {
			late = append(late, i)
		}
	}
	if w.sequence = max(w.sequence, newest); len(late) == 0 {
		return nil
	}
	first := w.sequence + headroom
	w.sequence = first + int64(len(late))
	copies := make([]*entry, len(late))
	err := inParallel(len(late), func(i int) (err error) {
		copies[i], err = w.copyWithSequence(ctx, w.pending.data[late[i]], first+int64(i))
		return err
	})
	// All or none are replaced, since a bucket's files must keep their order.
	if err == nil {
		for i, at := range late {
			copies[i], w.pending.data[at] = w.pending.data[at], copies[i]
		}
	}
	if err != nil || !w.pending.mayBeListed {
		w.table.removeFiles(w.schema, slices.DeleteFunc(copies, func(e *entry) bool { return e == nil }))
	}
	return err
}
