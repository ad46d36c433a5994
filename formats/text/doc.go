// Package text reads and writes the text files of batch jobs: CSV, plain delimited text, JSON and JSON Lines.
//
// Start at options.go, and then at Decoder or Encoder. Cast converts a column by the rules that both follow.
//
// # Reading
//
// Make a Decoder for the job, and Open each file. One goroutine calls Reader.Next, which cuts the file into Blocks of
// whole records, and any number call Block.Parse.
//
// Open examines the head of the file, its first 256 KiB, for whatever the job leaves unsaid (file_start.go). It detects
// the delimiter, the way to escape quotes and the header (the files *_detection.go), and the result is a fileLayout.
// Where the file leaves two readings open, it is refused with the setting that would decide. parse_delimited.go and
// parse_json.go convert a block's records, and fastpath.go does so faster for those that share one layout.
//
// # Writing
//
// Make an Encoder, call Encode from any number of goroutines, and pass the results to a Writer for each file.
//
// # Terms
//
//   - A dirty record, as in DataWorks, is one that cannot be converted. It is reported, and the file goes on.
//   - An entry is one file inside a zip archive. Any other input has a single entry with no name.
//   - A title is the lines that some exports put above the header.
//   - A dialect is the delimiters, quote and escapes of a CSV file.
//   - A text is final if nothing follows it in the file. Any other text may end inside a record.
//
// # Sub-packages
//
//   - charset converts between UTF-8 and other encodings, and refuses what it cannot convert.
//   - compression unpacks and packs gzip, bzip2, zip and zstd.
package text
