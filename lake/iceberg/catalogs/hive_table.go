package catalogs

import (
	"maps"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/apache/thrift/lib/go/thrift"

	"lakefeed/lake"
)

// Field numbers of the structs Table, StorageDescriptor, SerDeInfo and FieldSchema in hive_metastore.thrift.
const (
	tableName          = 1
	tableDatabase      = 2
	tableOwner         = 3
	tableStorage       = 7
	tablePartitionKeys = 8
	tableParameters    = 9
	tableType          = 12

	storageColumns      = 1
	storageLocation     = 2
	storageInputFormat  = 3
	storageOutputFormat = 4
	storageSerDe        = 7

	serDeLibrary    = 2
	serDeParameters = 3

	columnName    = 1
	columnType    = 2
	columnComment = 3
)

// newHiveTable describes an Iceberg table whose metadata file is at location.
func newHiveTable(name lake.Name, owner, location string, metadata table.Metadata) record {
	// These classes are Iceberg's own choice for a table that Hive itself need not read. Every metastore has them.
	storage := record{
		storageLocation:     metadata.Location(),
		storageInputFormat:  "org.apache.hadoop.mapred.FileInputFormat",
		storageOutputFormat: "org.apache.hadoop.mapred.FileOutputFormat",
		storageSerDe: record{
			serDeLibrary:    "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
			serDeParameters: mapOf(nil),
		},
	}
	return record{
		tableName:          name.Table,
		tableDatabase:      name.Database,
		tableOwner:         owner,
		tableStorage:       withColumns(storage, metadata),
		tablePartitionKeys: listOf[record](thrift.STRUCT),
		tableParameters:    mapOf(newTableParameters(location)),
		tableType:          externalTable,
	}
}

// withColumns returns a copy of a StorageDescriptor with the table's current columns. Their comments stay.
func withColumns(storage record, metadata table.Metadata) record {
	comments := map[string]string{}
	for _, column := range listItems[record](storage, storageColumns) {
		comments[strings.ToLower(field[string](column, columnName))] = field[string](column, columnComment)
	}
	var columns []record
	for _, f := range metadata.CurrentSchema().Fields() {
		column := record{columnName: f.Name, columnType: hiveType(f.Type)}
		if comment := comments[strings.ToLower(f.Name)]; comment != "" {
			column[columnComment] = comment
		}
		columns = append(columns, column)
	}
	updated := record{}
	maps.Copy(updated, storage)
	updated[storageColumns] = listOf(thrift.STRUCT, columns...)
	return updated
}
