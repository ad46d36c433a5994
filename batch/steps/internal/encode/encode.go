// Package encode writes a job's rows as text, Parquet or ORC, for the steps that make files or print.
//
// A Format holds a writer step's parameters. Bound to the reader's columns it gives an Encoder, which makes a File
// for each object. Start at Format.
package encode

import (
	"io"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// Format is a way to write files, as a script has set it up.
type Format interface {
	// Bind fits the format to the reader's columns.
	Bind(from *rows.Schema) (Encoder, error)
	// ListedColumns returns how many columns the script lists, or 0 if the format takes the reader's.
	ListedColumns() int
}

// Encoder writes the rows of one schema.
type Encoder interface {
	// Prepare implements flow.Sink.Prepare: it converts a chunk, rejects rows that do not fit, and may run
	// concurrently.
	Prepare(c *flow.Chunk) error
	// GroupBytes is the target size in memory of a group: the chunks that one File.Write gets.
	GroupBytes() int64
	// NewFile starts a file. It returns nil and no error if the columns are unknown and the format needs them.
	NewFile(out io.Writer, name string) (File, error)
}

// File is one object's content while it is written.
type File interface {
	// Write writes prepared chunks until the file has maxBytes, and returns the rest. It may modify the chunks.
	Write(chunks []*flow.Chunk, maxBytes int64) (rest []*flow.Chunk, err error)
	Close() error
}

// byPosition pairs the reader's columns with the writer's, as DataWorks does. dateFormat is the writer's.
func byPosition(from, to *rows.Schema, dateFormat string, zone *time.Location) (*flow.Mapping, error) {
	m := &flow.Mapping{To: to}
	if len(from.Fields) == 0 {
		return m, nil // the input is empty
	}
	if len(from.Fields) != len(to.Fields) {
		return nil, columnlist.CountError(from, len(to.Fields))
	}
	for i, field := range to.Fields {
		// The script has declared the new type, so a struct takes only the members that it names.
		options := text.CastOptions{Zone: zone, DropMembers: true}
		becomesText := field.Type.Kind == rows.String || field.Type.Kind == rows.Binary
		if becomesText && flow.IsTime(from.Fields[i].Type) {
			options.Pattern = dateFormat
		}
		m.Sources = append(m.Sources, flow.ColumnSource{Index: i, Options: options})
	}
	return m, m.Check(from)
}
