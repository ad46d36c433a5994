package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"lakefeed/batch/flow"
	"lakefeed/batch/steps/files/objects"
	"lakefeed/connectors/store"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
)

const (
	// An object of up to smallObjectBytes is fetched in one request, and is one split.
	smallObjectBytes = 4 << 20
	// partMemory is a guess at what reading one row group or stripe holds.
	partMemory = 16 << 20
)

var errNewObject = errors.New("it has a column or a type that no object had when the job started: run the job again")

// scan is how one file's columns become the job's.
type scan struct {
	*columnarFile
	reader columnarReader
	object store.Object
	// positions are the file's columns to read, and stored is their schema.
	positions []int
	stored    *rows.Schema
	mapping   *flow.Mapping
	// widened are the job's columns whose type is wider than some file's.
	widened []int
	// finishedParts counts the row groups or stripes that readPart has read.
	finishedParts atomic.Int64
}

// plan opens a file, and works out its scan.
func (d *columnarDecoder) plan(content io.ReaderAt, object store.Object) (*scan, error) {
	file, err := d.openRows(content, object.Size)
	if err != nil {
		return nil, err
	}
	s := &scan{columnarFile: file, object: object, positions: []int{}, stored: &rows.Schema{}}
	s.mapping = &flow.Mapping{To: d.jobSchema}
	if file.rows == 0 {
		s.parts = 0
		return s, nil
	}
	positions, err := d.locate(file.fields)
	if err != nil {
		return nil, err
	}
	if !d.covers(file.fields, positions) {
		return nil, errNewObject
	}
	s.reader = file.withNanos(d.nanosPolicies(positions))
	for i, column := range d.columns {
		from := flow.ColumnSource{Index: -1}
		if column.Constant != nil {
			options := d.castOptions(column.Column, flow.StringType)
			from.Constant, err = flow.Constant(*column.Constant, column.Type, options)
			if err != nil {
				return nil, err
			}
		} else if at := positions[i]; at >= 0 {
			from.Index = s.include(at)
			from.Options = d.castOptions(column.Column, s.stored.Fields[from.Index].Type)
			// A struct type in the column list selects members, so the file's other members are dropped.
			from.Options.DropMembers = !column.keepsStoredType()
			if column.widened && column.keepsStoredType() {
				s.widened = append(s.widened, i)
			}
		}
		s.mapping.Sources = append(s.mapping.Sources, from)
	}
	return s, s.mapping.Check(s.stored)
}

// covers reports whether the schema can hold a file's columns. Only a file that appeared or changed after the schema
// was resolved can fail this.
func (d *columnarDecoder) covers(fields []rows.Field, positions []int) bool {
	if len(d.jobSchema.Fields) == 0 || (d.readsAll && len(unpaired(fields, positions)) > 0) {
		return false
	}
	for i, column := range d.columns {
		if positions[i] < 0 || !column.keepsStoredType() {
			continue
		}
		common, ok := commonType(column.stored, fields[positions[i]].Type)
		if !ok || !common.Equal(column.stored) {
			return false
		}
	}
	return true
}

func (d *columnarDecoder) nanosPolicies(positions []int) nanos.Policies {
	policies := nanos.Policies{ByPosition: map[int]nanos.Policy{}}
	for i, column := range d.columns {
		if column.policy != nanos.Refuse {
			policies.ByPosition[positions[i]] = column.policy
		}
	}
	return policies
}

// include adds a column of the file to those that are read, and returns its position in the batches.
func (s *scan) include(position int) int {
	if at := slices.Index(s.positions, position); at >= 0 {
		return at
	}
	s.positions = append(s.positions, position)
	s.stored.Fields = append(s.stored.Fields, s.reader.Schema().Fields[position])
	return len(s.positions) - 1
}

// convert gives a chunk the job's schema.
func (s *scan) convert(c *flow.Chunk) error {
	for _, i := range s.widened {
		at := s.mapping.Sources[i].Index
		to := s.mapping.To.Fields[i]
		if err := checkExact(c.Batch.Columns[at], s.stored.Fields[at].Type, to.Type); err != nil {
			return fmt.Errorf("column %q: %w", to.Name, err)
		}
	}
	return s.mapping.Apply(c)
}

// splits yields one split for a small object, and otherwise one for each row group or stripe.
func (d *columnarDecoder) splits(ctx context.Context, object store.Object) iter.Seq2[flow.Split, error] {
	from := d.source
	memory := func(depth int) int64 {
		return max(blockMemory, min(expansionFactor*object.Size, partMemory+int64(depth)*blockMemory))
	}
	return func(yield func(flow.Split, error) bool) {
		if object.Size == 0 {
			return
		}
		if object.Size <= smallObjectBytes {
			read := func(ctx context.Context, emit flow.Emit) error { return d.readWhole(ctx, object, emit) }
			yield(flow.Split{Memory: memory, Read: read}, nil)
			return
		}
		s, err := d.plan(store.ReaderAt(ctx, from.store, object.Key), object)
		if err != nil {
			yield(flow.Split{}, from.wrap(object, err))
			return
		}
		for part := range s.parts {
			read := func(ctx context.Context, emit flow.Emit) error { return d.readPart(ctx, s, part, emit) }
			if !yield(flow.Split{Memory: memory, Read: read}, nil) {
				return
			}
		}
	}
}

func (d *columnarDecoder) readWhole(ctx context.Context, object store.Object, emit flow.Emit) error {
	content := d.source.openUncounted(ctx, object) // d.read reports the progress, by rows
	defer content.Close()
	s, err := d.plan(content, object)
	if err != nil {
		return d.source.wrap(object, err)
	}
	return d.read(s, 0, s.parts, emit)
}

// readPart reads one row group or stripe. The last to finish checks that the object was not replaced meanwhile.
func (d *columnarDecoder) readPart(ctx context.Context, s *scan, part int, emit flow.Emit) error {
	if err := d.read(s, part, part+1, emit); err != nil {
		return err
	}
	finished := s.finishedParts.Add(1)
	if finished < int64(s.parts) {
		return nil
	}
	return d.source.wrap(s.object, objects.CheckUnchanged(ctx, d.source.store, s.object))
}

// read emits the batches of the row groups or stripes from first up to end.
func (d *columnarDecoder) read(s *scan, first, end int, emit flow.Emit) error {
	from := d.source
	var before int64
	for part := range first {
		before += s.partRows(part)
	}
	for part := first; part < end; part++ {
		for batch, err := range s.reader.Read(part, s.positions) {
			if errors.Is(err, nanos.ErrTooFine) {
				err = fmt.Errorf("%w; %s", err, nanosAdvice)
			}
			if err != nil {
				return from.wrap(s.object, err)
			}
			batch.Schema = s.stored
			c := &flow.Chunk{
				Batch:  batch,
				Object: from.store.URL(s.object.Key),
				Locate: flow.NumberRows(before),
				Bytes:  batch.Size(),
			}
			before += int64(batch.Len)
			// Progress is in the object's bytes, of which the batch counts for its share of the rows.
			doneBytes := float64(s.object.Size) * float64(batch.Len) / float64(max(1, s.rows))
			from.run.Progress.Done.Add(int64(doneBytes))
			if err := emit(func() (*flow.Chunk, error) { return c, from.wrap(s.object, s.convert(c)) }); err != nil {
				return err
			}
		}
	}
	return nil
}
