package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"lakefeed/batch/objects"
	"lakefeed/connectors/store"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
)

const (
	// smallObjectBytes are fetched in one request and read by one goroutine.
	smallObjectBytes = 4 << 20
	// partMemory is a guess at the pages or streams of a row group or stripe being read.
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
	mapping   *mapping
	// widened are the job's columns whose type is wider than some file's.
	widened []int
}

func (d *columnarDecoder) plan(content io.ReaderAt, object store.Object) (*scan, error) {
	file, err := d.openRows(content, object.Size)
	if err != nil {
		return nil, err
	}
	s := &scan{columnarFile: file, object: object, positions: []int{}, stored: &rows.Schema{}}
	s.mapping = &mapping{to: d.fields}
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
		source := columnSource{index: -1}
		if column.Constant != nil {
			source.constant, err = constant(*column.Constant, column.Type, d.castOptions(column.Column, stringType))
			if err != nil {
				return nil, err
			}
		} else if at := positions[i]; at >= 0 {
			source.index = s.include(at)
			source.options = d.castOptions(column.Column, s.stored.Fields[source.index].Type)
			// A struct that the job declares chooses its members, as the list chooses columns.
			source.options.DropMembers = !column.keepsStoredType()
			if column.widened && column.keepsStoredType() {
				s.widened = append(s.widened, i)
			}
		}
		s.mapping.sources = append(s.mapping.sources, source)
	}
	return s, s.mapping.check(s.stored)
}

// covers reports whether the schema has room for a file. It has for all that were there when it was settled.
func (d *columnarDecoder) covers(fields []rows.Field, positions []int) bool {
	if len(d.fields.Fields) == 0 || d.all && len(unpaired(fields, positions)) > 0 {
		return false
	}
	for i, column := range d.columns {
		if positions[i] < 0 || !column.keepsStoredType() {
			continue
		}
		if common, ok := commonType(column.stored, fields[positions[i]].Type); !ok || !common.Equal(column.stored) {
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

// include has a column of the file read, and returns its place in the batches.
func (s *scan) include(position int) int {
	if at := slices.Index(s.positions, position); at >= 0 {
		return at
	}
	s.positions = append(s.positions, position)
	s.stored.Fields = append(s.stored.Fields, s.reader.Schema().Fields[position])
	return len(s.positions) - 1
}

// convert gives a chunk the job's schema.
func (s *scan) convert(c *chunk) error {
	for _, i := range s.widened {
		at, to := s.mapping.sources[i].index, s.mapping.to.Fields[i]
		if err := checkExact(c.batch.Columns[at], s.stored.Fields[at].Type, to.Type); err != nil {
			return fmt.Errorf("column %q: %w", to.Name, err)
		}
	}
	return s.mapping.apply(c)
}

func (d *columnarDecoder) splits(ctx context.Context, object store.Object) iter.Seq2[split, error] {
	from := d.source
	return func(yield func(split, error) bool) {
		if object.Size == 0 {
			return
		}
		memory := func(depth int) int64 {
			return max(blockMemory, min(usualExpansion*object.Size, partMemory+int64(depth)*blockMemory))
		}
		if object.Size <= smallObjectBytes {
			yield(split{memory, func(ctx context.Context, emit func(piece) error) error {
				content := objects.Open(ctx, from.store, object, new(atomic.Int64))
				defer content.Close()
				s, err := d.plan(content, object)
				if err != nil {
					return from.blame(object, err)
				}
				return d.read(s, 0, s.parts, emit)
			}}, nil)
			return
		}
		s, err := d.plan(store.ReaderAt(ctx, from.store, object.Key), object)
		if err != nil {
			yield(split{}, from.blame(object, err))
			return
		}
		var finished atomic.Int64
		for part := range s.parts {
			if !yield(split{memory, func(ctx context.Context, emit func(piece) error) error {
				if err := d.read(s, part, part+1, emit); err != nil || finished.Add(1) < int64(s.parts) {
					return err
				}
				return from.blame(object, objects.Unchanged(ctx, from.store, object))
			}}, nil) {
				return
			}
		}
	}
}

// read emits the batches of some row groups or stripes.
func (d *columnarDecoder) read(s *scan, first, end int, emit func(piece) error) error {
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
				return from.blame(s.object, err)
			}
			batch.Schema = s.stored
			next := &chunk{batch: batch, object: from.store.URL(s.object.Key), place: numbered(before), bytes: batch.Size()}
			before += int64(batch.Len)
			from.run.progress.Done.Add(int64(float64(s.object.Size) * float64(batch.Len) / float64(max(1, s.rows))))
			if err := emit(func() (*chunk, error) { return next, from.blame(s.object, s.convert(next)) }); err != nil {
				return err
			}
		}
	}
	return nil
}
