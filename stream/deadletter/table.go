package deadletter

// This file has the table's layout, and turns letters into rows and back.

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// Database holds the dead-letter tables of all pipelines.
const Database = "dead_letters"

// TableName returns the name of a pipeline's dead-letter table.
func TableName(pipeline string) lake.Name { return lake.Name{Database: Database, Table: pipeline} }

// The positions of the columns in schema.
const (
	topicColumn = iota
	partitionColumn
	offsetColumn
	keyColumn
	valueColumn
	reasonColumn
	timestampColumn
)

// The timestamp is in the key to tell a record from one at the same offset of a recreated topic.
var schema = &rows.Schema{Key: []int{1, 2, 3, 7}, LastID: 7, Fields: []rows.Field{
	topicColumn:     {ID: 1, Name: "topic", Type: rows.Type{Kind: rows.String}, Required: true},
	partitionColumn: {ID: 2, Name: "partition", Type: rows.Type{Kind: rows.Int}, Required: true},
	offsetColumn:    {ID: 3, Name: "offset", Type: rows.Type{Kind: rows.Long}, Required: true},
	keyColumn:       {ID: 4, Name: "key", Type: rows.Type{Kind: rows.Binary}},
	valueColumn:     {ID: 5, Name: "value", Type: rows.Type{Kind: rows.Binary}},
	reasonColumn:    {ID: 6, Name: "reason", Type: rows.Type{Kind: rows.String}, Required: true},
	timestampColumn: {ID: 7, Name: "timestamp", Type: rows.Type{Kind: rows.TimestampTZ}, Required: true},
}}

// load returns the stored schema, to which users may have added columns, or nil if the table does not exist.
func load(ctx context.Context, table lake.Table) (*rows.Schema, error) {
	state, err := table.Load(ctx)
	if err != nil || state.Schema == nil {
		return nil, err
	}
	for _, field := range schema.Fields {
		i := state.Schema.Index(field.ID)
		if i < 0 || !state.Schema.Fields[i].Type.Equal(field.Type) {
			return nil, fmt.Errorf("the table at %s has lost its column %s of type %s; move that table away",
				table.Describe().Location, field.Name, field.Type)
		}
	}
	keyed := *state.Schema
	keyed.Key = schema.Key
	return &keyed, nil
}

// Read yields a pipeline's dead letters of one topic or, for "", of all. It ends after an error.
func Read(ctx context.Context, from lake.Warehouse, pipeline, topic string) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		table := from.Table(TableName(pipeline))
		stored, err := load(ctx, table)
		if err != nil {
			yield(Letter{}, err)
			return
		}
		if stored == nil {
			return
		}
		for batch, err := range table.Scan(ctx, schema) {
			if err != nil {
				yield(Letter{}, err)
				return
			}
			for row := range batch.Len {
				letter := letterAt(batch.Columns, row)
				wanted := topic == "" || topic == letter.Topic
				if wanted && !yield(letter, nil) {
					return
				}
			}
		}
	}
}

func letterAt(columns []arrow.Array, row int) Letter {
	return Letter{
		Topic:     columns[topicColumn].(*array.String).Value(row),
		Partition: columns[partitionColumn].(*array.Int32).Value(row),
		Offset:    columns[offsetColumn].(*array.Int64).Value(row),
		Key:       bytesAt(columns[keyColumn], row),
		Value:     bytesAt(columns[valueColumn], row),
		Reason:    columns[reasonColumn].(*array.String).Value(row),
		Timestamp: time.UnixMicro(int64(columns[timestampColumn].(*array.Timestamp).Value(row))).UTC(),
	}
}

// bytesAt returns a copy that is nil only for null, since a null value is a tombstone and an empty one is not.
func bytesAt(column arrow.Array, row int) []byte {
	if column.IsNull(row) {
		return nil
	}
	return append([]byte{}, column.(*array.Binary).Value(row)...)
}

func toBatch(letters []Letter) rows.Batch {
	builders := make([]array.Builder, len(schema.Fields))
	for i, field := range schema.Fields {
		builders[i] = array.NewBuilder(memory.DefaultAllocator, field.Type.Arrow())
	}
	for _, l := range letters {
		builders[topicColumn].(*array.StringBuilder).Append(l.Topic)
		builders[partitionColumn].(*array.Int32Builder).Append(l.Partition)
		builders[offsetColumn].(*array.Int64Builder).Append(l.Offset)
		builders[keyColumn].(*array.BinaryBuilder).AppendValues([][]byte{l.Key}, []bool{l.Key != nil})
		builders[valueColumn].(*array.BinaryBuilder).AppendValues([][]byte{l.Value}, []bool{l.Value != nil})
		builders[reasonColumn].(*array.StringBuilder).Append(strings.ToValidUTF8(l.Reason, "\uFFFD"))
		builders[timestampColumn].(*array.TimestampBuilder).Append(arrow.Timestamp(l.Timestamp.UnixMicro()))
	}
	batch := rows.Batch{Schema: schema, Len: len(letters)}
	for _, builder := range builders {
		batch.Columns = append(batch.Columns, builder.NewArray())
	}
	return batch
}
