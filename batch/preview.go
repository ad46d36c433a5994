package batch

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"lakefeed/formats/rows"
)

const (
	previewObjects = 20
	previewRows    = 10
	// previewRecords ends the search for clean rows in input that has none.
	previewRecords = 10_000
)

// Preview is what a job would read, and how its first rows would be written.
type Preview struct {
	Source string `json:"source"`
	// Objects names the first of Count objects, which have Bytes together.
	Objects     []string `json:"objects"`
	Count       int64    `json:"objectCount"`
	Bytes       int64    `json:"bytes"`
	Destination string   `json:"destination,omitempty"`
	// Replaced names the first of ReplacedCount objects that truncate would remove.
	Replaced      []string          `json:"objectsReplaced,omitempty"`
	ReplacedCount int64             `json:"replacedCount"`
	Columns       []PreviewColumn   `json:"columns"`
	Rows          []json.RawMessage `json:"rows"`
	Dirty         []Reject          `json:"firstDirtyRows,omitempty"`
	Notes         []string          `json:"notes,omitempty"`
	// Tables are those of a whole-database sync, which shows no rows.
	Tables []TableSummary `json:"tables,omitempty"`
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

// Check is Preview that also proves the right to write, with an object that it deletes.
func (j *Job) Check(ctx context.Context) (Preview, error) { return j.preview(ctx, true) }

var errEnough = errors.New("enough rows")

func (j *Job) preview(ctx context.Context, probe bool) (p Preview, err error) {
	r := j.newRun(io.Discard)
	defer r.end()
	if r.previewing = true; j.sync != nil {
		return j.sync.preview(ctx, r, probe)
	}
	from, to, err := r.connect(ctx)
	if err != nil {
		return p, err
	}
	if p.Source, p.Notes = from.String(), r.notes; to == nil {
		return p, nil
	}
	defer func() { err = errors.Join(err, to.abort()) }()
	p.Destination = to.String()
	if err := from.survey(ctx, func(name string, size int64) {
		if name == "" {
			return
		}
		if p.Count, p.Bytes = p.Count+1, p.Bytes+size; p.Count <= previewObjects {
			p.Objects = append(p.Objects, name)
		}
	}); err != nil {
		return p, err
	}

	if objects, ok := to.(*objectSink); ok {
		if err := objects.replaced(ctx, func(name string) {
			if p.ReplacedCount++; p.ReplacedCount <= previewObjects {
				p.Replaced = append(p.Replaced, name)
			}
		}); err != nil {
			return p, err
		}
	}

	records, dirty := 0, 0
	first := pipeline{threads: 1, cores: 1, ordered: true, prepare: to.prepare, consume: func(_ context.Context, c *chunk) error {
		p.add(c)
		dirty += len(c.rejects)
		if records += c.batch.Len + len(c.rejects); len(p.Rows) == previewRows || records >= previewRecords {
			return errEnough
		}
		return nil
	}}
	if err := first.run(ctx, from.splits); err != nil && !errors.Is(err, errEnough) {
		return p, err
	}
	// A later record may have the key, so only a run can fail for it.
	if err := checkListedKeys(ctx, from); err != nil {
		r.notes = append(r.notes, err.Error())
	}
	p.Notes = r.notes
	var failure error
	if dirty > 0 {
		failure = j.checkDirtyCount(int64(dirty), p.Dirty[0])
	}
	switch {
	case probe && failure != nil:
		return p, failure
	case probe:
		return p, to.probe(ctx)
	case failure != nil:
		p.Notes = append(p.Notes, "the job would fail: "+failure.Error())
	}
	return p, nil
}

func (p *Preview) add(c *chunk) {
	fields := c.batch.Schema.Fields
	for _, field := range fields[len(p.Columns):] {
		p.Columns = append(p.Columns, PreviewColumn{field.Name, field.Type.String()})
	}
	p.Dirty = append(p.Dirty, c.rejects[:min(len(c.rejects), shownRejects-len(p.Dirty))]...)
	for row := range min(c.batch.Len, previewRows-len(p.Rows)) {
		cells := make([]string, len(fields))
		for i, field := range fields {
			cells[i] = string(rows.AppendText(nil, field.Type, c.batch.Columns[i], row))
		}
		p.Rows, p.Cells = append(p.Rows, rows.AppendJSON(nil, &c.batch, row)), append(p.Cells, cells)
	}
}
