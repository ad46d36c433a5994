package paimon

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	manifestVersion = 2
	// entriesPerManifest keeps a manifest at a few megabytes.
	entriesPerManifest = 8192
)

// The kinds of an entry, and the sources of a file.
const (
	addFile    = 0
	deleteFile = 1

	fromAppend     = 0
	fromCompaction = 1
)

// manifest is a record of a manifest list.
type manifest struct {
	Version    int32      `avro:"_VERSION"`
	Name       string     `avro:"_FILE_NAME"`
	Size       int64      `avro:"_FILE_SIZE"`
	Added      int64      `avro:"_NUM_ADDED_FILES"`
	Deleted    int64      `avro:"_NUM_DELETED_FILES"`
	Partitions statistics `avro:"_PARTITION_STATS"`
	SchemaID   int64      `avro:"_SCHEMA_ID"`
	MinBucket  *int32     `avro:"_MIN_BUCKET"`
	MaxBucket  *int32     `avro:"_MAX_BUCKET"`
	MinLevel   *int32     `avro:"_MIN_LEVEL"`
	MaxLevel   *int32     `avro:"_MAX_LEVEL"`
	MinRowID   *int64     `avro:"_MIN_ROW_ID"`
	MaxRowID   *int64     `avro:"_MAX_ROW_ID"`
}

// entry is a record of a manifest. It never changes once shared.
type entry struct {
	Version   int32    `avro:"_VERSION"`
	Kind      int32    `avro:"_KIND"`
	Partition []byte   `avro:"_PARTITION"`
	Bucket    int32    `avro:"_BUCKET"`
	Buckets   int32    `avro:"_TOTAL_BUCKETS"`
	File      fileMeta `avro:"_FILE"`
}

type fileMeta struct {
	Name          string     `avro:"_FILE_NAME"`
	Size          int64      `avro:"_FILE_SIZE"`
	Rows          int64      `avro:"_ROW_COUNT"`
	MinKey        []byte     `avro:"_MIN_KEY"`
	MaxKey        []byte     `avro:"_MAX_KEY"`
	Keys          statistics `avro:"_KEY_STATS"`
	Values        statistics `avro:"_VALUE_STATS"`
	MinSequence   int64      `avro:"_MIN_SEQUENCE_NUMBER"`
	MaxSequence   int64      `avro:"_MAX_SEQUENCE_NUMBER"`
	SchemaID      int64      `avro:"_SCHEMA_ID"`
	Level         int32      `avro:"_LEVEL"`
	ExtraFiles    []string   `avro:"_EXTRA_FILES"`
	Created       *time.Time `avro:"_CREATION_TIME"`
	DeleteRows    *int64     `avro:"_DELETE_ROW_COUNT"`
	EmbeddedIndex *[]byte    `avro:"_EMBEDDED_FILE_INDEX"`
	Source        *int32     `avro:"_FILE_SOURCE"`
	ValueColumns  *[]string  `avro:"_VALUE_STATS_COLS"`
	ExternalPath  *string    `avro:"_EXTERNAL_PATH"`
	FirstRowID    *int64     `avro:"_FIRST_ROW_ID"`
	WriteColumns  *[]string  `avro:"_WRITE_COLS"`
}

func (e *entry) place() place { return place{string(e.Partition), e.Bucket} }

// sameFile reports whether a delete of one entry of a place would cancel the other.
func (e *entry) sameFile(other *entry) bool {
	return e.File.Name == other.File.Name && e.File.Level == other.File.Level && slices.Equal(e.File.ExtraFiles, other.File.ExtraFiles)
}

// deletions copy the entries whole, since readers cancel an entry only by one that is exactly like it.
func deletions(entries []*entry) []*entry {
	out := make([]*entry, len(entries))
	for i, e := range entries {
		out[i] = new(*e)
		out[i].Kind = deleteFile
	}
	return out
}

// pathsOf returns the paths of the entries' files, each followed by its extra files.
func (s *schema) pathsOf(entries ...*entry) (paths []string, err error) {
	for _, e := range entries {
		folder, err := s.folderOf(e.place())
		if err != nil {
			return nil, err
		}
		for _, name := range append([]string{e.File.Name}, e.File.ExtraFiles...) {
			if e.File.ExternalPath != nil || strings.Contains(name, "/") {
				return nil, fmt.Errorf("the file %s is outside the table's folder, as under the Paimon option data-file.external-paths", name)
			}
			paths = append(paths, folder+name)
		}
	}
	return paths, nil
}

// readLists returns the manifests of the lists with these names, of which any may be empty.
func (f *folder) readLists(ctx context.Context, names ...string) (all []*manifest, err error) {
	for _, name := range names {
		if name == "" {
			continue
		}
		content, err := f.get(ctx, manifestFolder+name)
		if err != nil {
			return nil, err
		}
		manifests, err := decodeAvro[manifest](listSchema(), content)
		if err != nil {
			return nil, f.damaged(manifestFolder+name, err)
		}
		all = append(all, manifests...)
	}
	return all, nil
}

func (f *folder) readEntries(ctx context.Context, manifests []*manifest) ([]*entry, error) {
	entries := make([][]*entry, len(manifests))
	err := inParallel(len(manifests), func(i int) error {
		path := manifestFolder + manifests[i].Name
		content, err := f.get(ctx, path)
		if err != nil {
			return err
		}
		entries[i], err = decodeAvro[entry](manifestSchema(), content)
		return f.damaged(path, err)
	})
	return slices.Concat(entries...), err
}

// staging holds the manifests and lists of one attempt, to store them together.
type staging struct {
	schema   *schema
	paths    []string
	contents [][]byte
	err      error
}

func (g *staging) add(kind string, content []byte, err error) (name string, size int64) {
	if name = newName(kind); g.err == nil {
		g.err = err
	}
	g.paths, g.contents = append(g.paths, manifestFolder+name), append(g.contents, content)
	return name, int64(len(content))
}

func (g *staging) manifests(entries []*entry) (manifests []*manifest) {
	for part := range slices.Chunk(entries, entriesPerManifest) {
		m := &manifest{
			Version: manifestVersion, SchemaID: g.schema.ID,
			MinBucket: new(part[0].Bucket), MaxBucket: new(part[0].Bucket), MinLevel: new(part[0].File.Level), MaxLevel: new(part[0].File.Level),
		}
		for _, e := range part {
			*m.MinBucket, *m.MaxBucket = min(*m.MinBucket, e.Bucket), max(*m.MaxBucket, e.Bucket)
			*m.MinLevel, *m.MaxLevel = min(*m.MinLevel, e.File.Level), max(*m.MaxLevel, e.File.Level)
			if e.Kind == addFile {
				m.Added++
			} else {
				m.Deleted++
			}
		}
		content, err := encodeAvro(manifestSchema(), part)
		if err == nil {
			m.Partitions, err = g.schema.partitionStatistics(part)
		}
		m.Name, m.Size = g.add("manifest", content, err)
		manifests = append(manifests, m)
	}
	return manifests
}

func (g *staging) list(manifests []*manifest) (name string, size int64) {
	content, err := encodeAvro(listSchema(), manifests)
	return g.add("manifest-list", content, err)
}
