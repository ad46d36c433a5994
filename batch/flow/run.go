package flow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// CleanupTimeout bounds the work that must be finished even after an interrupt.
const CleanupTimeout = time.Minute

// Setup is what a job's steps share. It is filled while the script is loaded, and only read after that.
type Setup struct {
	// Zone is the time zone of values.
	Zone *time.Location
	// Scheduled is the job's scheduled time, in the scheduling zone. Conditions on time are read in that zone too,
	// because scheduling parameters fill them.
	Scheduled time.Time
	Shard     Shard
	Settings  Settings

	Datasources map[string]configs.Datasource
	OpenStore   func(context.Context, configs.Datasource) (store.Store, error)
	// OpenWarehouse returns, for each table format, the tables at a store's root.
	OpenWarehouse map[string]func(store.Store, configs.Lake) lake.Warehouse

	// FromDatabase is set by a reader whose types and key are exact, so that a writer should keep them.
	FromDatabase bool
	// IsDatabaseSync says that the job is a whole-database sync, which copies each table in a run of its own.
	IsDatabaseSync bool
	// AllowEmpty lets an input without rows replace the destination.
	AllowEmpty bool

	// ScriptNotes are warnings from loading the script, such as parameters that have no effect.
	ScriptNotes Notes
}

// Notes are remarks for the user that do not fail a job.
type Notes []string

// Addf appends a note.
func (n *Notes) Addf(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

// Progress may be read while the job runs.
type Progress struct {
	// Done and Total measure the input, in bytes or else in rows. Total is 0 until it is known.
	Done, Total atomic.Int64
	// Rows and Bytes count what was read, after decompression. Dirty counts the rejects among those rows.
	Rows, Dirty, Bytes atomic.Int64
}

// Run is the state of one execution of a job, or of one table of a sync.
type Run struct {
	*Setup
	// Stdout takes the rows of a writer that prints.
	Stdout   io.Writer
	Progress *Progress
	// MeasureInput asks for Progress.Total, which costs a second listing of the input.
	MeasureInput bool
	// Previewing is set for a dry run or a check, which commits nothing.
	Previewing bool
	// SaveAttempt is set only in a sync. If a rerun could double a sink's rows, the sink calls SaveAttempt before any
	// row becomes visible. It may save the zero Attempt once it knows that no row did.
	SaveAttempt func(Attempt) error

	// Input is set once the reader and the transformers are open.
	Input Source
	// Unordered is set by a source whose splits have no order to keep, whatever the sink asks for.
	Unordered bool
	// Objects and ObjectBytes count the input that the run has started to read.
	Objects, ObjectBytes atomic.Int64
	// Notes has no lock, so splits, pieces and Sink.Prepare, which run concurrently, must not add to it.
	Notes Notes

	cleanups []func()
}

// NewRun returns a run whose Stdout discards its input. The caller must Close the run.
func (s *Setup) NewRun() *Run {
	return &Run{Setup: s, Stdout: io.Discard, Progress: &Progress{}}
}

// OnClose registers a function for Close to call.
func (r *Run) OnClose(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

// Close frees what the run's steps hold, the newest first.
func (r *Run) Close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// Window returns the incremental window that the run reads, or nil.
func (r *Run) Window() *Window {
	if source, ok := Untransformed(r.Input).(WindowedSource); ok {
		return source.Window()
	}
	return nil
}

// CheckRead runs the input's own check of what was read, if it has one.
func (r *Run) CheckRead(ctx context.Context) error {
	if source, ok := Untransformed(r.Input).(CheckedSource); ok {
		return source.CheckRead(ctx)
	}
	return nil
}

var errInterrupted = errors.New("the job was interrupted")

// OrInterrupted returns err, or errInterrupted if the end of ctx caused err. The user then sees one plain message,
// whichever call happened to fail first.
func OrInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return errInterrupted
	}
	return err
}
