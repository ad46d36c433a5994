package paimon

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"lakefeed/connectors/store"
	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

// reader reads data files of any of a table's schemas as records of one.
type reader struct {
	*folder
	current *schema
	// unpublished are the schemas that only pending files have.
	unpublished []*schema
}

// dataFile is a file that is open for reading.
type dataFile struct {
	*parquet.Reader
	schema *schema
	url    string
}

func (r reader) open(ctx context.Context, e *entry) (_ *dataFile, err error) {
	file := &dataFile{}
	if at := slices.IndexFunc(r.unpublished, func(s *schema) bool { return s.ID == e.File.SchemaID }); at >= 0 {
		file.schema = r.unpublished[at]
	} else if file.schema, err = r.schema(ctx, e.File.SchemaID); err != nil {
		return nil, err
	}
	paths, err := r.current.pathsOf(e)
	if err != nil {
		return nil, err
	}
	key := r.root + paths[0]
	file.url = r.store.URL(key)
	if file.Reader, err = parquet.Open(store.ReaderAt(ctx, r.store, key), e.File.Size); err != nil {
		return nil, fmt.Errorf("read %s: %w", file.url, err)
	}
	// Paimon's readers go by the names in the file's schema, so not every writer stores IDs.
	file.MatchByName()
	return file, nil
}

// read yields some row groups, or all for nil.
func (f *dataFile) read(records *rows.Schema, rowGroups []int) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		stored := &rows.Schema{}
		for _, wanted := range records.Fields {
			if at := f.schema.file.Index(wanted.ID); at >= 0 {
				had := f.schema.file.Fields[at]
				if stored.Fields = append(stored.Fields, had); !readableAs(had.Type, wanted.Type) {
					yield(rows.Batch{}, fmt.Errorf("%s has column %s as %v, which lakefeed cannot read as %v; rewrite the table with Paimon",
						f.url, wanted.Name, had.Type, wanted.Type))
					return
				}
			}
		}
		for b, err := range f.Read(stored, rowGroups) {
			if err != nil {
				yield(b, fmt.Errorf("read %s: %w", f.url, err))
				return
			}
			if !yield(rows.Conform(b, records), nil) {
				return
			}
		}
	}
}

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
func (r reader) concatenated(ctx context.Context, files []*entry, records *rows.Schema) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		for _, e := range files {
			file, err := r.open(ctx, e)
			if err != nil {
				yield(rows.Batch{}, err)
				return
			}
			for b, err := range file.read(records, nil) {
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

// withKey returns the records of the sort key and some other columns.
func (s *schema) withKey(ids []int) *rows.Schema {
	others := slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return slices.Contains(s.sortKey, id) })
	return s.recordsOf(s.stored.Project(slices.Concat(s.sortKey, others)))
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
	s := t.latest
	if s == nil {
		return nil
	}
	// The options that a writer must refuse change what the files mean.
	if _, err := readSettings(s.Options); err != nil {
		return err
	}
	if err := s.checkColumns(); err != nil {
		return err
	}
	if err := t.followFiles(ctx); err != nil {
		return err
	}
	r, records := reader{folder: t.folder, current: s}, s.withKey(s.storedIDs(columns))
	for _, at := range sortedPlaces(t.files.places) {
		if at.bucket < 0 {
			continue // postponed rows are not visible yet
		}
		for b, err := range r.merged(ctx, t.files.places[at], records, dropDeletes) {
			if err == nil {
				b, err = s.show(b, columns)
			}
			if err != nil || !yield(b, nil) {
				return err
			}
		}
	}
	return nil
}
