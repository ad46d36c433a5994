package paimon

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/connectors/store"
	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

// The kinds of a record that lakefeed writes. Paimon's two others mean the same in an update.
const (
	insertRecord = 0
	deleteRecord = 3
)

func removes(kind int32) bool { return kind&1 != 0 }

// recordsOf returns the schema of the given columns as this package handles
// them: in a primary-key table, after the sequence number and the kind.
func (s *schema) recordsOf(columns *rows.Schema) *rows.Schema {
	if !s.keyed() {
		return columns
	}
	return &rows.Schema{Fields: append([]rows.Field{sequenceField, kindField}, columns.Fields...)}
}

func sequencesOf(records *rows.Batch) []int64 {
	return rows.Values[int64](records.Columns[0].Data(), 1)[:records.Len]
}

func kindsOf(records *rows.Batch) []int32 {
	return rows.Values[int32](records.Columns[1].Data(), 1)[:records.Len]
}

func numbers[T int32 | int64](t rows.Type, values []T) arrow.Array {
	return array.MakeFromData(array.NewData(t.Arrow(), len(values), []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}, nil, 0, 0))
}

func sequenceColumn(sequence int64, count int) arrow.Array {
	return numbers(sequenceField.Type, slices.Repeat([]int64{sequence}, count))
}

// openFile is a data file on its way to the store.
type openFile struct {
	schema *schema
	entry  *entry
	// changelog names the file itself, or a copy, or is empty. Expiry deletes the two at different times.
	changelog string
	url       string
	uploads   []store.Upload
	parquet   *parquet.Writer
}

// fileSpec is what a new file is to be.
type fileSpec struct {
	schema        *schema
	at            place
	buckets       int64
	level, source int32
	changelog     changelogMode
}

// changelogMode says whether a new file's records go to the changelog.
type changelogMode uint8

const (
	noChangelog changelogMode = iota
	alsoChangelog
	onlyChangelog
)

const changelogPrefix = "changelog"

func (f *folder) createFile(ctx context.Context, spec fileSpec) (*openFile, error) {
	folder, err := spec.schema.folderOf(spec.at)
	if err != nil {
		return nil, err
	}
	none := new(rowEncoder).encode(0)
	file := &openFile{schema: spec.schema, entry: &entry{
		Version: manifestVersion, Partition: []byte(spec.at.partition), Bucket: spec.at.bucket, Buckets: int32(spec.buckets),
		File: fileMeta{
			Name: newName("data") + ".parquet", SchemaID: spec.schema.ID, Level: spec.level, Source: &spec.source,
			MinKey: none, MaxKey: none, DeleteRows: new(int64), ExtraFiles: []string{},
		},
	}}
	names := []string{file.entry.File.Name}
	if spec.changelog != noChangelog {
		file.changelog = newName(changelogPrefix) + ".parquet"
		names = append(names, file.changelog)
	}
	if spec.changelog == onlyChangelog {
		names, file.entry.File.Name = names[1:], file.changelog
	}
	file.url = f.store.URL(f.root + folder + names[0])
	var outputs []io.Writer
	for _, name := range names {
		upload, err := f.store.Create(ctx, f.root+folder+name)
		if err != nil {
			file.abort()
			return nil, err
		}
		file.uploads, outputs = append(file.uploads, upload), append(outputs, upload)
	}
	file.parquet = spec.schema.encoding().NewWriter(io.MultiWriter(outputs...), spec.schema.file)
	return file, nil
}

// write adds a row group. A primary-key table's records come in key order, one for each key.
func (f *openFile) write(records ...rows.Batch) error {
	s, meta := f.schema, &f.entry.File
	group := make([]rows.Batch, 0, len(records))
	for _, b := range records {
		if b.Len == 0 {
			continue
		}
		if s.keyed() {
			f.measure(&b)
			b.Columns = append(columnsOf(&b, s.sortKey), b.Columns...)
		}
		b.Schema, meta.Rows = s.file, meta.Rows+int64(b.Len)
		group = append(group, b)
	}
	if err := f.parquet.WriteRowGroup(group); err != nil {
		return fmt.Errorf("write %s: %w", f.url, err)
	}
	return nil
}

// measure notes what readers go by when they decide whether to merge the file with others.
func (f *openFile) measure(records *rows.Batch) {
	meta, keys := &f.entry.File, f.schema.encoder(records, f.schema.sortKey)
	if meta.Rows == 0 {
		meta.MinKey = bytes.Clone(keys.encode(0))
	}
	meta.MaxKey = keys.encode(records.Len - 1)
	for _, kind := range kindsOf(records) {
		if removes(kind) {
			*meta.DeleteRows++
		}
	}
}

// finish stores the file, and completes its entry.
func (f *openFile) finish() error {
	defer f.abort()
	summary, err := f.parquet.Close()
	for _, upload := range f.uploads {
		if err == nil {
			err = upload.Commit()
		}
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", f.url, err)
	}
	summaries := map[int]parquet.ColumnSummary{}
	for _, column := range summary.Columns {
		summaries[column.FieldID] = column
	}
	s, meta := f.schema, &f.entry.File
	meta.Size, meta.Created = summary.Size, new(time.Now().Truncate(time.Millisecond))
	meta.Keys, meta.Values = s.fileStatistics(s.file.Fields[:len(s.sortKey)], summaries), s.fileStatistics(s.stored.Fields, summaries)
	if s.keyed() {
		meta.MinSequence, meta.MaxSequence = summaries[sequenceID].Min.(int64), summaries[sequenceID].Max.(int64)
	}
	return nil
}

// changelogEntry returns the file's entry in the changelog, if it has one.
func (f *openFile) changelogEntry() []*entry {
	if f.changelog == "" {
		return nil
	}
	e := *f.entry
	e.File.Name = f.changelog
	return []*entry{&e}
}

func (f *openFile) abort() {
	for _, upload := range f.uploads {
		upload.Abort()
	}
}

// removeFiles is removeUnlisted for data files.
func (f *folder) removeFiles(s *schema, entries []*entry) {
	if len(entries) > 0 {
		paths, _ := s.pathsOf(entries...) // they were written under these paths
		f.removeUnlisted(paths)
	}
}
