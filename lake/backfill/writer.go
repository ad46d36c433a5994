package backfill

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// journalingWriter copies the daemon's changes into the journal of each job that is loading the table.
type journalingWriter struct {
	lake.Writer
	watcher *Watcher
	table   lake.Name

	// pending holds the uncommitted changes for each job, in the order of the jobs' IDs.
	pending []pendingEntry
	// truncated is set from a Truncate, which can do no I/O, until the next Write or Commit.
	truncated bool
	// keyless is set if the last rows written had no key.
	keyless bool
}

// pendingEntry is the next entry of one job's journal.
type pendingEntry struct {
	job   *watchedJob
	entry *entry
}

// Wrap returns the writer through which the daemon must change a table.
func (w *Watcher) Wrap(table lake.Name, writer lake.Writer) lake.Writer {
	return &journalingWriter{Writer: writer, watcher: w, table: table}
}

// Truncate implements lake.Writer.
func (w *journalingWriter) Truncate() {
	w.Writer.Truncate()
	w.pending = nil
	w.truncated = true
}

// Write implements lake.Writer.
func (w *journalingWriter) Write(ctx context.Context, batches []rows.Batch) error {
	changes := 0
	for i := range batches {
		changes += batches[i].Len
		w.keyless = len(batches[i].Schema.Key) == 0
	}
	if changes > 0 {
		if err := w.journalRows(ctx, batches); err != nil {
			return w.journalError(err)
		}
	}
	return w.Writer.Write(ctx, batches)
}

func (w *journalingWriter) journalRows(ctx context.Context, batches []rows.Batch) error {
	if _, err := w.syncPendingEntries(ctx); err != nil {
		return err
	}
	for _, p := range w.pending {
		key := p.job.id.journalPrefix(p.job.positions[w.table]) + rand.Text() + ".parquet"
		file, err := writeRows(ctx, w.watcher.store, key, batches)
		if err != nil {
			return err
		}
		p.entry.Files = append(p.entry.Files, file)
	}
	return nil
}

// syncPendingEntries returns the jobs that are loading the table. It starts a pending entry for each new job that
// needs a journal, and drops the entries of jobs that have finished.
func (w *journalingWriter) syncPendingEntries(ctx context.Context) ([]loader, error) {
	loaders, err := w.watcher.loaders(ctx, w.table)
	if err != nil {
		return nil, err
	}
	var pending []pendingEntry
	for _, l := range loaders {
		known := slices.IndexFunc(w.pending, func(p pendingEntry) bool { return p.job == l.job })
		switch {
		case known >= 0:
			pending = append(pending, w.pending[known])
		case !w.keyless || l.job.overwrites:
			pending = append(pending, pendingEntry{l.job, &entry{header: header{formatVersion}, Truncate: w.truncated}})
		}
	}
	w.pending = pending
	// A job that starts later must not replay the truncate, because its journal lacks the rows written after it.
	w.truncated = false
	return loaders, nil
}

// Commit implements lake.Writer.
func (w *journalingWriter) Commit(ctx context.Context, move checkpoint.Move) error {
	if err := w.journalCommit(ctx, move); err != nil {
		return w.journalError(err)
	}
	return w.Writer.Commit(ctx, move)
}

func (w *journalingWriter) journalCommit(ctx context.Context, move checkpoint.Move) error {
	loaders, err := w.syncPendingEntries(ctx)
	if err != nil {
		return err
	}
	if err := w.watcher.awaitRelease(ctx, w.table, loaders); err != nil {
		return err
	}
	previous := checkpoint.Offsets{}
	for partition := range move.To {
		previous[partition] = move.From[partition]
	}
	for _, p := range w.pending {
		p.entry.Previous = previous
		if err := w.storeEntry(ctx, p.job, move.ID, p.entry); err != nil {
			return err
		}
	}
	w.pending = nil
	return nil
}

// storeEntry adds an entry to a job's journal. If the job has ended since the listing, its cleanup may have missed
// the newest files, so storeEntry deletes the journal.
func (w *journalingWriter) storeEntry(ctx context.Context, job *watchedJob, moveID string, e *entry) error {
	in := w.watcher.store
	position := job.positions[w.table]
	if err := put(ctx, in, job.id.entryPrefix(position)+moveID, e); err != nil {
		return err
	}
	if announced, err := isAnnounced(ctx, in, job.id); err != nil || announced {
		return err
	}
	return store.DeleteAll(ctx, in, job.id.journalPrefix(position))
}

func (w *journalingWriter) journalError(err error) error {
	return fmt.Errorf("table %s: keeping its changes for a running job: %w", w.table, err)
}
