package grid

import "golang.org/x/sys/cpu"

// Enabled says that the processor has the kernels' instructions. Tests clear it to compare with the general path.
var Enabled = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// matchJSON compares a record with a template's literals, and fills in the spans of the values between them.
//
//go:noescape
func matchJSON(record []byte, literals []literal, spans *span) int

// splitLine fills in the spans of one line's fields, and returns the line's size with its end. It returns 0 for a line
// that it cannot take, which includes one near the end of text.
//
//go:noescape
func splitLine(text []byte, spans *span, fields int, s *syntax) int

// plainValues takes indexes into spans. It counts how many of them, from the first on, select surely valid JSON: null,
// a boolean, a number without an exponent, or a string without escapes.
//
//go:noescape
func plainValues(record []byte, spans []span, of []int) int

// The four converters below fill their output from the cells until they meet one that they do not take. They return
// the number that they converted.

// integers takes an integer with no plus sign and no leading zero, but not -0.
//
//go:noescape
func integers(out []int64, from cells) int

// doubles takes the same with an optional fraction, up to 15 digits in all. A double holds those digits and the power
// of ten exactly, so the division rounds only once.
//
//go:noescape
func doubles(out []int64, from cells) int

// booleans takes true and false.
//
//go:noescape
func booleans(out []int64, from cells) int

// texts takes a cell with these flags. It copies the text into the spare capacity of bytes, and its end into ends.
//
//go:noescape
func texts(ends []int64, from cells, bytes []byte, flags uint32) int
