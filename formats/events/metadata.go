package events

import "lakefeed/formats/rows"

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
	metaDeleted // follows from the mode, so it has no option name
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
