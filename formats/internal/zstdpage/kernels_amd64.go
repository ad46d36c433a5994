package zstdpage

import "golang.org/x/sys/cpu"

// hasKernels chooses the inner loops in assembly. They give the same bytes as the portable ones.
var hasKernels = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

func codeMatches(b *block, segment []byte, anchor int, matches []match) int {
	if hasKernels {
		return codeMatchesAVX2(b, &segment[origin], anchor-origin, matches)
	}
	return codeMatchesPortably(b, segment, anchor, matches)
}

func writeSequences(c *coder, tables *[3]table, sequences []sequence, out []byte) {
	if hasKernels {
		writeSequencesBMI2(c, tables, sequences, out)
	} else {
		writeSequencesPortably(c, tables, sequences, out)
	}
}

//go:noescape
func codeMatchesAVX2(b *block, data *byte, anchor int, matches []match) int

//go:noescape
func writeSequencesBMI2(c *coder, tables *[3]table, sequences []sequence, out []byte)
