package orc

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// A batch ends at whichever of its limits comes first. A single row may exceed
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
	other.policies = policies
	other.schema = schemaOf(r.columns, policies)
	return &other
}

// WithZone returns a reader that assumes zone as the writer's time zone where a stripe names none, as in the files of
// early Hive. The zone matters only during daylight saving time.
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

// StripeRows counts the rows of one stripe.
func (r *Reader) StripeRows(stripe int) int64 { return r.tail.stripes[stripe].rows }

// HoldsNanos reports whether a top-level column, or a member of it, has a type with digits below a microsecond.
func (r *Reader) HoldsNanos(position int) bool { return r.columns[position].Type.holdsNanos() }

// MicrosOnly reports whether the file's writer is one that leaves the digits below a microsecond at zero.
func (r *Reader) MicrosOnly() bool { return r.tail.microsOnly }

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
	d, err := r.newDecoder(r.tail.stripes[index], positions, schema)
	if err != nil {
		return err
	}
	for d.doneRows < d.rows {
		batch, err := d.nextBatch()
		if err != nil || !yield(batch, nil) {
			return err
		}
	}
	return nil
}

// project returns the schema and the positions of the wanted columns. Nil positions stand for all columns.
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

// firstIDs returns the column ID of each top-level column, and then the number of IDs.
func (r *Reader) firstIDs() []int {
	ids := []int{0}
	if r.tail.root.Kind == Struct {
		ids[0] = 1
	}
	for i, c := range r.columns {
		ids = append(ids, ids[i]+c.Type.columnCount())
	}
	return ids
}

func (r *Reader) newDecoder(info stripeInfo, positions []int, schema *rows.Schema) (*decoder, error) {
	firstIDs := r.firstIDs()
	wanted := make([]bool, firstIDs[len(r.columns)])
	wanted[0] = true
	for _, at := range positions {
		for id := firstIDs[at]; id < firstIDs[at+1]; id++ {
			wanted[id] = true
		}
	}
	s, err := openStripe(r.file, r.tail, info, wanted)
	if err != nil {
		return nil, err
	}
	d := &decoder{stripe: s, schema: schema, assumedZone: r.assumedZone}
	if r.tail.root.Kind == Struct {
		d.rootPresent = s.present(0)
	}
	builders := columns.New(schema.Fields)
	for i, at := range positions {
		d.policy = r.policies.Of(at)
		d.columns = append(d.columns, d.column(r.columns[at].Type, firstIDs[at], &builders[i]))
		if d.err != nil {
			return nil, fmt.Errorf("column %q: %w", r.columns[at].Name, d.err)
		}
	}
	return d, nil
}
