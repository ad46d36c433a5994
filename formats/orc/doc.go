// Package orc reads and writes ORC files, versions 0.11 and 0.12, as batches of rows. Start at Open or NewWriter.
// It is written here because Go has no maintained ORC library.
//
// The terms are ORC's. A file is a series of stripes, and then its tail: a footer and a postscript. Types are numbered
// depth first from the root, and that number is the column's ID. In each stripe a column has a few streams, such as
// PRESENT for its nulls, DATA and LENGTH. A stream is stored as chunks, each of which is one compressed block.
// Integers, bytes and bits are run-length encoded.
//
// Reading goes through tail.go, stripe.go, input.go, rle_read.go and decode.go.
// Writing goes through writer.go, encode.go, rle_write.go and output.go.
package orc
