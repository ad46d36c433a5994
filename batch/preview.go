package batch

import (
	"context"
	"encoding/json"
	"errors"

	"lakefeed/batch/dbsync"
	"lakefeed/batch/flow"
	"lakefeed/formats/rows"
)

const (
	maxPreviewObjects = 20
	maxPreviewRows    = 10
	// maxPreviewRecords bounds the records that are read in search of clean rows.
	maxPreviewRecords = 10_000
)

// Preview is what a job would read, and how its first rows would be written.
type Preview struct {
	Source string `json:"source"`
	// Objects names the first few input objects. Count and Bytes cover all of them.
	Objects     []string `json:"objects"`
	Count       int64    `json:"objectCount"`
	Bytes       int64    `json:"bytes"`
	Destination string   `json:"destination,omitempty"`
	// Replaced names the first few objects that the job would remove. ReplacedCount covers all of them.
	Replaced      []string          `json:"objectsReplaced,omitempty"`
	ReplacedCount int64             `json:"replacedCount"`
	Columns       []PreviewColumn   `json:"columns"`
	Rows          []json.RawMessage `json:"rows"`
	Dirty         []flow.Reject     `json:"firstDirtyRows,omitempty"`
	Notes         []string          `json:"notes,omitempty"`
	// Tables are those of a whole-database sync, which shows no rows.
	Tables []dbsync.TableSummary `json:"tables,omitempty"`
	// Cells are the rows as text.
	Cells [][]string `json:"-"`
}

// PreviewColumn is a column of the output.
type PreviewColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Preview lists the input and converts its first rows. It writes nothing.
func (j *Job) Preview(ctx context.Context) (Preview, error) { return j.preview(ctx, false) }

// Check is Preview that also tests write access, with a probe that it deletes. Unlike Preview, it fails if the first
// rows exceed the error limit.
func (j *Job) Check(ctx context.Context) (Preview, error) { return j.preview(ctx, true) }

func (j *Job) preview(ctx context.Context, probe bool) (Preview, error) {
	r := j.setup.NewRun()
	defer r.Close()
	r.Previewing = true
	if j.sync != nil {
		plan, err := j.sync.Preview(ctx, r, probe)
		return Preview{Source: plan.Source, Destination: plan.Destination, Tables: plan.Tables, Notes: r.Notes}, err
	}
	from, to, err := j.steps.Open(ctx, r)
	if err != nil {
		return Preview{}, err
	}
	p := Preview{Source: from.String(), Notes: r.Notes}
	if to == nil {
		return p, nil
	}
	err = p.fill(ctx, r, to, probe)
	return p, errors.Join(err, to.Abort())
}

// fill completes the preview of a run whose steps are open.
func (p *Preview) fill(ctx context.Context, r *flow.Run, to flow.Sink, probe bool) error {
	p.Destination = to.String()
	if err := r.Input.Survey(ctx, p.addObject); err != nil {
		return err
	}
	if sink, ok := to.(flow.ReplacingSink); ok {
		if err := sink.Replaced(ctx, p.addReplaced); err != nil {
			return err
		}
	}
	dirty, err := p.readFirstRows(ctx, r.Input, to)
	if err != nil {
		return err
	}
	// A preview reads only the first records, so a failed CheckRead is only a note.
	if err := r.CheckRead(ctx); err != nil {
		r.Notes.Addf("%v", err)
	}
	p.Notes = r.Notes

	var overLimit error
	if dirty > 0 {
		overLimit = r.Settings.CheckDirtyCount(dirty, p.Dirty[0])
	}
	switch {
	case probe && overLimit != nil:
		return overLimit
	case probe:
		return to.Probe(ctx)
	case overLimit != nil:
		p.Notes = append(p.Notes, "the job would fail: "+overLimit.Error())
	}
	return nil
}

func (p *Preview) addObject(name string, size int64) {
	if name == "" {
		return // a part of the input that is not a file
	}
	p.Count++
	p.Bytes += size
	if p.Count <= maxPreviewObjects {
		p.Objects = append(p.Objects, name)
	}
}

func (p *Preview) addReplaced(name string) {
	p.ReplacedCount++
	if p.ReplacedCount <= maxPreviewObjects {
		p.Replaced = append(p.Replaced, name)
	}
}

// readFirstRows adds converted rows to the preview until it has enough, and returns the number of dirty rows.
func (p *Preview) readFirstRows(ctx context.Context, from flow.Source, to flow.Sink) (dirty int64, err error) {
	errEnough := errors.New("enough rows")
	records := 0
	consume := func(_ context.Context, c *flow.Chunk) error {
		p.addChunk(c)
		dirty += int64(len(c.Rejects))
		records += c.Batch.Len + len(c.Rejects)
		if len(p.Rows) == maxPreviewRows || records >= maxPreviewRecords {
			return errEnough
		}
		return nil
	}
	pipeline := flow.Pipeline{Threads: 1, Cores: 1, Ordered: true, Prepare: to.Prepare, Consume: consume}
	err = pipeline.Run(ctx, from)
	if errors.Is(err, errEnough) {
		return dirty, nil
	}
	return dirty, err
}

func (p *Preview) addChunk(c *flow.Chunk) {
	fields := c.Batch.Schema.Fields
	for _, field := range fields[len(p.Columns):] {
		p.Columns = append(p.Columns, PreviewColumn{field.Name, field.Type.String()})
	}
	p.Dirty = append(p.Dirty, c.Rejects[:min(len(c.Rejects), flow.MaxShownRejects-len(p.Dirty))]...)
	for row := range min(c.Batch.Len, maxPreviewRows-len(p.Rows)) {
		cells := make([]string, len(fields))
		for i, field := range fields {
			cells[i] = string(rows.AppendText(nil, field.Type, c.Batch.Columns[i], row))
		}
		p.Cells = append(p.Cells, cells)
		p.Rows = append(p.Rows, rows.AppendJSON(nil, &c.Batch, row))
	}
}
