package batch

import (
	"context"
	"errors"
	"io"
	"time"

	"lakefeed/batch/dbsync"
	"lakefeed/batch/flow"
)

// Streams are where a run sends printed rows, dirty rows and progress.
type Streams struct {
	// Stdout takes the rows of a stream writer.
	Stdout io.Writer
	// Rejects creates the file for dirty rows. It is called at the first dirty row.
	Rejects func() (file io.WriteCloser, name string, err error)
	// Progress, if set, is kept up to date. Finding its Total costs a second listing of the input.
	Progress *flow.Progress
}

// Summary describes a run, also one that failed.
type Summary struct {
	Objects     int64 `json:"objectsRead"`
	BytesRead   int64 `json:"bytesRead"`
	RowsRead    int64 `json:"rowsRead"`
	RowsWritten int64 `json:"rowsWritten"`
	DirtyRows   int64 `json:"dirtyRows"`
	// BlankRows were skipped for holding nothing but delimiters.
	BlankRows   int64         `json:"blankRows"`
	RejectsFile string        `json:"rejectsFile,omitempty"`
	FirstDirty  []flow.Reject `json:"firstDirtyRows,omitempty"`
	Destination string        `json:"destination,omitempty"`
	flow.Output
	// Tables are those of a whole-database sync.
	Tables  []dbsync.TableSummary `json:"tables,omitempty"`
	Seconds float64               `json:"seconds"`
	Notes   []string              `json:"notes,omitempty"`
}

// Run does the job. On failure the old data is whole and nothing new is left,
// unless the error says otherwise. In a whole-database sync that holds for each table.
func (j *Job) Run(ctx context.Context, streams Streams) (Summary, error) {
	start := time.Now()
	r := j.setup.NewRun()
	defer r.Close()
	r.Stdout = streams.Stdout
	if streams.Progress != nil {
		r.Progress = streams.Progress
		r.MeasureInput = true
	}
	rejects := &flow.RejectLog{Create: streams.Rejects}

	var result flow.Result
	var tables []dbsync.TableSummary
	var err error
	if j.sync != nil {
		result, tables, err = j.sync.Copy(ctx, r, rejects)
	} else {
		result, err = j.steps.Copy(ctx, r, rejects)
	}
	summary := Summary{
		Objects:     r.Objects.Load(),
		BytesRead:   r.ObjectBytes.Load(),
		RowsRead:    r.Progress.Rows.Load(),
		RowsWritten: result.RowsWritten,
		DirtyRows:   r.Progress.Dirty.Load(),
		BlankRows:   result.BlankRows,
		RejectsFile: rejects.Name,
		FirstDirty:  rejects.First,
		Destination: result.Destination,
		Output:      result.Output,
		Tables:      tables,
		Seconds:     time.Since(start).Seconds(),
		Notes:       r.Notes,
	}
	return summary, errors.Join(err, rejects.Close())
}
