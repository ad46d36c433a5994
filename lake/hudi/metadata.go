package hudi

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

const (
	partitionMetadataName = ".hoodie_partition_metadata"
	payloadClass          = "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload"
	// writerProperty marks a table as lakefeed's, even if its commit records have been deleted.
	writerProperty = "lakefeed.commits"
	// offsetsKey names the offsets in an instant's extraMetadata.
	offsetsKey = "lakefeed.offsets"
)

// writeStat describes one file of a commit. Incremental readers trust its names and size.
type writeStat struct {
	FileID           string `json:"fileId"`
	Path             string `json:"path"`
	PartitionPath    string `json:"partitionPath"`
	PrevCommit       string `json:"prevCommit"`
	NumWrites        int64  `json:"numWrites"`
	NumInserts       int64  `json:"numInserts"`
	NumUpdateWrites  int64  `json:"numUpdateWrites"`
	NumDeletes       int64  `json:"numDeletes"`
	TotalWriteBytes  int64  `json:"totalWriteBytes"`
	TotalWriteErrors int64  `json:"totalWriteErrors"`
	FileSizeInBytes  int64  `json:"fileSizeInBytes"`
	*logStat
}

// logStat is what a writeStat adds for a log file.
type logStat struct {
	LogVersion int      `json:"logVersion"`
	LogOffset  int64    `json:"logOffset"`
	BaseFile   string   `json:"baseFile"`
	LogFiles   []string `json:"logFiles"`
}

// commitMetadata is the content of a completed instant. Readers take the table's definition from the newest
// instant, so each has the whole schema and all offsets.
func commitMetadata(
	operation string, stats map[string][]writeStat, s *storedSchema, offsets checkpoint.Offsets,
) (json.RawMessage, error) {
	offsetsJSON, err := json.Marshal(offsets)
	if err != nil {
		return nil, err
	}
	return json.Marshal(map[string]any{
		"partitionToWriteStats": stats,
		"compacted":             false,
		"operationType":         operation,
		"extraMetadata": map[string]string{
			"schema":   avroSchema(s.file.Fields[metaFieldCount:]),
			offsetsKey: string(offsetsJSON),
		},
	})
}

// tableProperties is the content of hoodie.properties, which never changes. No value in it needs escaping,
// which matters because hudi-rs does not undo escapes.
func tableProperties(name lake.Name, r *record) []byte {
	var keys, partitions []string
	for _, id := range r.Schema.Key {
		keys = append(keys, r.Spec.Pinned[id])
	}
	for _, f := range r.Spec.Partitions {
		partitions = append(partitions, f.Name)
	}
	tableType, precombine := "MERGE_ON_READ", orderName
	if r.Spec.Type == CopyOnWrite {
		tableType, precombine = "COPY_ON_WRITE", ""
	}
	database, table := lake.AvroName(name.Database), lake.AvroName(name.Table)

	var out []byte
	set := func(key string, value any) {
		if value != "" {
			out = fmt.Appendf(out, "%s=%v\n", key, value)
		}
	}
	set("hoodie.database.name", database)
	set("hoodie.table.name", table)
	set("hoodie.table.checksum", crc32.ChecksumIEEE([]byte(database+"."+table)))
	set("hoodie.table.type", tableType)
	set("hoodie.table.version", r.Spec.Version)
	set("hoodie.timeline.layout.version", 1)
	set("hoodie.table.timeline.timezone", "UTC")
	set("hoodie.table.base.file.format", "PARQUET")
	set("hoodie.archivelog.folder", "archived")
	set("hoodie.populate.meta.fields", true)
	set("hoodie.table.recordkey.fields", strings.Join(keys, ","))
	set("hoodie.table.partition.fields", strings.Join(partitions, ","))
	set("hoodie.table.precombine.field", precombine)
	set("hoodie.table.keygenerator.class", keyGeneratorClass(len(keys), len(partitions)))
	set("hoodie.compaction.payload.class", payloadClass)
	set("hoodie.datasource.write.hive_style_partitioning", true)
	set("hoodie.datasource.write.partitionpath.urlencode", true)
	set("hoodie.datasource.write.drop.partition.columns", false)
	set(writerProperty, recordFolder)
	return out
}

func keyGeneratorClass(keyFields, partitionFields int) string {
	switch {
	case partitionFields == 0:
		return "org.apache.hudi.keygen.NonpartitionedKeyGenerator"
	case partitionFields == 1 && keyFields <= 1:
		return "org.apache.hudi.keygen.SimpleKeyGenerator"
	default:
		return "org.apache.hudi.keygen.ComplexKeyGenerator"
	}
}

// partitionMetadata is the content of the file by which readers recognise a partition's folder.
func partitionMetadata(r *record) []byte {
	return fmt.Appendf(nil, "commitTime=%s\npartitionDepth=%d\n", r.instant(), len(r.Spec.Partitions))
}
