package grid

import "golang.org/x/sys/cpu"

// Enabled says that the processor has the kernels' instructions. Tests clear it to compare with the general path.
var Enabled = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

//go:noescape
func cutJSON(record []byte, leads []lead, spans *span) int

// cutLine returns the size of the line with its end, or 0. It refuses one that comes near the end of text.
//
//go:noescape
func cutLine(text []byte, spans *span, fields int, s *syntax) int

// plainValues counts the first of these spans that hold a literal, a number without an exponent, or a string without escapes.
//
//go:noescape
func plainValues(record []byte, spans []span, of []int) int

// integers takes those without a plus sign or a needless 0, except -0.
//
//go:noescape
func integers(out []int64, from cells) int

// doubles takes the same, with a fraction or without, of at most 15 digits. Those are exact, as is the power of ten,
// so the division rounds only once.
//
//go:noescape
func doubles(out []int64, from cells) int

// booleans takes true and false.
//
//go:noescape
func booleans(out []int64, from cells) int

// texts appends within the capacity of bytes, and notes where each ends.
//
//go:noescape
func texts(ends []int64, from cells, bytes []byte, flags uint32) int
