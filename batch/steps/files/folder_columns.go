package files

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/batch/flow"
	"lakefeed/batch/steps/files/objects"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
	"lakefeed/internal/retry"
)

const (
	// maxFolderColumns is far above the depth of any partitioning. More names mean that = has another use.
	maxFolderColumns = 100
	// maxSampledObjects is how many files are checked for a column that a folder also gives. One is not enough, because
	// a file may have no rows.
	maxSampledObjects = 8
)

// folderNames gathers the names of the name=value folders that are to be columns.
type folderNames struct {
	// wanted is the reader's column list, or empty for all columns.
	wanted []text.Column
	// root is the folder that the reader's patterns name literally. As in Spark, the name=value folders in root give no
	// columns unless the job lists them.
	root string

	names []string
	// samples are the first objects below each name's folders.
	samples [][]store.Object
}

func (f *folderNames) add(object store.Object) error {
	if object.Size == 0 {
		return nil
	}
	path := object.Key
	if len(f.wanted) == 0 {
		path = path[min(len(f.root), len(path)):]
	}
	for _, partition := range objects.Partitions(path) {
		isSame := func(name string) bool { return strings.EqualFold(name, partition.Name) }
		isWanted := func(c text.Column) bool { return isByName(c) && isSame(c.Name) }
		if len(f.wanted) > 0 && !slices.ContainsFunc(f.wanted, isWanted) {
			continue
		}
		switch at := slices.IndexFunc(f.names, isSame); {
		case at < 0 && len(f.names) == maxFolderColumns:
			return fmt.Errorf("name=value folders give more than %d columns: list the columns to read", len(f.names))
		case at < 0:
			f.names = append(f.names, partition.Name)
			f.samples = append(f.samples, []store.Object{object})
		case len(f.samples[at]) < maxSampledObjects:
			f.samples[at] = append(f.samples[at], object)
		}
	}
	return nil
}

func isByName(c text.Column) bool { return c.Constant == nil && c.Index == text.ByName }

// folderColumn is a column that name=value folders give.
type folderColumn struct {
	name string
	// position is the column's index in the decoder's schema.
	position int
	options  text.CastOptions
	// inFiles says that the files have the column too. The folder then fills only its nulls.
	inFiles bool
	// isJSONKey marks a listed key of JSON, which any or all records may lack. A folder's value that does not fit the
	// column's type is an error only where it has to fill in for the key.
	isJSONKey bool
}

// folderValue is what an object's folder gives a column.
type folderValue struct {
	// value has one row. It is null if there is no such folder, or if the folder's text did not convert.
	value arrow.Array
	// fault is the conversion error, if any.
	fault error
}

// folderDecoder adds the values of folders to the rows of any format.
type folderDecoder struct {
	// files decodes the files' own columns. jobSchema has the folders' columns as well.
	files     decoder
	source    *source
	jobSchema *rows.Schema
	columns   []folderColumn
}

// newDecoderWithFolders resolves the schema of the files together with the columns of their folders.
func (s *source) newDecoderWithFolders(ctx context.Context, folders *folderNames) (_ decoder, err error) {
	d := &folderDecoder{source: s}
	d.columns, err = s.listedFolderColumns(ctx, folders)
	if err != nil {
		return nil, err
	}
	d.files, err = s.format.newDecoder(ctx, s)
	if err != nil {
		return nil, err
	}
	// A key that a folder fills is not misspelt, even if no record has it.
	if s.keys != nil {
		for _, column := range d.columns {
			s.keys.hasValue[column.position].Store(true)
		}
	}
	fields := d.files.schema().Fields
	if len(folders.names) == 0 || len(fields) == 0 {
		return d.files, nil
	}
	if len(s.wanted) == 0 {
		for _, name := range folders.names {
			at := flow.FindField(fields, name)
			column := folderColumn{name: name, position: at, inFiles: at >= 0}
			column.options.Zone = s.run.Zone
			if at < 0 {
				column.position = len(fields)
				fields = append(slices.Clip(fields), rows.Field{Name: name, Type: flow.StringType})
			}
			d.columns = append(d.columns, column)
		}
	}
	d.jobSchema = flow.NewSchema(fields)
	return d, nil
}

// listedFolderColumns returns the listed columns that folders give. It also changes s.columns: each such column that
// the files lack becomes a constant, so that the format does not look for it.
func (s *source) listedFolderColumns(ctx context.Context, folders *folderNames) ([]folderColumn, error) {
	var taken []folderColumn
	for i, column := range s.wanted {
		at := slices.IndexFunc(folders.names, func(name string) bool { return strings.EqualFold(name, column.Name) })
		if at < 0 || !isByName(column) {
			continue
		}
		// Any record of JSON may have the key, so no sample can rule that out.
		isJSONKey := s.readsOtherKeys(folders)
		inFiles := isJSONKey
		if !inFiles {
			var err error
			inFiles, err = s.hasColumn(ctx, folders.samples[at], column)
			if err != nil {
				return nil, err
			}
		}
		if !inFiles {
			s.columns[i].Constant = new("")
		}
		options := text.CastOptions{Pattern: column.Pattern, Zone: s.run.Zone}
		taken = append(taken, folderColumn{
			name: column.Name, position: i, options: options, inFiles: inFiles, isJSONKey: isJSONKey,
		})
	}
	return taken, nil
}

// readsOtherKeys reports whether the job lists a key of JSON records that no folder gives.
func (s *source) readsOtherKeys(folders *folderNames) bool {
	input, isText := s.format.(*textFormat)
	return isText && input.isJSON() && slices.ContainsFunc(s.wanted, func(c text.Column) bool {
		isFolder := func(name string) bool { return strings.EqualFold(name, c.Name) }
		return isByName(c) && !slices.ContainsFunc(folders.names, isFolder)
	})
}

// hasColumn reports whether the format can read the column from the sample. A permanent error counts as no; if it has
// another cause, reading the objects reports it later.
func (s *source) hasColumn(ctx context.Context, sample []store.Object, column text.Column) (bool, error) {
	// The trial has its own run, so that it leaves no notes.
	trial := &source{reader: s.reader, run: s.run.NewRun(), store: s.store}
	trial.columns = []text.Column{column}
	trial.sample = sample
	_, err := s.format.newDecoder(ctx, trial)
	if retry.IsTransient(err) {
		return false, err
	}
	return err == nil, ctx.Err()
}

func (d *folderDecoder) schema() *rows.Schema { return d.jobSchema }

func (d *folderDecoder) splits(ctx context.Context, object store.Object) iter.Seq2[flow.Split, error] {
	if object.Size == 0 {
		return d.files.splits(ctx, object)
	}
	return func(yield func(flow.Split, error) bool) {
		values, err := d.valuesOf(object.Key)
		if err != nil {
			yield(flow.Split{}, d.source.wrap(object, err))
			return
		}
		for split, err := range d.files.splits(ctx, object) {
			if !yield(d.extend(split, values), err) {
				return
			}
		}
	}
}

// valuesOf returns what an object's folders give each column.
func (d *folderDecoder) valuesOf(key string) ([]folderValue, error) {
	partitions := objects.Partitions(key)
	// Of two folders with one name, the inner one counts.
	slices.Reverse(partitions)
	values := make([]folderValue, len(d.columns))
	for i, column := range d.columns {
		values[i] = column.valueIn(partitions, d.jobSchema.Fields[column.position].Type)
		if values[i].fault != nil && !column.inFiles {
			return nil, values[i].fault
		}
	}
	return values, nil
}

// valueIn converts the value of the first folder that has the column's name.
func (c folderColumn) valueIn(partitions []objects.Partition, t rows.Type) folderValue {
	at := slices.IndexFunc(partitions, func(p objects.Partition) bool { return strings.EqualFold(p.Name, c.name) })
	if at < 0 || partitions[at].Null {
		return folderValue{value: rows.Nulls(t, 1)}
	}
	value, err := flow.Constant(partitions[at].Value, t, c.options)
	if err != nil {
		return folderValue{value: rows.Nulls(t, 1), fault: fmt.Errorf("the folder of column %q: %w", c.name, err)}
	}
	return folderValue{value: value}
}

// extend returns a split whose chunks also have the values of their folders.
func (d *folderDecoder) extend(split flow.Split, values []folderValue) flow.Split {
	fill := func(c *flow.Chunk) (err error) {
		c.Batch, err = d.fill(c.Batch, values)
		if err != nil {
			return fmt.Errorf("reading %s: %w", c.Object, err)
		}
		return nil
	}
	return flow.Split{
		Memory: split.Memory,
		Read: func(ctx context.Context, emit flow.Emit) error {
			return split.Read(ctx, func(piece flow.Piece) error { return emit(piece.Then(fill)) })
		},
	}
}

// fill returns the batch with the folders' values in their columns, wherever the file has none.
func (d *folderDecoder) fill(batch rows.Batch, values []folderValue) (rows.Batch, error) {
	filled := rows.Batch{Schema: d.jobSchema, Columns: make([]arrow.Array, len(d.jobSchema.Fields)), Len: batch.Len}
	copy(filled.Columns, batch.Columns)
	for i, column := range d.columns {
		own := filled.Columns[column.position]
		if column.inFiles && own.NullN() == 0 {
			continue
		}
		if column.isJSONKey && values[i].fault != nil {
			return filled, values[i].fault
		}
		// The zero Ref picks the folder's value.
		sources := []arrow.Array{values[i].value}
		picks := make([]rows.Ref, batch.Len)
		if column.inFiles {
			sources = append(sources, own)
			for row := range picks {
				if own.IsValid(row) {
					picks[row] = rows.Ref{Batch: 1, Row: int32(row)}
				}
			}
		}
		filled.Columns[column.position] = rows.GatherColumn(d.jobSchema.Fields[column.position].Type, sources, picks)
	}
	return filled, nil
}
