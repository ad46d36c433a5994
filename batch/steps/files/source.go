package files

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"lakefeed/batch/flow"
	"lakefeed/batch/steps/files/objects"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// source is the objects of one run.
type source struct {
	*reader
	run   *flow.Run
	store store.Store
	// decoder is nil when no object matches.
	decoder decoder
	// columns is the list that the format reads: a copy of reader.wanted, with a constant for each column that only
	// folders give.
	columns []text.Column
	// sample, if set, is read instead of the selection. Only hasColumn sets it.
	sample []store.Object
	// droppedFolders name the columns that DropFolderColumns has left out.
	droppedFolders []string
	// keys is set for JSON with a column list.
	keys *listedKeys
	// isOutput, if set, reports whether the run itself wrote an object, so that a slow listing skips it.
	isOutput func(key string) bool
}

// tableAdvice follows the reason why some files are not the rows of their table.
const tableAdvice = `export its rows with an engine that reads the table, ` +
	`or set "rawTableFiles": true to take the files as they are`

func (o *reader) Open(ctx context.Context, r *flow.Run) (flow.Source, error) {
	from, err := r.OpenStore(ctx, o.datasource)
	if err != nil {
		return nil, fmt.Errorf("the reader's datasource: %w", err)
	}
	s := &source{reader: o, run: r, store: from, columns: slices.Clone(o.wanted)}
	folders, found, err := s.inspect(ctx)
	if err != nil {
		return nil, err
	}
	if found {
		s.decoder, err = s.newDecoderWithFolders(ctx, folders)
		return s, err
	}
	if o.selection.AllowMissing {
		return s, nil
	}
	when := ""
	if !o.selection.From.IsZero() || !o.selection.Before.IsZero() {
		when = " within minLastModified and maxLastModified"
	}
	return nil, fmt.Errorf("no object matches %v%s; set successOnNoObject if that can happen "+
		"(names that start with _ or . are skipped unless the pattern spells them)", s, when)
}

// inspect lists the objects of every shard. It refuses the files of a lake table, and gathers the folders' columns.
func (s *source) inspect(ctx context.Context) (folders *folderNames, found bool, err error) {
	listing := s.selection.AllOutsideTables
	if s.rawTableFiles {
		listing = s.selection.All
	}
	folders = &folderNames{wanted: s.wanted, root: s.selection.Root()}
	for object, err := range listing(ctx, s.store) {
		if _, isTable := errors.AsType[*objects.TableError](err); isTable {
			err = fmt.Errorf("%w, whose files can hold replaced, deleted or uncommitted rows: %s", err, tableAdvice)
		}
		if err == nil {
			err = s.wrap(object, folders.add(object))
		}
		if err != nil {
			return nil, false, err
		}
		found = true
	}
	return folders, found, nil
}

// allObjects yields the objects of every shard. The schema is resolved from these, so that all shards get the same one.
func (s *source) allObjects(ctx context.Context) iter.Seq2[store.Object, error] {
	if s.sample == nil {
		return s.selection.All(ctx, s.store)
	}
	return func(yield func(store.Object, error) bool) {
		for _, object := range s.sample {
			if !yield(object, nil) {
				return
			}
		}
	}
}

// shardObjects yields the objects that this run reads: its shard's, without the run's own output.
func (s *source) shardObjects(ctx context.Context) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		for object, err := range s.allObjects(ctx) {
			isOutput := s.isOutput != nil && s.isOutput(object.Key)
			if err == nil && (isOutput || !s.run.Shard.Owns(object.Key)) {
				continue
			}
			if !yield(object, err) {
				return
			}
		}
	}
}

func (s *source) String() string {
	const maxShownPatterns = 3
	var names []string
	for _, pattern := range s.selection.Patterns[:min(maxShownPatterns, len(s.selection.Patterns))] {
		names = append(names, s.store.URL(pattern.String()))
	}
	if more := len(s.selection.Patterns) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return strings.Join(names, ", ")
}

func (s *source) Schema() *rows.Schema {
	if s.decoder == nil {
		return nil
	}
	return s.decoder.schema()
}

func (s *source) Survey(ctx context.Context, visit func(string, int64)) error {
	for object, err := range s.shardObjects(ctx) {
		if err != nil {
			return err
		}
		visit(s.store.URL(object.Key), object.Size)
	}
	return nil
}

func (s *source) Splits(ctx context.Context) iter.Seq2[flow.Split, error] {
	return func(yield func(flow.Split, error) bool) {
		for object, err := range s.shardObjects(ctx) {
			if err != nil {
				yield(flow.Split{}, err)
				return
			}
			s.run.Objects.Add(1)
			s.run.ObjectBytes.Add(object.Size)
			for split, err := range s.decoder.splits(ctx, object) {
				if !yield(split, err) {
					return
				}
			}
		}
	}
}

// Files implements flow.FileSource.
func (s *source) Files(ctx context.Context) iter.Seq2[flow.File, error] {
	return func(yield func(flow.File, error) bool) {
		for object, err := range s.allObjects(ctx) {
			if !yield(flow.File{URL: s.store.URL(object.Key), Modified: object.Modified}, err) {
				return
			}
		}
	}
}

// ConstantColumns implements flow.ConstantSource.
func (s *source) ConstantColumns() []bool {
	constants := make([]bool, len(s.wanted))
	for i, column := range s.wanted {
		constants[i] = column.Constant != nil
	}
	return constants
}

// CheckRead implements flow.CheckedSource.
func (s *source) CheckRead(ctx context.Context) error {
	if s.keys == nil {
		return nil
	}
	return s.keys.check(ctx)
}

// openUncounted opens an object for a pass that does not count as the run's progress.
func (s *source) openUncounted(ctx context.Context, object store.Object) *objects.File {
	return objects.Open(ctx, s.store, object, new(atomic.Int64))
}

// wrap names the object in an error.
func (s *source) wrap(object store.Object, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading %s: %w", s.store.URL(object.Key), err)
}
