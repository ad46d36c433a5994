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
	recordFormat   = 1
	maxRecordBytes = 256 << 20
)

// record decides one commit, and holds the table's whole state after it. It is
// never changed once stored. Number 0 stands for a table that does not exist.
type record struct {
	Format int   `json:"format"`
	Number int64 `json:"number"`
	// Lineage holds the ids of the latest records, ending in this one's.
	Lineage []string           `json:"lineage"`
	Spec    spec               `json:"spec"`
	Schema  lake.SchemaJSON    `json:"schema"`
	Offsets checkpoint.Offsets `json:"offsets"`
	Groups  []group            `json:"groups"`
	// Timeline is the active instants, ending in this commit's.
	Timeline    []instant   `json:"timeline"`
	Publication publication `json:"publication"`
}

// spec is what is fixed when a table is created.
type spec struct {
	Type       Type             `json:"type"`
	Version    int              `json:"version"`
	Buckets    int              `json:"buckets"`
	Partitions []partitionField `json:"partitions,omitempty"`
	// Pinned holds the stored names of key and partition columns, which record keys and folders spell out.
	Pinned map[int]string `json:"pinned,omitempty"`
}

// groupID names a file group. Without a key, Bucket counts a partition's groups.
type groupID struct {
	Partition string `json:"partition"`
	Bucket    int    `json:"bucket"`
}

// group is a file group with its newest slice.
type group struct {
	groupID
	FileID string `json:"fileId"`
	// Instant is the base file's, after which the logs are named too.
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
	// AvroFields is 0 for Parquet, and else how many of the table's first fields a row has.
	AvroFields int `json:"avroFields,omitempty"`
}

// instant is a completed commit.
type instant struct {
	Time      string    `json:"time"`
	Decided   time.Time `json:"decided"`
	Operation string    `json:"operation"`
	Puts      int64     `json:"puts,omitempty"`
	Deletes   int64     `json:"deletes,omitempty"`
	Files     int64     `json:"files,omitempty"`
	// KeptOffsets is set for a commit that moved none, as a job's.
	KeptOffsets bool `json:"keptOffsets,omitempty"`
	// Replaced holds the files that only earlier instants read.
	Replaced []string `json:"replaced,omitempty"`
}

// writeToken stands where Hudi names the task that wrote a file. Only a decided commit's files get a name, so none clash.
const writeToken = "0-0-0"

func (g *group) baseName() string { return g.FileID + "_" + writeToken + "_" + g.Instant + ".parquet" }

func (g *group) logName(i int) string {
	return fmt.Sprintf(".%s_%s.log.%d_%s", g.FileID, g.Instant, i+1, writeToken)
}

func (g *group) path(name string) string { return path.Join(g.Partition, name) }

// paths returns the slice's files, base last: hudi-rs refuses logs whose base is gone.
func (g *group) paths() (paths []string) {
	for i := range g.Logs {
		paths = append(paths, g.path(g.logName(i)))
	}
	return append(paths, g.path(g.baseName()))
}

func (g *group) logged() (rows, size int64) {
	for _, log := range g.Logs {
		for _, b := range log {
			rows, size = rows+b.Rows, size+b.Size
		}
	}
	return rows, size
}

func (r *record) exists() bool { return r.Number > 0 }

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

// unneeded returns the paths that no instant of the timeline reads.
func (r *record) unneeded(paths []string) []string {
	needed := map[string]bool{}
	need := func(paths []string) {
		for _, p := range paths {
			needed[p] = true
		}
	}
	for i := range r.Groups {
		need(r.Groups[i].paths())
	}
	for _, i := range r.Timeline {
		need(i.Replaced)
	}
	return slices.DeleteFunc(paths, func(p string) bool { return needed[p] })
}

// A new compressor costs more than a small record does.
var zippers = sync.Pool{New: func() any {
	zipped, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return zipped
}}

func (r *record) encode() ([]byte, error) {
	var out bytes.Buffer
	zipped := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipped)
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
		return nil, fmt.Errorf("it has format %d, and this lakefeed reads format %d; use the release that wrote it, or a later one", r.Format, recordFormat)
	}
	if err == nil && !r.sound() {
		err = errors.New("it is damaged")
	}
	return r, err
}

// sound checks what the code relies on, and that no path leads out of the table.
func (r *record) sound() bool {
	schema := r.Schema.Schema
	ok := r.exists() && len(r.Lineage) > 0 && len(r.Timeline) > 0 && schema != nil && r.Spec.Buckets > 0
	for _, f := range r.Spec.Partitions {
		ok = ok && f.sound(schema)
	}
	paths := slices.Concat(r.Publication.Expired, r.Publication.Partitions, []string{r.Publication.Stage})
	for _, file := range r.Publication.Files {
		paths = append(paths, file.Path)
		ok = ok && !slices.ContainsFunc(file.Parts, block.damaged)
	}
	for _, i := range r.Timeline {
		_, err := parseInstant(i.Time)
		paths, ok = append(paths, i.Replaced...), ok && err == nil
	}
	for _, g := range r.Groups {
		paths = append(paths, g.path(g.baseName()))
		ok = ok && !g.Base.damaged() && !slices.ContainsFunc(slices.Concat(g.Logs...), block.damaged)
	}
	return ok && !slices.ContainsFunc(paths, func(p string) bool { return p != "" && !filepath.IsLocal(p) })
}

func (b block) damaged() bool {
	return b.Offset < 0 || b.Size < 0 || b.Size > 1<<44 || b.AvroFields < 0
}
