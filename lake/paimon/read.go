package paimon

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

// reader reads data files, whichever of the table's schemas they were written in, as records of the current one.
type reader struct {
	*folder
	current *schema
	// unpublished are the schemas that only pending files have.
	unpublished []*schema
}

// storedFile is a data file that is open for reading, with the schema that it was written in.
type storedFile struct {
	*datafile.Reader
	schema *schema
}

func (r reader) open(ctx context.Context, e *entry) (*storedFile, error) {
	written, err := r.schemaOf(ctx, e)
	if err != nil {
		return nil, err
	}
	paths, err := r.current.pathsOf(e)
	if err != nil {
		return nil, err
	}
	key := r.root + paths[0]
	file, err := datafile.Open(r.store.URL(key), store.ReaderAt(ctx, r.store, key), e.File.Size)
	if err != nil {
		return nil, err
	}
	// Paimon's readers match columns by the names in the file's schema, so not every writer stores field IDs.
	file.MatchByName()
	return &storedFile{Reader: file, schema: written}, nil
}

func (r reader) schemaOf(ctx context.Context, e *entry) (*schema, error) {
	for _, s := range r.unpublished {
		if s.ID == e.File.SchemaID {
			return s, nil
		}
	}
	return r.schema(ctx, e.File.SchemaID)
}

// readRecords yields some row groups, or all for nil, in a schema that may be newer than the file's.
func (f *storedFile) readRecords(records *rows.Schema, rowGroups []int) datafile.Batches {
	return func(yield func(rows.Batch, error) bool) {
		stored, err := f.storedColumns(records)
		if err != nil {
			yield(rows.Batch{}, err)
			return
		}
		for b, err := range f.Read(stored, rowGroups) {
			if err != nil {
				yield(b, err)
				return
			}
			if !yield(rows.Conform(b, records), nil) {
				return
			}
		}
	}
}

// storedColumns returns those of the wanted columns that the file has, with the file's names and types.
func (f *storedFile) storedColumns(wanted *rows.Schema) (*rows.Schema, error) {
	stored := &rows.Schema{}
	for _, column := range wanted.Fields {
		at := f.schema.file.Index(column.ID)
		if at < 0 {
			continue
		}
		inFile := f.schema.file.Fields[at]
		if !readableAs(inFile.Type, column.Type) {
			return nil, fmt.Errorf("%s has column %s as %v, which lakefeed cannot read as %v; "+
				"rewrite the table with Paimon", f.Name, column.Name, inFile.Type, column.Type)
		}
		stored.Fields = append(stored.Fields, inFile)
	}
	return stored, nil
}

// readableAs reports whether values of the stored type, and of each member that both have, fit the wanted one.
func readableAs(stored, wanted rows.Type) bool {
	if !stored.Nested() {
		return stored.Equal(wanted) || stored.WidensTo(wanted)
	}
	return stored.Kind == wanted.Kind && !slices.ContainsFunc(stored.Fields, func(member rows.Field) bool {
		at := slices.IndexFunc(wanted.Fields, func(f rows.Field) bool { return f.ID == member.ID })
		return at >= 0 && !readableAs(member.Type, wanted.Fields[at].Type)
	})
}

// concatenated yields the records of files, one file after another.
func (r reader) concatenated(ctx context.Context, files []*entry, records *rows.Schema) datafile.Batches {
	return func(yield func(rows.Batch, error) bool) {
		for _, e := range files {
			file, err := r.open(ctx, e)
			if err != nil {
				yield(rows.Batch{}, err)
				return
			}
			for b, err := range file.readRecords(records, nil) {
				if err == nil {
					err = ctx.Err()
				}
				if !yield(b, err) || err != nil {
					return
				}
			}
		}
	}
}

// Scan implements lake.Table.
func (t *Table) Scan(ctx context.Context, columns *rows.Schema) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		if err := t.scan(ctx, columns, yield); err != nil {
			yield(rows.Batch{}, t.explain(ctx, err))
		}
	}
}

func (t *Table) scan(ctx context.Context, columns *rows.Schema, yield func(rows.Batch, error) bool) error {
	s := t.latestSchema
	if s == nil {
		return nil
	}
	// Some unsupported options change what the files mean, so a scan refuses them as a writer does.
	if _, err := readSettings(s.Options); err != nil {
		return err
	}
	if err := s.checkColumns(); err != nil {
		return err
	}
	if err := t.refreshFiles(ctx); err != nil {
		return err
	}
	r := reader{folder: t.folder, current: s}
	records := s.recordsWithKey(s.storedIDs(columns))
	for _, at := range sortedBuckets(t.files.buckets) {
		if at.bucket < 0 {
			continue // Paimon shows the rows of a postponed bucket only after it has compacted them
		}
		for b, err := range r.merged(ctx, t.files.buckets[at], records, dropDeletes) {
			if err == nil {
				b, err = s.toCallerRows(b, columns)
			}
			if err != nil || !yield(b, nil) {
				return err
			}
		}
	}
	return nil
}
