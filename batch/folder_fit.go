package batch

import (
	"fmt"
	"slices"

	"lakefeed/batch/objects"
	"lakefeed/formats/rows"
)

// listedWidth returns how many columns a writer's script lists, or 0 if it takes the reader's.
func listedWidth(w writer) int {
	switch w := w.(type) {
	case *tableWriter:
		return len(w.fields)
	case *objectWriter:
		switch format := w.format.(type) {
		case *textOutput:
			return max(len(format.fields), len(format.options.Header))
		case *orcOutput:
			return len(format.fields)
		case *parquetOutput:
			if format.message != nil {
				return len(format.message.Fields)
			}
			return len(format.fields)
		}
	}
	return 0
}

// leaveOutFolders drops the columns that folders add, if the writer lists only as many as the files have.
func (s *objectSource) leaveOutFolders(width int) {
	d, hasFolders := s.decoder.(*folderDecoder)
	if !hasFolders || width != len(d.files.schema().Fields) || width == len(d.fields.Fields) {
		return
	}
	note := fmt.Sprintf("the writer lists only the files' columns, and not the folders' %s",
		fieldNames(d.fields.Fields[width:]))
	s.run.notes = append(s.run.notes, note)
	for _, field := range d.fields.Fields[width:] {
		s.spareFolders = append(s.spareFolders, field.Name)
	}
	d.fields = d.files.schema()
	d.columns = slices.DeleteFunc(d.columns, func(c folderColumn) bool { return !c.inFiles })
}

// addFolder gives ["*"] the column of a folder that it has left out, and reports whether there is one.
func (s *objectSource) addFolder(name string) bool {
	var spare []rows.Field
	for _, partition := range objects.Partitions(s.selection.Root()) {
		spare = append(spare, rows.Field{Name: partition.Name})
	}
	for _, folder := range s.spareFolders {
		spare = append(spare, rows.Field{Name: folder})
	}
	fields := s.schema().Fields
	if len(s.wanted) > 0 || len(fields) == 0 || findField(spare, name) < 0 || findField(fields, name) >= 0 {
		return false
	}
	d, hasFolders := s.decoder.(*folderDecoder)
	if !hasFolders {
		d = &folderDecoder{source: s, files: s.decoder}
		s.decoder = d
	}
	column := folderColumn{name: name, position: len(fields)}
	column.options.Zone = s.run.zone
	d.columns = append(d.columns, column)
	d.fields = newSchema(append(slices.Clip(fields), rows.Field{Name: name, Type: stringType}))
	return true
}

// takeFolders has folders fill the table's columns that the job would leave null, as sales/dt=1 does dt.
// It returns the input's schema with those columns. The writer must be the run's own copy.
func (t *tableWriter) takeFolders(r *run, from, stored *rows.Schema) *rows.Schema {
	files, isFiles := r.input.(*objectSource)
	if !isFiles {
		return from
	}
	names := slices.Clone(t.key)
	for _, field := range t.layout.PartitionBy {
		names = append(names, field.Column)
	}
	if stored != nil {
		for _, field := range stored.Fields {
			names = append(names, field.Name)
		}
	}
	for _, name := range names {
		if t.givesPartition(name) || findField(t.fields, name) >= 0 {
			continue
		}
		added := files.addFolder(name)
		if added && t.fields != nil {
			t.fields = append(slices.Clip(t.fields), rows.Field{Name: name})
		}
	}
	return files.schema()
}
