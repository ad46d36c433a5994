// Package files is the steps oss, s3 and cos, which read and write files in an object store or a local folder. The
// three are the same: the datasource alone says which store is meant.
//
// Reading starts at NewReader. A source lists the objects (package objects), and has its format resolve one schema
// for all of them, which gives a decoder. text.go is the format for CSV, text and JSON, and columnar*.go that for
// Parquet and ORC. folder_columns.go adds the columns of name=value folders, around any decoder.
//
// Writing starts at NewWriter. A sink writes objects under new names, on a few lanes in parallel, and deletes the old
// ones only when all are complete. A lane is one goroutine that writes a series of objects. A group is the chunks that
// a lane writes at a time, such as one Parquet row group. The scope is the key prefix of the old objects that
// writeMode deletes or checks for.
package files
