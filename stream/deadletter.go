package stream

import (
	"bytes"
	"context"
	"iter"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const deadLetterDatabase = "dead_letters"

// DeadLetter is a record that could not be applied. Key and Value are its exact bytes,
// but for the values that the configuration drops.
type DeadLetter struct {
	Topic      string
	Partition  int32
	Offset     int64
	Key, Value []byte
	Reason     string
	Timestamp  time.Time
}

// The timestamp tells a record from one at the same offset of a recreated topic.
var deadLetterSchema = &rows.Schema{Key: []int{1, 2, 3, 7}, LastID: 7, Fields: []rows.Field{
	{ID: 1, Name: "topic", Type: rows.Type{Kind: rows.String}, Required: true},
	{ID: 2, Name: "partition", Type: rows.Type{Kind: rows.Int}, Required: true},
	{ID: 3, Name: "offset", Type: rows.Type{Kind: rows.Long}, Required: true},
	{ID: 4, Name: "key", Type: rows.Type{Kind: rows.Binary}},
	{ID: 5, Name: "value", Type: rows.Type{Kind: rows.Binary}},
	{ID: 6, Name: "reason", Type: rows.Type{Kind: rows.String}, Required: true},
	{ID: 7, Name: "timestamp", Type: rows.Type{Kind: rows.TimestampTZ}, Required: true},
}}

func newDeadLetter(p checkpoint.Partition, record events.Record, reason string) DeadLetter {
	return DeadLetter{
		Topic: p.Topic, Partition: p.ID, Offset: record.Offset, Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value),
		Reason: reason, Timestamp: time.UnixMilli(record.Timestamp).UTC(),
	}
}

func (l *DeadLetter) source() checkpoint.Partition {
	return checkpoint.Partition{Topic: l.Topic, ID: l.Partition}
}

func (l *DeadLetter) record() events.Record {
	return events.Record{Offset: l.Offset, Timestamp: l.Timestamp.UnixMilli(), Key: l.Key, Value: l.Value}
}

func (l *DeadLetter) size() int64 { return int64(160 + len(l.Key) + len(l.Value) + len(l.Reason)) }

func deadLetterBatch(letters []DeadLetter) rows.Batch {
	builders := make([]array.Builder, len(deadLetterSchema.Fields))
	for i, field := range deadLetterSchema.Fields {
		builders[i] = array.NewBuilder(memory.DefaultAllocator, field.Type.Arrow())
	}
	for _, l := range letters {
		builders[0].(*array.StringBuilder).Append(l.Topic)
		builders[1].(*array.Int32Builder).Append(l.Partition)
		builders[2].(*array.Int64Builder).Append(l.Offset)
		builders[3].(*array.BinaryBuilder).AppendValues([][]byte{l.Key}, []bool{l.Key != nil})
		builders[4].(*array.BinaryBuilder).AppendValues([][]byte{l.Value}, []bool{l.Value != nil})
		builders[5].(*array.StringBuilder).Append(strings.ToValidUTF8(l.Reason, "\uFFFD"))
		builders[6].(*array.TimestampBuilder).Append(arrow.Timestamp(l.Timestamp.UnixMicro()))
	}
	batch := rows.Batch{Schema: deadLetterSchema, Len: len(letters)}
	for _, builder := range builders {
		batch.Columns = append(batch.Columns, builder.NewArray())
	}
	return batch
}

// DeadLetters yields a pipeline's dead letters, of one topic or, for "", of all.
func DeadLetters(ctx context.Context, from lake.Warehouse, pipeline, topic string) iter.Seq2[DeadLetter, error] {
	return func(yield func(DeadLetter, error) bool) {
		table := from.Table(deadLetterName(pipeline))
		if schema, err := loadDeadLetters(ctx, table); schema == nil {
			if err != nil {
				yield(DeadLetter{}, err)
			}
			return
		}
		for batch, err := range table.Scan(ctx, deadLetterSchema) {
			if err != nil {
				yield(DeadLetter{}, err)
				return
			}
			number := func(column, row int) int64 { return lake.Integers(batch.Columns[column])(row) }
			text := func(column, row int) string { return batch.Columns[column].(*array.String).Value(row) }
			raw := func(column, row int) []byte {
				if batch.Columns[column].IsNull(row) {
					return nil
				}
				return append([]byte{}, batch.Columns[column].(*array.Binary).Value(row)...)
			}
			for row := range batch.Len {
				if (topic == "" || topic == text(0, row)) && !yield(DeadLetter{
					Topic: text(0, row), Partition: int32(number(1, row)), Offset: number(2, row), Key: raw(3, row), Value: raw(4, row),
					Reason: text(5, row), Timestamp: time.UnixMicro(number(6, row)).UTC(),
				}, nil) {
					return
				}
			}
		}
	}
}
