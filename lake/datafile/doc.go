// Package datafile writes and reads the Parquet data files of every table format.
//
// A file is open while rows can be added to it. Finishing it writes the footer, hands its statistics to the
// format, and stores it. It is then unpublished until a commit refers to it. A format supplies the file's key
// and turns the statistics into its own manifest entry.
//
// Start at Writer, which is one open file. OpenFiles keeps a Writer for each partition within limits of size,
// count and memory. Unpublished remembers what to delete if no commit follows. Open and Read read a file back.
package datafile
