package backfill

import (
	"context"
	"crypto/rand"
	"fmt"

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

	// entries hold the pending changes, for each job.
	entries map[*watchedJob]*entry
	// truncated is set from a Truncate, which can do no I/O, until the next Write or Commit.
	truncated bool
	// keyless is set once rows without a key were written.
	keyless bool
}

// Wrap returns the writer through which the daemon must change a table.
func (w *Watcher) Wrap(table lake.Name, writer lake.Writer) lake.Writer {
	return &journalingWriter{Writer: writer, watcher: w, table: table, entries: map[*watchedJob]*entry{}}
}

// Truncate implements lake.Writer.
func (w *journalingWriter) Truncate() {
	w.Writer.Truncate()
	clear(w.entries)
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
			return w.wrap(err)
		}
	}
	return w.Writer.Write(ctx, batches)
}

func (w *journalingWriter) journalRows(ctx context.Context, batches []rows.Batch) error {
	if _, err := w.followJobs(ctx); err != nil {
		return err
	}
	for job, e := range w.entries {
		key := job.id.journalPrefix(job.positions[w.table]) + rand.Text() + ".parquet"
		file, err := writeRows(ctx, w.watcher.store, key, batches)
		if err != nil {
			return err
		}
		e.Files = append(e.Files, file)
	}
	return nil
}

// followJobs leaves an entry for each job that needs one, and returns all that are loading the table.
func (w *journalingWriter) followJobs(ctx context.Context) ([]loader, error) {
	loaders, err := w.watcher.loaders(ctx, w.table)
	if err != nil {
		return nil, err
	}
	entries := map[*watchedJob]*entry{}
	for _, l := range loaders {
		switch {
		case w.entries[l.job] != nil:
			entries[l.job] = w.entries[l.job]
		case !w.keyless || l.job.overwrites:
			// A job that comes later must not hear of the truncate, since it has missed the rows after it.
			entries[l.job] = &entry{header: header{version}, Truncate: w.truncated}
		}
	}
	w.entries, w.truncated = entries, false
	return loaders, nil
}

// Commit implements lake.Writer.
func (w *journalingWriter) Commit(ctx context.Context, move checkpoint.Move) error {
	if err := w.journalCommit(ctx, move); err != nil {
		return w.wrap(err)
	}
	return w.Writer.Commit(ctx, move)
}

func (w *journalingWriter) journalCommit(ctx context.Context, move checkpoint.Move) error {
	loaders, err := w.followJobs(ctx)
	if err != nil {
		return err
	}
	if err := w.watcher.awaitRelease(ctx, w.table, loaders); err != nil {
		return err
	}
	for job, e := range w.entries {
		e.Previous = checkpoint.Offsets{}
		for p := range move.To {
			e.Previous[p] = move.From[p]
		}
		if err := w.storeEntry(ctx, job, move.ID, e); err != nil {
			return err
		}
	}
	clear(w.entries)
	return nil
}

// storeEntry also cleans up after a job that has ended since the listing, and may have missed these files.
func (w *journalingWriter) storeEntry(ctx context.Context, job *watchedJob, moveID string, e *entry) error {
	in, position := w.watcher.store, job.positions[w.table]
	if err := put(ctx, in, job.id.entryPrefix(position)+moveID, e); err != nil {
		return err
	}
	if announced, err := isAnnounced(ctx, in, job.id); err != nil || announced {
		return err
	}
	return store.DeleteAll(ctx, in, job.id.journalPrefix(position))
}

func (w *journalingWriter) wrap(err error) error {
	return fmt.Errorf("table %s: keeping its changes for a running job: %w", w.table, err)
}
