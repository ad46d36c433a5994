// Package stream is DataX's pair of steps for trying jobs out: a reader that generates rows, and a writer that prints
// them. It has nothing to do with Kafka streams. Start at NewReader and WriterConstructor.
package stream

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/formats/rows"
)

// chunkBytes is about how large a generated chunk is.
const chunkBytes = 1 << 20

// reader generates rows.
type reader struct {
	schema  *rows.Schema
	columns []generator
	// count is the number of rows for this shard, and rowBytes an estimate of each one's size.
	count    int64
	rowBytes int64
}

// NewReader implements flow.NewReader.
func NewReader(setup *flow.Setup, step script.Step) flow.Reader {
	p := step.Parameter
	perChannel := p.Get("sliceRecordCount").Required("the number of rows for each channel").Int(0, 0, 1<<40)
	// Without a setting there is one channel, so that the count does not depend on the machine.
	channels := int64(max(1, setup.Settings.Concurrent))
	r := &reader{count: setup.Shard.Share(perChannel * channels)}

	var fields []rows.Field
	for i, item := range p.Get("column").Required(`the columns, as in [{"type": "long", "value": 1}]`).Items() {
		field := rows.Field{
			Name: cmp.Or(item.Get("name").Text(), fmt.Sprintf("col%d", i)),
			Type: columnlist.ReaderType(item.Get("type")),
		}
		column := readGenerator(item, field.Type, setup.Zone)
		fields = append(fields, field)
		r.columns = append(r.columns, column)
		r.rowBytes += 8 + column.textBytes
	}
	r.schema = flow.NewSchema(fields)
	return r
}

func (r *reader) Open(_ context.Context, run *flow.Run) (flow.Source, error) {
	return &source{reader: r, progress: run.Progress}, nil
}

type source struct {
	*reader
	progress *flow.Progress
}

func (s *source) String() string { return fmt.Sprintf("%d generated rows", s.count) }

func (s *source) Schema() *rows.Schema { return s.schema }

// ConstantColumns implements flow.ConstantSource.
func (s *source) ConstantColumns() []bool {
	constants := make([]bool, len(s.columns))
	for i, column := range s.columns {
		constants[i] = column.constant != nil
	}
	return constants
}

func (s *source) Survey(_ context.Context, visit func(string, int64)) error {
	visit("", s.count)
	return nil
}

func (s *source) Splits(context.Context) iter.Seq2[flow.Split, error] {
	return func(yield func(flow.Split, error) bool) {
		yield(flow.Split{Memory: func(int) int64 { return 0 }, Read: s.read}, nil)
	}
}

func (s *source) read(_ context.Context, emit flow.Emit) error {
	chunkRows := max(1, chunkBytes/s.rowBytes)
	for before := int64(0); before < s.count; before += chunkRows {
		count := min(chunkRows, s.count-before)
		if err := emit(func() (*flow.Chunk, error) { return s.generate(before, count), nil }); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) generate(before, count int64) *flow.Chunk {
	batch := rows.Batch{Schema: s.schema, Len: int(count)}
	for i, field := range s.schema.Fields {
		batch.Columns = append(batch.Columns, s.columns[i].generate(field, batch.Len))
	}
	s.progress.Done.Add(count)
	return &flow.Chunk{Batch: batch, Object: "stream", Locate: flow.NumberRows(before), Bytes: batch.Size()}
}
