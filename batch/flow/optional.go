package flow

import (
	"context"
	"iter"
	"time"
)

// These interfaces are optional. A transformer hides those of its source, so assert them on Untransformed(source).
// FolderSource is the exception.

// ConstantSource is a source in which the script itself gives the values of some columns.
type ConstantSource interface {
	// ConstantColumns reports, by position, which columns those are. It may leave out columns at the end.
	ConstantColumns() []bool
}

// FileSource is a source that reads files.
type FileSource interface {
	// Files yields the input files of all shards, not only this run's.
	Files(ctx context.Context) iter.Seq2[File, error]
}

// File is a file of a FileSource.
type File struct {
	URL      string
	Modified time.Time
}

// FolderSource is a source that takes columns from name=value folders. Both methods change its schema, so they can
// be used only before it is read, and only if the job has no transformer.
type FolderSource interface {
	// DropFolderColumns removes the folders' columns from the schema, if the files alone have count columns.
	DropFolderColumns(count int)
	// AddFolderColumn appends the column of a folder that the schema leaves out, and reports whether there is one.
	AddFolderColumn(name string) bool
}

// CheckedSource is a source with a check that needs all of its records.
type CheckedSource interface {
	// CheckRead is called after the last chunk and before the commit. An error fails the run.
	CheckRead(ctx context.Context) error
}

// WindowedSource is a source that can read an incremental window.
type WindowedSource interface {
	// Window returns nil unless a window restricts all of the input.
	Window() *Window
}

// Window is the rows of a table whose value in one column lies between two bounds, such as yesterday's.
//
// A scheduler may repeat a run, so appending a window twice must not double its rows. In a lake table with a key, the
// key ensures that. A lake table without a key gets only the rows that it lacks. Output files carry the Tag in their
// names, and replace older files with the same tag.
type Window struct {
	// Tag is the same for two runs that ask the same source for the same rows.
	Tag [8]byte
	// Column is the name of the column, and Position its place in the source's schema, or -1 if it is not read.
	Column   string
	Position int
	// From and To are the bounds as the script gives them. An empty bound means no limit on that side.
	From, To string
	// ParseTime reads a bound as an instant, and as a wall-clock time in UTC.
	ParseTime func(bound string) (instant, clock time.Time, ok bool)
}

// ColumnListWriter is a writer whose script may list its columns.
type ColumnListWriter interface {
	// ListedColumns returns how many columns the script lists, or 0 if the writer takes the reader's.
	ListedColumns() int
}

// StartingWriter is a writer with work to do before the source is read.
type StartingWriter interface {
	// Start returns the writer that the run is to open. A dry run does not call it.
	Start(ctx context.Context, r *Run) (Writer, error)
}

// PrintingWriter is a writer that can use standard output.
type PrintingWriter interface {
	PrintsRows() bool
}

// ReplacingSink is a sink that can name the objects that its commit would delete or overwrite.
type ReplacingSink interface {
	Replaced(ctx context.Context, visit func(name string)) error
}
