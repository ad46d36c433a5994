package files

import (
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/steps/files/objects"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// DropFolderColumns implements flow.FolderSource.
func (s *source) DropFolderColumns(count int) {
	d, hasFolders := s.decoder.(*folderDecoder)
	if !hasFolders || count != len(d.files.schema().Fields) || count == len(d.jobSchema.Fields) {
		return
	}
	dropped := d.jobSchema.Fields[count:]
	s.run.Notes.Addf("the writer lists only the files' columns, and not the folders' %s", flow.FieldNames(dropped))
	for _, field := range dropped {
		s.droppedFolders = append(s.droppedFolders, field.Name)
	}
	d.jobSchema = d.files.schema()
	d.columns = slices.DeleteFunc(d.columns, func(c folderColumn) bool { return !c.inFiles })
}

// AddFolderColumn implements flow.FolderSource. It works only for a reader of all columns. Such a reader leaves out the
// folders that its pattern names literally, as dt=1 in sales/dt=1/*, and those that DropFolderColumns removed.
func (s *source) AddFolderColumn(name string) bool {
	leftOut := slices.Clone(s.droppedFolders)
	for _, partition := range objects.Partitions(s.selection.Root()) {
		leftOut = append(leftOut, partition.Name)
	}
	isLeftOut := slices.ContainsFunc(leftOut, func(folder string) bool { return strings.EqualFold(folder, name) })
	fields := s.Schema().Fields
	if !isLeftOut || len(s.wanted) > 0 || len(fields) == 0 || flow.FindField(fields, name) >= 0 {
		return false
	}
	d, hasFolders := s.decoder.(*folderDecoder)
	if !hasFolders {
		d = &folderDecoder{source: s, files: s.decoder}
		s.decoder = d
	}
	column := folderColumn{name: name, position: len(fields), options: text.CastOptions{Zone: s.run.Zone}}
	d.columns = append(d.columns, column)
	d.jobSchema = flow.NewSchema(append(slices.Clip(fields), rows.Field{Name: name, Type: flow.StringType}))
	return true
}
