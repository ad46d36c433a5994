package events

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// metadata names a column that the decoder fills itself.
type metadata uint8

const (
	metaTopic metadata = iota
	metaPartition
	metaOffset
	metaTimestamp
	metaOp
	metaDatabase
	metaSchema
	metaTable
	metaSourceTimestamp
	metaDeleted // mode softDelete adds it, so it has no option name
)

var metadataColumns = [...]struct {
	option, column string
	kind           rows.Kind
}{
	metaTopic:           {"topic", "_kafka_topic", rows.String},
	metaPartition:       {"partition", "_kafka_partition", rows.Int},
	metaOffset:          {"offset", "_kafka_offset", rows.Long},
	metaTimestamp:       {"timestamp", "_kafka_timestamp", rows.TimestampTZ},
	metaOp:              {"op", "_op", rows.String},
	metaDatabase:        {"database", "_source_database", rows.String},
	metaSchema:          {"schema", "_source_schema", rows.String},
	metaTable:           {"table", "_source_table", rows.String},
	metaSourceTimestamp: {"sourceTimestamp", "_source_timestamp", rows.TimestampTZ},
	metaDeleted:         {"", "_deleted", rows.Boolean},
}

func metadataNames() []string {
	var names []string
	for _, m := range metadataColumns[:metaDeleted] {
		names = append(names, m.option)
	}
	return names
}

func metadataNamed(option string) (metadata, bool) {
	for m := range metaDeleted {
		if metadataColumns[m].option == option {
			return m, true
		}
	}
	return 0, false
}

var opNames = [...]string{
	envelopes.Insert: "insert", envelopes.Update: "update", envelopes.Delete: "delete", envelopes.Truncate: "truncate",
}

// appendName appends null for an empty name.
func appendName(c *columns.Column, name []byte) {
	if len(name) == 0 {
		c.AppendNull()
	} else {
		c.AppendBytes(name)
	}
}

// appendMillis appends null for a time that is unset or out of range.
func appendMillis(c *columns.Column, millis int64) {
	if m, ok := scalars.MomentOf(millis, time.Millisecond); ok && millis > 0 {
		c.AppendInt(m.Micros)
	} else {
		c.AppendNull()
	}
}

func (d *Decoder) writeMetadata(s *slot, op envelopes.Op) {
	c, e := s.column, &d.event
	switch s.metadata {
	case metaTopic:
		c.AppendString(d.chunk.Topic)
	case metaPartition:
		c.AppendInt(int64(d.chunk.Partition))
	case metaOffset:
		c.AppendInt(d.record().Offset)
	case metaTimestamp:
		appendMillis(c, d.record().Timestamp)
	case metaOp:
		c.AppendString(opNames[op])
	case metaDatabase:
		appendName(c, e.Database)
	case metaSchema:
		appendName(c, e.Schema)
	case metaTable:
		appendName(c, e.Table)
	case metaSourceTimestamp:
		appendMillis(c, e.Time)
	case metaDeleted:
		if op == envelopes.Delete {
			c.AppendInt(1)
		} else {
			c.AppendInt(0)
		}
	}
}

// SoftDeleteColumn returns the ID of the column that marks deleted rows, or 0.
func SoftDeleteColumn(schema *rows.Schema) int {
	if f := fieldNamed(schema.Fields, metadataColumns[metaDeleted].column); f != nil {
		return f.ID
	}
	return 0
}

// IsSoftDelete reports whether a row only marks the stored one as deleted.
func IsSoftDelete(batch *rows.Batch, row int) bool {
	deleted, ok := batch.Column(SoftDeleteColumn(batch.Schema)).(*array.Boolean)
	return ok && deleted.IsValid(row) && deleted.Value(row)
}
