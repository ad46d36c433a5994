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

// The values of entry.Kind.
const (
	addFile    = 0
	deleteFile = 1
)

// The values of fileMeta.Source.
const (
	fromAppend     = 0
	fromCompaction = 1
)

// manifest is a record of a manifest list. It names a manifest file and summarises its entries.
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

// entry is a record of a manifest. It adds or deletes one data file, and never changes once shared.
type entry struct {
	Version   int32    `avro:"_VERSION"`
	Kind      int32    `avro:"_KIND"`
	Partition []byte   `avro:"_PARTITION"`
	Bucket    int32    `avro:"_BUCKET"`
	Buckets   int32    `avro:"_TOTAL_BUCKETS"`
	File      fileMeta `avro:"_FILE"`
}

// fileMeta describes a data file. Its keys and bounds are BinaryRows.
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

func (e *entry) bucketID() bucketID { return bucketID{string(e.Partition), e.Bucket} }

// sameFile reports whether two entries of one bucket mean the same file, so that deleting one would cancel the other.
func (e *entry) sameFile(other *entry) bool {
	return e.File.Name == other.File.Name && e.File.Level == other.File.Level &&
		slices.Equal(e.File.ExtraFiles, other.File.ExtraFiles)
}

// deletions returns the entries that delete these files. They are whole copies, because readers match a deletion to an
// addition by more than the file's name.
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
		folder, err := s.folderOf(e.bucketID())
		if err != nil {
			return nil, err
		}
		for _, name := range append([]string{e.File.Name}, e.File.ExtraFiles...) {
			if e.File.ExternalPath != nil || strings.Contains(name, "/") {
				return nil, fmt.Errorf("the file %s is outside the table's folder, "+
					"as under the Paimon option data-file.external-paths", name)
			}
			paths = append(paths, folder+name)
		}
	}
	return paths, nil
}

// readLists returns the manifests in the manifest lists with these names. It skips an empty name.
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
			return nil, f.decodeError(manifestFolder+name, err)
		}
		all = append(all, manifests...)
	}
	return all, nil
}

// readEntries returns the entries of the manifests, in order.
func (f *folder) readEntries(ctx context.Context, manifests []*manifest) ([]*entry, error) {
	entries := make([][]*entry, len(manifests))
	err := inParallel(len(manifests), func(i int) error {
		path := manifestFolder + manifests[i].Name
		content, err := f.get(ctx, path)
		if err != nil {
			return err
		}
		entries[i], err = decodeAvro[entry](manifestSchema(), content)
		return f.decodeError(path, err)
	})
	return slices.Concat(entries...), err
}

// manifestStage collects the manifests and manifest lists of one commit attempt in memory, so that they can be
// uploaded in parallel.
type manifestStage struct {
	schema *schema
	// paths and contents have an element for each file.
	paths    []string
	contents [][]byte
	// err is the first encoding error. Check it before uploading.
	err error
}

// add stages an encoded file under a new name. err is the error from encoding the file, and the first is kept in s.err.
func (s *manifestStage) add(kind string, content []byte, err error) (name string, size int64) {
	if s.err == nil {
		s.err = err
	}
	name = newName(kind)
	s.paths = append(s.paths, manifestFolder+name)
	s.contents = append(s.contents, content)
	return name, int64(len(content))
}

// manifests stages as many manifests as the entries need.
func (s *manifestStage) manifests(entries []*entry) []*manifest {
	var manifests []*manifest
	for part := range slices.Chunk(entries, entriesPerManifest) {
		m := summariseEntries(part)
		m.SchemaID = s.schema.ID
		content, err := encodeAvro(manifestSchema(), part)
		if err == nil {
			m.Partitions, err = s.schema.partitionStatistics(part)
		}
		m.Name, m.Size = s.add("manifest", content, err)
		manifests = append(manifests, m)
	}
	return manifests
}

// summariseEntries returns a manifest with the counts and ranges of its entries, of which there is at least one.
func summariseEntries(entries []*entry) *manifest {
	m := &manifest{Version: manifestVersion}
	minBucket, maxBucket := entries[0].Bucket, entries[0].Bucket
	minLevel, maxLevel := entries[0].File.Level, entries[0].File.Level
	for _, e := range entries {
		minBucket, maxBucket = min(minBucket, e.Bucket), max(maxBucket, e.Bucket)
		minLevel, maxLevel = min(minLevel, e.File.Level), max(maxLevel, e.File.Level)
		if e.Kind == addFile {
			m.Added++
		} else {
			m.Deleted++
		}
	}
	m.MinBucket, m.MaxBucket = &minBucket, &maxBucket
	m.MinLevel, m.MaxLevel = &minLevel, &maxLevel
	return m
}

// list stages a manifest list.
func (s *manifestStage) list(manifests []*manifest) (name string, size int64) {
	content, err := encodeAvro(listSchema(), manifests)
	return s.add("manifest-list", content, err)
}
