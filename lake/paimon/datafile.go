package paimon

import (
	"bytes"
	"context"
	"time"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

const changelogPrefix = "changelog"

// changelogMode says whether a new file's records go to the changelog.
type changelogMode uint8

const (
	noChangelog changelogMode = iota
	// alsoChangelog stores the file twice, since expiry deletes data and changelog files at different times.
	alsoChangelog
	onlyChangelog
)

// fileSpec describes a new file.
type fileSpec struct {
	schema  *schema
	at      bucketID
	buckets int64
	level   int32
	// source is fromAppend or fromCompaction.
	source    int32
	changelog changelogMode
	// unpublished records the file so that Discard can delete it. It is nil for a compaction, which deletes its own
	// files if it fails.
	unpublished *datafile.Unpublished
	// onFinish, if set, is given the complete entry.
	onFinish func(*entry)
}

// openFile is a data file on its way to the store, with the manifest entry that it fills in.
type openFile struct {
	*datafile.Writer
	spec  fileSpec
	entry *entry
	// changelogName is the file's name in the changelog, or empty under noChangelog. Under onlyChangelog, entry has the
	// same name.
	changelogName string
}

func (f *folder) createFile(ctx context.Context, spec fileSpec) (*openFile, error) {
	bucketFolder, err := spec.schema.folderOf(spec.at)
	if err != nil {
		return nil, err
	}
	var names []string
	if spec.changelog != onlyChangelog {
		names = append(names, newName("data")+".parquet")
	}
	file := &openFile{spec: spec}
	if spec.changelog != noChangelog {
		file.changelogName = newName(changelogPrefix) + ".parquet"
		names = append(names, file.changelogName)
	}
	file.entry = newEntry(spec, names[0])

	objectKeys := make([]string, len(names))
	for i, name := range names {
		objectKeys[i] = f.root + bucketFolder + name
	}
	file.Writer, err = datafile.Create(ctx, datafile.Spec{
		Store:       f.store,
		Keys:        objectKeys,
		Schema:      spec.schema.file,
		Encoding:    spec.schema.encoding(),
		Describe:    file.describe,
		Unpublished: spec.unpublished,
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// newEntry returns the manifest entry of a file that has no rows yet.
func newEntry(spec fileSpec, name string) *entry {
	noKey := new(rowEncoder).encode(0)
	return &entry{
		Version:   manifestVersion,
		Partition: []byte(spec.at.partition),
		Bucket:    spec.at.bucket,
		Buckets:   int32(spec.buckets),
		File: fileMeta{
			Name:       name,
			SchemaID:   spec.schema.ID,
			Level:      spec.level,
			Source:     new(spec.source),
			MinKey:     noKey,
			MaxKey:     noKey,
			DeleteRows: new(int64),
			ExtraFiles: []string{},
		},
	}
}

// writeRecords adds a row group. A primary-key table's records come in key order, one for each key.
func (f *openFile) writeRecords(records []rows.Batch) error {
	s := f.spec.schema
	group := make([]rows.Batch, 0, len(records))
	for _, b := range records {
		if b.Len == 0 {
			continue
		}
		if s.keyed() {
			f.noteKeys(&b)
			// The file starts with a second copy of the key columns.
			b.Columns = append(columnsOf(&b, s.sortKey), b.Columns...)
		}
		b.Schema = s.file
		f.entry.File.Rows += int64(b.Len)
		group = append(group, b)
	}
	return f.WriteRowGroup(group)
}

// noteKeys updates the key range and the count of deletes, by which readers decide whether to merge the file.
func (f *openFile) noteKeys(records *rows.Batch) {
	meta := &f.entry.File
	keyEncoder := f.spec.schema.encoder(records, f.spec.schema.sortKey)
	if meta.Rows == 0 {
		meta.MinKey = bytes.Clone(keyEncoder.encode(0))
	}
	meta.MaxKey = keyEncoder.encode(records.Len - 1)
	for _, kind := range kindsOf(records) {
		if removesRow(kind) {
			*meta.DeleteRows++
		}
	}
}

// describe completes the entry from the statistics of the finished file, and passes it to spec.onFinish.
func (f *openFile) describe(summary parquet.Summary) error {
	columns := map[int]parquet.ColumnSummary{}
	for _, column := range summary.Columns {
		columns[column.FieldID] = column
	}
	s, meta := f.spec.schema, &f.entry.File
	meta.Size = summary.Size
	meta.Created = new(time.Now().Truncate(time.Millisecond))
	meta.Keys = s.fileStatistics(s.file.Fields[:len(s.sortKey)], columns)
	meta.Values = s.fileStatistics(s.stored.Fields, columns)
	if s.keyed() {
		meta.MinSequence = columns[sequenceID].Min.(int64)
		meta.MaxSequence = columns[sequenceID].Max.(int64)
	}
	if f.spec.onFinish != nil {
		f.spec.onFinish(f.entry)
	}
	return nil
}

// additions returns the file's entry, and its entry in the changelog if it has one.
func (f *openFile) additions() additions {
	added := additions{data: []*entry{f.entry}}
	if f.changelogName != "" {
		inChangelog := *f.entry
		inChangelog.File.Name = f.changelogName
		added.changelog = []*entry{&inChangelog}
	}
	return added
}

// removeFiles deletes data files that no snapshot lists. Like removeUnlisted, it reports no error.
func (f *folder) removeFiles(s *schema, entries []*entry) {
	if len(entries) > 0 {
		paths, _ := s.pathsOf(entries...) // they were written under these paths
		f.removeUnlisted(paths)
	}
}
