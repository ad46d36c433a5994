package orc

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// A batch ends at whichever of its limits comes first. A single row may pass
// batchBytes, but not maxRowBytes.
const (
	batchRows   = 8192
	batchBytes  = 4 << 20
	maxRowBytes = 128 << 20
)

// Reader reads one file. It never changes, so goroutines may share it.
type Reader struct {
	file     io.ReaderAt
	tail     *tail
	columns  []Column
	policies nanos.Policies
	schema   *rows.Schema
	// assumedZone stands in for the writer's, where a stripe does not name it. Nil is UTC.
	assumedZone *time.Location
}

// Open reads the footer of a file of the given size.
//
// A timestamp arrives as the clock time that its writer saw, whatever the
// writer's time zone. One with digits below a microsecond fails the read with
// nanos.ErrTooFine, unless WithNanos says otherwise.
func Open(file io.ReaderAt, size int64) (*Reader, error) {
	t, err := readTail(file, size)
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file, tail: t, columns: t.root.Members}
	if t.root.Kind != Struct {
		r.columns = []Column{{Name: "_col0", Type: t.root}}
	}
	return r.WithNanos(nanos.Policies{}), nil
}

// WithNanos returns a reader of the same file that treats timestamps as the
// policies say. Under nanos.AsText its schema has strings in their place.
func (r *Reader) WithNanos(policies nanos.Policies) *Reader {
	other := *r
	other.policies, other.schema = policies, schemaOf(r.columns, policies)
	return &other
}

// WithZone returns a reader that takes this for the writer's time zone where a stripe
// does not name it, as those of early Hive do not. That matters only during summer time.
func (r *Reader) WithZone(zone *time.Location) *Reader {
	other := *r
	other.assumedZone = zone
	return &other
}

// Schema describes all the columns. A file whose root type is not a struct has
// one, named _col0.
func (r *Reader) Schema() *rows.Schema { return r.schema }

// Columns returns the columns with their ORC types.
func (r *Reader) Columns() []Column { return r.columns }

// Transactional reports whether the file holds the inserts and deletes of a
// transactional Hive table, which are not its rows.
func (r *Reader) Transactional() bool {
	names := []string{"operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"}
	hasName := func(c Column, name string) bool { return strings.EqualFold(c.Name, name) }
	return slices.EqualFunc(r.columns, names, hasName)
}

// Stripes counts the parts that can be read independently.
func (r *Reader) Stripes() int { return len(r.tail.stripes) }

// Rows counts the rows of all stripes.
func (r *Reader) Rows() int64 { return r.tail.rows }

// Read yields a stripe's rows in batches of at most 8,192 rows and about 4 MiB.
// positions lists distinct top-level columns in the order wanted, or is nil for
// all; only their bytes are fetched. An error ends the sequence.
func (r *Reader) Read(stripe int, positions []int) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		if err := r.read(stripe, positions, yield); err != nil {
			yield(rows.Batch{}, fmt.Errorf("ORC stripe %d: %w", stripe, err))
		}
	}
}

func (r *Reader) read(index int, positions []int, yield func(rows.Batch, error) bool) error {
	if index < 0 || index >= r.Stripes() {
		return fmt.Errorf("the file has %d stripes", r.Stripes())
	}
	schema, positions, err := r.project(positions)
	if err != nil {
		return err
	}
	builders := columns.New(schema.Fields)
	d, err := r.decoder(r.tail.stripes[index], positions, builders)
	if err != nil {
		return err
	}
	for done := int64(0); done < d.rows; {
		batch := rows.Batch{Schema: schema, Columns: make([]arrow.Array, len(builders))}
		for size := int64(0); done < d.rows && batch.Len < batchRows && size < batchBytes; size += d.rowBytes {
			if failed := d.row(); failed >= 0 {
				return fmt.Errorf("row %d, column %q: %w", done+1, schema.Fields[failed].Name, d.err)
			}
			batch.Len, done = batch.Len+1, done+1
		}
		for i := range builders {
			batch.Columns[i] = builders[i].Array(schema.Fields[i].Type)
			builders[i].Truncate(0)
		}
		if !yield(batch, nil) {
			break
		}
	}
	return nil
}

func (r *Reader) project(positions []int) (*rows.Schema, []int, error) {
	if positions == nil {
		for i := range r.columns {
			positions = append(positions, i)
		}
		return r.schema, positions, nil
	}
	schema := &rows.Schema{LastID: r.schema.LastID}
	for i, at := range positions {
		if at < 0 || at >= len(r.columns) {
			return nil, nil, fmt.Errorf("there is no column %d: the file has %d, counted from 0", at, len(r.columns))
		}
		if slices.Contains(positions[:i], at) {
			return nil, nil, fmt.Errorf("column %d is asked for twice", at)
		}
		schema.Fields = append(schema.Fields, r.schema.Fields[at])
	}
	return schema, positions, nil
}

func (r *Reader) decoder(info stripeInfo, positions []int, builders []columns.Column) (*decoder, error) {
	// Column i has the numbers from starts[i] up to starts[i+1].
	starts := []int{0}
	if r.tail.root.Kind == Struct {
		starts[0] = 1
	}
	for i, c := range r.columns {
		starts = append(starts, starts[i]+c.Type.count())
	}
	wanted := make([]bool, starts[len(r.columns)])
	wanted[0] = true
	for _, at := range positions {
		for id := starts[at]; id < starts[at+1]; id++ {
			wanted[id] = true
		}
	}
	s, err := openStripe(r.file, r.tail, info, wanted)
	if err != nil {
		return nil, err
	}
	d := &decoder{stripe: s, assumedZone: r.assumedZone}
	if r.tail.root.Kind == Struct {
		d.rootPresent = s.present(0)
	}
	for i, at := range positions {
		d.policy = r.policies.Of(at)
		d.columns = append(d.columns, d.column(r.columns[at].Type, starts[at], &builders[i]))
		if d.err != nil {
			return nil, fmt.Errorf("column %q: %w", r.columns[at].Name, d.err)
		}
	}
	return d, nil
}
