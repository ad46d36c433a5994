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
	"lakefeed/formats/nanos"
	"lakefeed/formats/rows"
)

const (
	// smallObjectBytes are fetched in one request and read by one goroutine.
	smallObjectBytes = 4 << 20
	// partMemory is a guess at the pages or streams of a row group or stripe being read.
	partMemory = 16 << 20
)

// scan is how one file's columns become the job's.
type scan struct {
	*columnarFile
	object store.Object
	// positions are the file's columns to read, and stored is their schema.
	positions []int
	stored    *rows.Schema
	mapping   *mapping
}

func (c *columnarInput) plan(content io.ReaderAt, object store.Object) (*scan, error) {
	file, err := c.open(content, object.Size)
	if err != nil {
		return nil, err
	}
	if c.all && len(file.schema.Fields) != len(c.wanted) {
		return nil, fmt.Errorf("it has the columns %s, but the first object has %s: list the columns to read", fieldNames(file.schema.Fields), fieldNames(c.fields.Fields))
	}
	s := &scan{columnarFile: file, object: object, positions: []int{}, stored: &rows.Schema{}, mapping: &mapping{to: c.fields}}
	for i, column := range c.wanted {
		source := columnSource{index: -1}
		if column.Constant != nil {
			source.constant, err = constant(*column.Constant, c.fields.Fields[i].Type, c.castOptions(column, stringType))
		} else if at, missing := c.find(file.schema, column); missing != nil {
			err = missing
		} else {
			if !slices.Contains(s.positions, at) {
				s.positions, s.stored.Fields = append(s.positions, at), append(s.stored.Fields, file.schema.Fields[at])
			}
			source = columnSource{index: slices.Index(s.positions, at), options: c.castOptions(column, file.schema.Fields[at].Type)}
		}
		if err != nil {
			return nil, err
		}
		s.mapping.sources = append(s.mapping.sources, source)
	}
	return s, s.mapping.check(s.stored)
}

func (c *columnarInput) splits(ctx context.Context, object store.Object) iter.Seq2[split, error] {
	from := c.source
	return func(yield func(split, error) bool) {
		if !isData(object) {
			from.run.progress.Done.Add(object.Size)
			return
		}
		memory := func(depth int) int64 {
			return max(blockMemory, min(usualExpansion*object.Size, partMemory+int64(depth)*blockMemory))
		}
		if object.Size <= smallObjectBytes {
			yield(split{memory, func(ctx context.Context, emit func(piece) error) error {
				content := objects.Open(ctx, from.store, object, new(atomic.Int64))
				defer content.Close()
				s, err := c.plan(content, object)
				if err != nil {
					return from.blame(object, err)
				}
				return c.read(s, 0, s.parts, emit)
			}}, nil)
			return
		}
		s, err := c.plan(store.ReaderAt(ctx, from.store, object.Key), object)
		if err != nil {
			yield(split{}, from.blame(object, err))
			return
		}
		var finished atomic.Int64
		for part := range s.parts {
			if !yield(split{memory, func(ctx context.Context, emit func(piece) error) error {
				if err := c.read(s, part, part+1, emit); err != nil || finished.Add(1) < int64(s.parts) {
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
func (c *columnarInput) read(s *scan, first, end int, emit func(piece) error) error {
	from := c.source
	var before int64
	for part := range first {
		before += s.partRows(part)
	}
	for part := first; part < end; part++ {
		for batch, err := range s.read(part, s.positions) {
			if errors.Is(err, nanos.ErrTooFine) {
				err = fmt.Errorf(`%w; set the reader's "nanoseconds" to truncate or text`, err)
			}
			if err != nil {
				return from.blame(s.object, err)
			}
			batch.Schema = s.stored
			next := &chunk{batch: batch, object: from.store.URL(s.object.Key), place: numbered(before), bytes: batch.Size()}
			before += int64(batch.Len)
			from.run.progress.Done.Add(int64(float64(s.object.Size) * float64(batch.Len) / float64(max(1, s.rows))))
			if err := emit(func() (*chunk, error) { return next, from.blame(s.object, s.mapping.apply(next)) }); err != nil {
				return err
			}
		}
	}
	return nil
}
