// Package thrift reads and writes Thrift's compact protocol, in which Parquet stores footers and page headers.
// Start at Reader and Writer. The caller supplies the field IDs, from parquet.thrift in the Parquet specification.
//
// The generated code in Arrow does not serve: its structs are internal to Arrow, it allocates for a list's count
// before it reads the elements, and it parses a whole footer at once, into five times its size.
package thrift

// Type is the type of a value, numbered as the compact protocol numbers it.
type Type byte

// The exported types are those of which Parquet has lists.
const (
	typeStop Type = iota
	typeTrue
	typeFalse
	typeI8
	typeI16
	I32
	typeI64
	typeDouble
	Binary
	typeList
	typeSet
	_ // Parquet has no maps.
	Struct
)

// longList is the count in a list's header which says that the real count follows.
const longList = 15
