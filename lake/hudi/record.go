package hudi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

const (
	// recordFormat is raised when an older release would misread a record.
	recordFormat = 1
	// maxRecordBytes bounds a record once it is inflated.
	maxRecordBytes = 256 << 20
)

// record decides one commit, and holds the table's whole state after it. It is
// never changed once stored. Number 0 stands for a table that does not exist.
type record struct {
	Format int   `json:"format"`
	Number int64 `json:"number"`
	// Lineage holds the random IDs of the latest records, ending in this one's. A writer looks for its ID there to
	// learn whether its record has landed.
	Lineage []string           `json:"lineage"`
	Spec    spec               `json:"spec"`
	Schema  lake.SchemaJSON    `json:"schema"`
	Offsets checkpoint.Offsets `json:"offsets"`
	Groups  []group            `json:"groups"`
	// Timeline holds the retained instants, ending in this commit's.
	Timeline    []instant   `json:"timeline"`
	Publication publication `json:"publication"`
}

// spec is what is fixed when a table is created.
type spec struct {
	Type    Type `json:"type"`
	Version int  `json:"version"`
	// Buckets is the number of file groups in each partition of a keyed table.
	Buckets    int              `json:"buckets"`
	Partitions []partitionField `json:"partitions,omitempty"`
	// Pinned holds the stored names of key and partition columns, which record keys and folders spell out.
	Pinned map[int]string `json:"pinned,omitempty"`
}

// groupID names a file group. In a table without a key, Bucket only numbers a partition's groups in order.
type groupID struct {
	Partition string `json:"partition"`
	Bucket    int    `json:"bucket"`
}

// group is a file group with its newest slice.
type group struct {
	groupID
	FileID string `json:"fileId"`
	// Instant is the time of the commit that wrote the base file. The names of the logs have it too.
	Instant string `json:"instant"`
	Base    block  `json:"base"`
	// Logs holds the blocks of each log file.
	Logs [][]block `json:"logs,omitempty"`
}

// span is a range of bytes.
type span struct {
	Offset int64 `json:"offset,omitempty"`
	Size   int64 `json:"size"`
}

// block is a base file, a staged piece or the content of a log's block. It has one row for each of its keys.
type block struct {
	span
	Rows int64 `json:"rows"`
	// AvroFields is 0 for Parquet. For Avro it is the number of fields in a row, which are the first of
	// storedSchema.file: columns may have been added since.
	AvroFields int `json:"avroFields,omitempty"`
}

// instant is a completed commit.
type instant struct {
	// Time is Hudi's name for the instant. Decided is the time on its writer's clock, and may be earlier.
	Time      string    `json:"time"`
	Decided   time.Time `json:"decided"`
	Operation string    `json:"operation"`
	Puts      int64     `json:"puts,omitempty"`
	Deletes   int64     `json:"deletes,omitempty"`
	Files     int64     `json:"files,omitempty"`
	// KeptOffsets is set for a commit that moved no offsets, such as a job's. CommitID is as in lake.Snapshot.
	KeptOffsets bool   `json:"keptOffsets,omitempty"`
	CommitID    string `json:"commit,omitempty"`
	// Replaced holds the files that only earlier instants read.
	Replaced []string `json:"replaced,omitempty"`
}

// writeToken is the part of a file's name in which Hudi identifies the task that wrote it. A constant is enough,
// because only a decided commit's files are given names.
const writeToken = "0-0-0"

func (g *group) baseName() string { return g.FileID + "_" + writeToken + "_" + g.Instant + ".parquet" }

func (g *group) logName(i int) string {
	return fmt.Sprintf(".%s_%s.log.%d_%s", g.FileID, g.Instant, i+1, writeToken)
}

func (g *group) path(name string) string { return path.Join(g.Partition, name) }

// paths returns the slice's files, the base file last.
func (g *group) paths() (paths []string) {
	for i := range g.Logs {
		paths = append(paths, g.path(g.logName(i)))
	}
	return append(paths, g.path(g.baseName()))
}

// logSize returns the rows and the bytes in the blocks of the slice's logs.
func (g *group) logSize() (rows, size int64) {
	for _, log := range g.Logs {
		for _, b := range log {
			rows += b.Rows
			size += b.Size
		}
	}
	return rows, size
}

// rows counts the rows stored in the slice, tombstones and replaced rows included.
func (g *group) rows() int64 {
	logRows, _ := g.logSize()
	return g.Base.Rows + logRows
}

func (r *record) exists() bool { return r.Number > 0 }

// id tells a record from another with the same number.
func (r *record) id() string {
	if !r.exists() {
		return ""
	}
	return r.Lineage[len(r.Lineage)-1]
}

func (r *record) instant() string { return r.Timeline[len(r.Timeline)-1].Time }

func (r *record) state() lake.State { return lake.State{Schema: r.Schema.Schema, Offsets: r.Offsets} }

func (r *record) groupsByID() map[groupID]*group {
	groups := make(map[groupID]*group, len(r.Groups))
	for i := range r.Groups {
		groups[r.Groups[i].groupID] = &r.Groups[i]
	}
	return groups
}

// neededPaths returns the files that some instant of the timeline reads.
func (r *record) neededPaths() map[string]bool {
	needed := map[string]bool{}
	for i := range r.Groups {
		for _, at := range r.Groups[i].paths() {
			needed[at] = true
		}
	}
	for _, i := range r.Timeline {
		for _, at := range i.Replaced {
			needed[at] = true
		}
	}
	return needed
}

// compressors are reused, because a new one costs more than a small record does.
var compressors = sync.Pool{New: func() any {
	zipped, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return zipped
}}

func (r *record) encode() ([]byte, error) {
	var out bytes.Buffer
	zipped := compressors.Get().(*gzip.Writer)
	defer compressors.Put(zipped)
	zipped.Reset(&out)
	err := errors.Join(json.NewEncoder(zipped).Encode(r), zipped.Close())
	return out.Bytes(), err
}

func decodeRecord(content []byte) (*record, error) {
	zipped, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(zipped, maxRecordBytes))
	if err != nil {
		return nil, err
	}
	return parseRecord(text)
}

func parseRecord(text []byte) (*record, error) {
	r := &record{}
	err := json.Unmarshal(text, r)
	if r.Format > recordFormat {
		return nil, fmt.Errorf("it has format %d, and this lakefeed reads format %d; "+
			"use the release that wrote it, or a later one", r.Format, recordFormat)
	}
	if err == nil && !r.isValid() {
		err = errors.New("it is damaged")
	}
	return r, err
}

// isValid reports whether the record has all that this package relies on, and no path that leads out of the table.
func (r *record) isValid() bool {
	schema := r.Schema.Schema
	if !r.exists() || len(r.Lineage) == 0 || len(r.Timeline) == 0 || schema == nil || r.Spec.Buckets <= 0 {
		return false
	}
	for _, f := range r.Spec.Partitions {
		if !f.fitsSchema(schema) {
			return false
		}
	}
	paths := slices.Concat(r.Publication.Expired, r.Publication.Partitions, []string{r.Publication.Stage})
	for _, i := range r.Timeline {
		if _, err := parseInstant(i.Time); err != nil {
			return false
		}
		paths = append(paths, i.Replaced...)
	}
	var blocks []block
	for _, file := range r.Publication.Files {
		paths = append(paths, file.Path)
		blocks = append(blocks, file.Parts...)
	}
	for _, g := range r.Groups {
		paths = append(paths, g.path(g.baseName()))
		blocks = append(blocks, g.Base)
		blocks = append(blocks, slices.Concat(g.Logs...)...)
	}
	leavesTable := func(at string) bool { return at != "" && !filepath.IsLocal(at) }
	return !slices.ContainsFunc(blocks, block.damaged) && !slices.ContainsFunc(paths, leavesTable)
}

func (b block) damaged() bool {
	const maxSize = 1 << 44 // so that sums of sizes cannot overflow
	return b.Offset < 0 || b.Size < 0 || b.Size > maxSize || b.AvroFields < 0
}
