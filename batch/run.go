package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Streams are where a run sends what is not its output.
type Streams struct {
	// Stdout takes the rows of a stream writer.
	Stdout io.Writer
	// Rejects creates the file for dirty rows, when there is a first one.
	Rejects func() (file io.WriteCloser, name string, err error)
	// Progress, if set, is kept up to date. Its total costs a second listing.
	Progress *Progress
}

// Progress may be read while the job runs.
type Progress struct {
	// Done and Total measure the input, in bytes or else in rows. Total is 0 until known.
	Done, Total atomic.Int64
	// Rows and Bytes count what was read, after unpacking.
	Rows, Dirty, Bytes atomic.Int64
}

// Summary describes a run, also one that failed.
type Summary struct {
	Objects     int64 `json:"objectsRead"`
	BytesRead   int64 `json:"bytesRead"`
	RowsRead    int64 `json:"rowsRead"`
	RowsWritten int64 `json:"rowsWritten"`
	DirtyRows   int64 `json:"dirtyRows"`
	// BlankRows were skipped for holding nothing but delimiters.
	BlankRows   int64    `json:"blankRows"`
	RejectsFile string   `json:"rejectsFile,omitempty"`
	FirstDirty  []Reject `json:"firstDirtyRows,omitempty"`
	Destination string   `json:"destination,omitempty"`
	Output
	// Tables are those of a whole-database sync.
	Tables  []TableSummary `json:"tables,omitempty"`
	Seconds float64        `json:"seconds"`
	Notes   []string       `json:"notes,omitempty"`
}

// Output is what a run published.
type Output struct {
	// Written lists the new objects. A table's files are not among them.
	Written      []string `json:"objectsWritten,omitempty"`
	BytesWritten int64    `json:"bytesWritten"`
	Deleted      int64    `json:"objectsDeleted"`
	Snapshot     string   `json:"snapshot,omitempty"`
}

// run is the state of one execution of a job.
type run struct {
	*Job
	stdout   io.Writer
	progress *Progress
	// objects and objectBytes count the input that was started.
	objects, objectBytes atomic.Int64
	// input is set once the reader is open.
	input source
	// ownKey reports whether this run wrote an object, which a slow listing could meet.
	ownKey func(key string) bool
	notes  []string
	// previewing is set for a dry run or a check.
	previewing bool
	// unordered says that the splits have no order, whatever the sink would like.
	unordered bool
	// syncing is the input of a run that copies one table of a sync.
	syncing *databaseSource
	frees   []func()
}

func (j *Job) newRun(stdout io.Writer) *run {
	return &run{Job: j, stdout: stdout, progress: &Progress{}, ownKey: func(string) bool { return false }}
}

// connect opens both ends. The sink is nil if there is nothing to read.
func (r *run) connect(ctx context.Context) (source, sink, error) {
	from, err := r.reader.open(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	if from.schema() == nil {
		r.notes = append(r.notes, "no object matches, and successOnNoObject allows that: nothing is written or deleted")
		return from, nil, nil
	}
	r.input = from
	if files, isFiles := from.(*objectSource); isFiles {
		files.leaveOutFolders(listedWidth(r.writer))
	}
	to, err := r.writer.open(ctx, r, from.schema())
	return from, to, err
}

// untransformed returns the reader's own source.
func untransformed(from source) source {
	if transformed, ok := from.(*transformedSource); ok {
		return untransformed(transformed.source)
	}
	return from
}

// atEnd has something freed when the run is over.
func (r *run) atEnd(free func()) { r.frees = append(r.frees, free) }

func (r *run) end() {
	for _, free := range slices.Backward(r.frees) {
		free()
	}
}

// Run does the job. On failure the old data is whole and nothing new is left,
// unless the error says otherwise. In a whole-database sync that holds for each table.
func (j *Job) Run(ctx context.Context, streams Streams) (summary Summary, err error) {
	r, start, dirty := j.newRun(streams.Stdout), time.Now(), &rejects{create: streams.Rejects}
	defer r.end()
	if streams.Progress != nil {
		r.progress = streams.Progress
	}
	if j.sync != nil {
		err = j.sync.copyAll(ctx, r, dirty, &summary)
	} else {
		err = r.load(ctx, dirty, &summary, streams.Progress != nil)
	}
	summary.Objects, summary.BytesRead, summary.Notes = r.objects.Load(), r.objectBytes.Load(), r.notes
	summary.RowsRead, summary.DirtyRows = r.progress.Rows.Load(), r.progress.Dirty.Load()
	summary.RejectsFile, summary.FirstDirty, summary.Seconds = dirty.name, dirty.first, time.Since(start).Seconds()
	return summary, errors.Join(err, dirty.close())
}

const dirtyRemedy = `correct the input or the job, or leave such rows out with ` +
	`"setting": {"errorLimit": {"record": COUNT}}`

func (j *Job) checkDirtyCount(count int64, first Reject) error {
	if limit := j.settings.maxDirty; limit != unlimited && count > limit {
		return fmt.Errorf("errorLimit allows %d dirty rows, and there are at least %d; the first is %v\n%s",
			limit, count, first, dirtyRemedy)
	}
	return nil
}

// copy takes the reader's rows to the writer, and publishes them if the error limit holds.
func (r *run) copy(ctx context.Context, dirty *rejects, summary *Summary, measured bool) error {
	start := time.Now()
	from, to, err := r.connect(ctx)
	if err != nil || to == nil {
		return interruption(ctx, err)
	}
	summary.Destination = to.String()
	stored, err := r.findStoredRows(ctx, to)
	if err != nil {
		return errors.Join(interruption(ctx, err), to.abort())
	}
	if measured {
		defer r.measure(ctx, from)()
	}

	var read, count, bytes int64
	var first Reject
	err = r.pipeline(to, func(ctx context.Context, c *chunk) error {
		if count == 0 && len(c.rejects) > 0 {
			first = c.rejects[0]
		}
		records := int64(c.batch.Len + len(c.rejects))
		read, count, bytes = read+records, count+int64(len(c.rejects)), bytes+c.bytes
		summary.BlankRows += int64(c.blank)
		r.progress.Rows.Add(records)
		r.progress.Dirty.Add(int64(len(c.rejects)))
		r.progress.Bytes.Add(c.bytes)
		if err := dirty.add(c.rejects); err != nil {
			return err
		}
		if err := r.checkDirtyCount(count, first); err != nil {
			return err
		}
		err := r.settings.pace(ctx, start, bytes, read)
		if err == nil && stored != nil {
			c.batch, err = stored.without(ctx, c.batch)
		}
		if err != nil || c.batch.Len == 0 {
			return err
		}
		c.rejects, c.place = nil, nil
		return to.write(c)
	}).run(ctx, from.splits)

	if share := r.settings.maxDirtyShare; err == nil && share != unlimited && float64(count)/float64(read) > share {
		err = fmt.Errorf("errorLimit allows %.4g%% of dirty rows, and %d of %d are; the first is %v", 100*share, count, read, first)
	}
	if err == nil {
		err = checkListedKeys(ctx, from)
	}
	if err == nil && read == count {
		err = r.checkNoRows(ctx, from, to, count)
	}
	// A sync's later tables add to the file.
	keep := dirty.close
	if r.syncing != nil {
		keep = dirty.flush
	}
	if err = errors.Join(err, keep()); err == nil {
		summary.Output, err = to.commit()
	}
	summary.DirtyRows = count
	if err == nil || len(summary.Written) > 0 {
		summary.RowsWritten = read - count
	}
	if err == nil && stored != nil && stored.dropped > 0 {
		summary.RowsWritten -= stored.dropped
		note := fmt.Sprintf("the table has %d of the window's rows already, which are not added again", stored.dropped)
		r.notes = append(r.notes, note)
	}
	if table, ok := to.(lakeSink); ok && err == nil && table.lakeTable().kept != nil {
		summary.RowsWritten -= table.lakeTable().kept.count
	}
	if err != nil {
		err = errors.Join(interruption(ctx, err), to.abort())
	}
	return err
}

var errInterrupted = errors.New("the job was interrupted")

// interruption replaces whichever error an interrupt happened to cause first.
func interruption(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return errInterrupted
	}
	return err
}

func (r *run) pipeline(to sink, consume func(context.Context, *chunk) error) pipeline {
	s := r.settings
	return pipeline{threads: s.threads(), cores: s.cores(), ordered: s.threads() == 1 || to.ordered() && !r.unordered, prepare: to.prepare, consume: consume}
}

// measure finds the size of the input beside the run, which does not wait for it.
func (r *run) measure(ctx context.Context, from source) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	group.Go(func() {
		var total int64
		// The run's own listing reports any error.
		if from.survey(ctx, func(_ string, size int64) { total += size }) == nil {
			r.progress.Total.Store(total)
		}
	})
	return func() { cancel(); group.Wait() }
}
