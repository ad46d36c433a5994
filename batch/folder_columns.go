package batch

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/batch/objects"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

const (
	// maxFolderColumns is far above the depth of any partitioning. More names mean that = has another use.
	maxFolderColumns = 100
	// sampledObjects show whether the files have a folder's column too. The first few may have no rows.
	sampledObjects = 8
)

// folderNames gathers the names of the name=value folders that are to be columns.
type folderNames struct {
	// wanted is the reader's column list, or empty for all columns.
	wanted []text.Column
	// root is spelt out by the job. As in Spark, its own folders are not among all columns.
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
		case len(f.samples[at]) < sampledObjects:
			f.samples[at] = append(f.samples[at], object)
		}
	}
	return nil
}

func isByName(c text.Column) bool { return c.Constant == nil && c.Index == text.ByName }

// folderColumn is a column that name=value folders give.
type folderColumn struct {
	name     string
	position int
	options  text.CastOptions
	// inFiles says that the files have the column too. The folder then fills only its nulls.
	inFiles bool
	// isKey marks a listed key of JSON, which the records may all lack. The folder must fit where it fills one.
	isKey bool
}

// folderValue is what an object's folder gives a column.
type folderValue struct {
	// value has one row. It is null where there is no such folder, or fault is set.
	value arrow.Array
	fault error
}

// folderDecoder adds the values of folders to the rows of any format.
type folderDecoder struct {
	files   decoder
	source  *objectSource
	fields  *rows.Schema
	columns []folderColumn
}

// pinWithFolders settles the schema of the files together with the columns of their folders.
func (s *objectSource) pinWithFolders(ctx context.Context, folders *folderNames) (_ decoder, err error) {
	d := &folderDecoder{source: s}
	if d.columns, err = s.takeListedFolders(ctx, folders); err != nil {
		return nil, err
	}
	if d.files, err = s.format.pin(ctx, s); err != nil {
		return nil, err
	}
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
			at := findField(fields, name)
			column := folderColumn{name: name, position: at, inFiles: at >= 0}
			column.options.Zone = s.run.zone
			if at < 0 {
				column.position = len(fields)
				fields = append(slices.Clip(fields), rows.Field{Name: name, Type: stringType})
			}
			d.columns = append(d.columns, column)
		}
	}
	d.fields = newSchema(fields)
	return d, nil
}

// takeListedFolders returns the listed columns that folders give. In s.columns, a constant
// takes the place of each that the files lack, so that the format does not look for it.
func (s *objectSource) takeListedFolders(ctx context.Context, folders *folderNames) ([]folderColumn, error) {
	var taken []folderColumn
	for i, column := range s.wanted {
		at := slices.IndexFunc(folders.names, func(name string) bool { return strings.EqualFold(name, column.Name) })
		if at < 0 || !isByName(column) {
			continue
		}
		// Any record of JSON may have the key, so no sample can rule that out.
		isKey := s.readsOtherKeys(folders)
		inFiles := isKey
		if !inFiles {
			var err error
			if inFiles, err = s.hasColumn(ctx, folders.samples[at], column); err != nil {
				return nil, err
			}
		}
		if !inFiles {
			s.columns[i].Constant = new("")
		}
		options := text.CastOptions{Pattern: column.Pattern, Zone: s.run.zone}
		taken = append(taken, folderColumn{
			name: column.Name, position: i, options: options, inFiles: inFiles, isKey: isKey,
		})
	}
	return taken, nil
}

// readsOtherKeys reports whether the job lists a key of JSON records that no folder gives.
func (s *objectSource) readsOtherKeys(folders *folderNames) bool {
	input, isText := s.format.(*textInput)
	return isText && input.isJSON() && slices.ContainsFunc(s.wanted, func(c text.Column) bool {
		isFolder := func(name string) bool { return strings.EqualFold(name, c.Name) }
		return isByName(c) && !slices.ContainsFunc(folders.names, isFolder)
	})
}

// hasColumn reports whether the format can read one column from some objects.
// Whatever else is wrong with them shows when they are read.
func (s *objectSource) hasColumn(ctx context.Context, sample []store.Object, column text.Column) (bool, error) {
	// The trial has its own run, so that it leaves no notes.
	trial := &objectSource{objectReader: s.objectReader, run: s.run.newRun(nil), store: s.store}
	trial.columns, trial.only = []text.Column{column}, sample
	_, err := s.format.pin(ctx, trial)
	if errors.Is(err, store.ErrUnavailable) {
		return false, err
	}
	return err == nil, ctx.Err()
}

func (d *folderDecoder) schema() *rows.Schema { return d.fields }

func (d *folderDecoder) splits(ctx context.Context, object store.Object) iter.Seq2[split, error] {
	if object.Size == 0 {
		return d.files.splits(ctx, object)
	}
	return func(yield func(split, error) bool) {
		values, err := d.valuesOf(object.Key)
		if err != nil {
			yield(split{}, d.source.blame(object, err))
			return
		}
		for part, err := range d.files.splits(ctx, object) {
			if !yield(d.extend(part, values), err) {
				return
			}
		}
	}
}

// valuesOf returns a value for each column.
func (d *folderDecoder) valuesOf(key string) ([]folderValue, error) {
	partitions := objects.Partitions(key)
	values := make([]folderValue, len(d.columns))
	for i, column := range d.columns {
		t := d.fields.Fields[column.position].Type
		values[i].value = rows.Nulls(t, 1)
		// Of two folders with one name, the inner one counts.
		for _, partition := range slices.Backward(partitions) {
			if !strings.EqualFold(partition.Name, column.name) {
				continue
			}
			if partition.Null {
				break
			}
			value, err := constant(partition.Value, t, column.options)
			if err == nil {
				values[i].value = value
				break
			}
			values[i].fault = fmt.Errorf("the folder of column %q: %w", column.name, err)
			if !column.inFiles {
				return nil, values[i].fault
			}
			break
		}
	}
	return values, nil
}

// extend makes a split's chunks take the values of their folders.
func (d *folderDecoder) extend(part split, values []folderValue) split {
	read := part.read
	part.read = func(ctx context.Context, emit func(piece) error) error {
		return read(ctx, func(decode piece) error {
			return emit(func() (*chunk, error) {
				c, err := decode()
				if err != nil {
					return nil, err
				}
				if c.batch, err = d.fill(c.batch, values); err != nil {
					return nil, fmt.Errorf("reading %s: %w", c.object, err)
				}
				return c, nil
			})
		})
	}
	return part
}

func (d *folderDecoder) fill(batch rows.Batch, values []folderValue) (rows.Batch, error) {
	filled := rows.Batch{Schema: d.fields, Columns: make([]arrow.Array, len(d.fields.Fields)), Len: batch.Len}
	copy(filled.Columns, batch.Columns)
	for i, column := range d.columns {
		own := filled.Columns[column.position]
		if column.inFiles && own.NullN() == 0 {
			continue
		}
		if column.isKey && values[i].fault != nil {
			return filled, values[i].fault
		}
		// The zero Ref picks the folder's value.
		sources, picks := []arrow.Array{values[i].value}, make([]rows.Ref, batch.Len)
		if column.inFiles {
			sources = append(sources, own)
			for row := range picks {
				if own.IsValid(row) {
					picks[row] = rows.Ref{Batch: 1, Row: int32(row)}
				}
			}
		}
		filled.Columns[column.position] = rows.GatherColumn(d.fields.Fields[column.position].Type, sources, picks)
	}
	return filled, nil
}
