// Package parquet writes batches as Parquet files with field IDs, and reads the files of tables.
// Start at Writer and Reader. Package external, below this one, reads the files that users bring.
// Both readers are thin: they map types, and leave the bytes to internal/decode.
//
// The terms are Parquet's. A leaf is a primitive column, and a chunk is one leaf of one row group, stored as pages.
// To shred a column is to split it into leaves, each with definition and repetition levels that record the nulls and
// lists above it. A row group passes through shred.go, chunk.go and writer.go, and footer.go describes it.
package parquet
