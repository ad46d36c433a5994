package flow

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"lakefeed/internal/retry"
)

// maxReads bounds how often a run reads its source because of ErrTableChanged.
const maxReads = 3

// ErrTableChanged is how a sink says that nothing was committed, and that reading the source again may succeed.
var ErrTableChanged = errors.New("another writer changed the table's columns or partitioning")

// Steps are the steps of a job, in the order in which rows pass through them.
type Steps struct {
	Reader     Reader
	Transforms []Transform
	Writer     Writer
}

// Result describes a copy, also one that failed.
type Result struct {
	Destination string
	RowsWritten int64
	DirtyRows   int64
	// BlankRows were skipped for holding nothing but delimiters.
	BlankRows int64
	Output
}

// Open opens every step, and sets r.Input. The sink is nil if there is nothing to read.
func (s Steps) Open(ctx context.Context, r *Run) (Source, Sink, error) {
	from, err := s.Reader.Open(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	if from.Schema() == nil {
		r.Notes.Addf("no object matches, and successOnNoObject allows that: nothing is written or deleted")
		return from, nil, nil
	}
	for _, transform := range s.Transforms {
		from, err = transform.apply(ctx, r, from)
		if err != nil {
			return nil, nil, err
		}
	}
	r.Input = from

	folders, hasFolders := from.(FolderSource)
	writer, listsColumns := s.Writer.(ColumnListWriter)
	if hasFolders && listsColumns {
		folders.DropFolderColumns(writer.ListedColumns())
	}
	to, err := s.Writer.Open(ctx, r, from.Schema())
	return from, to, err
}

// Copy takes the reader's rows to the writer, and publishes them if the error limit holds. Dirty rows go to rejects.
// On failure the old data is whole and nothing new is left, unless the error says otherwise.
func (s Steps) Copy(ctx context.Context, r *Run, rejects *RejectLog) (result Result, err error) {
	if writer, ok := s.Writer.(StartingWriter); ok {
		s.Writer, err = writer.Start(ctx, r)
		if err != nil {
			return result, OrInterrupted(ctx, err)
		}
	}
	var restoreCounts func()
	reread := retry.Policy{
		MaxAttempts: maxReads,
		Retryable: func(err error) bool {
			// Dirty rows are in the file of rejects already, and would be there twice.
			return errors.Is(err, ErrTableChanged) && result.DirtyRows == 0 && ctx.Err() == nil
		},
		OnRetry: func(error, time.Duration) {
			restoreCounts()
			r.Notes.Addf("%v, so the job read its source again", ErrTableChanged)
		},
	}
	err = reread.Do(ctx, func() error {
		restoreCounts = r.saveCounts()
		result, err = s.copyOnce(ctx, r, rejects)
		return err
	})
	return result, err
}

// saveCounts returns a function that puts the run's counts and notes back to what they are at the call.
func (r *Run) saveCounts() (restore func()) {
	notes := len(r.Notes)
	counters := []*atomic.Int64{&r.Objects, &r.ObjectBytes, &r.Progress.Done, &r.Progress.Rows, &r.Progress.Bytes}
	values := make([]int64, len(counters))
	for i, counter := range counters {
		values[i] = counter.Load()
	}
	return func() {
		r.Notes = r.Notes[:notes]
		for i, counter := range counters {
			counter.Store(values[i])
		}
	}
}

func (s Steps) copyOnce(ctx context.Context, r *Run, rejects *RejectLog) (Result, error) {
	start := time.Now()
	from, to, err := s.Open(ctx, r)
	if err != nil || to == nil {
		return Result{}, OrInterrupted(ctx, err)
	}
	if r.MeasureInput {
		stop := r.measure(ctx, from)
		defer stop()
	}
	c := &copier{run: r, from: from, to: to, rejects: rejects, start: start}
	c.result.Destination = to.String()
	if err := c.copy(ctx); err != nil {
		return c.result, errors.Join(OrInterrupted(ctx, err), to.Abort())
	}
	return c.result, nil
}

// measure sets Progress.Total in the background. stop cancels that work and waits for it to end.
func (r *Run) measure(ctx context.Context, from Source) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var surveying sync.WaitGroup
	surveying.Go(func() {
		var total int64
		err := from.Survey(ctx, func(_ string, size int64) { total += size })
		// An error is dropped here, because the listing that feeds the copy reports its own.
		if err == nil {
			r.Progress.Total.Store(total)
		}
	})
	return func() {
		cancel()
		surveying.Wait()
	}
}

// copier is one pass from an open source to an open sink.
type copier struct {
	run     *Run
	from    Source
	to      Sink
	rejects *RejectLog
	start   time.Time

	// records and bytes count what was read, dirty rows included.
	records, bytes int64
	firstDirty     Reject
	result         Result
}

func (c *copier) copy(ctx context.Context) error {
	settings := c.run.Settings
	pipeline := Pipeline{
		Threads: settings.Threads(),
		Cores:   settings.Cores(),
		Ordered: settings.Threads() == 1 || (c.to.Ordered() && !c.run.Unordered),
		Prepare: c.to.Prepare,
		Consume: c.consume,
	}
	err := pipeline.Run(ctx, c.from)
	if err == nil {
		err = c.checkInput(ctx)
	}
	// Nothing is published unless the dirty rows are stored.
	if err := errors.Join(err, c.storeRejects()); err != nil {
		return err
	}
	c.result.Output, err = c.to.Commit()
	// A sink that fails after it has published still lists its objects.
	if err == nil || len(c.result.Written) > 0 {
		c.result.RowsWritten = c.records - c.result.DirtyRows - c.result.RowsLeftOut
	}
	return err
}

func (c *copier) consume(ctx context.Context, chunk *Chunk) error {
	c.count(chunk)
	if err := c.rejects.add(chunk.Rejects); err != nil {
		return err
	}
	settings := c.run.Settings
	if err := settings.CheckDirtyCount(c.result.DirtyRows, c.firstDirty); err != nil {
		return err
	}
	if err := settings.throttle(ctx, c.start, c.bytes, c.records); err != nil {
		return err
	}
	if chunk.Batch.Len == 0 {
		return nil
	}
	// The sink may hold the chunk for long, and needs neither of these.
	chunk.Rejects = nil
	chunk.Locate = nil
	return c.to.Write(chunk)
}

func (c *copier) count(chunk *Chunk) {
	dirty := int64(len(chunk.Rejects))
	records := int64(chunk.Batch.Len) + dirty
	if c.result.DirtyRows == 0 && dirty > 0 {
		c.firstDirty = chunk.Rejects[0]
	}
	c.records += records
	c.bytes += chunk.Bytes
	c.result.DirtyRows += dirty
	c.result.BlankRows += int64(chunk.Blank)

	progress := c.run.Progress
	progress.Rows.Add(records)
	progress.Dirty.Add(dirty)
	progress.Bytes.Add(chunk.Bytes)
}

// checkInput makes the checks that need the whole input.
func (c *copier) checkInput(ctx context.Context) error {
	if err := c.run.Settings.checkDirtyShare(c.result.DirtyRows, c.records, c.firstDirty); err != nil {
		return err
	}
	if err := c.run.CheckRead(ctx); err != nil {
		return err
	}
	if c.records == c.result.DirtyRows {
		return c.checkNoRows(ctx)
	}
	return nil
}

// checkNoRows fails if a run with no row to write would replace data, because an empty or wholly dirty input is most
// often a failed export. An empty result from a database is trusted.
func (c *copier) checkNoRows(ctx context.Context) error {
	dirty := c.result.DirtyRows
	if c.run.AllowEmpty || (c.run.FromDatabase && dirty == 0) {
		return nil
	}
	replaces, err := c.to.ReplacesData(ctx)
	if err != nil || !replaces {
		return err
	}
	gives := "no rows"
	if dirty > 0 {
		gives = fmt.Sprintf("%d dirty rows and no others", dirty)
	}
	return fmt.Errorf(`%v gives %s, so %v is left as it is; to empty it, give the writer "allowEmpty": true`,
		c.from, gives, c.to)
}

func (c *copier) storeRejects() error {
	if c.run.IsDatabaseSync {
		return c.rejects.flush() // later tables add to the same file
	}
	return c.rejects.Close()
}
