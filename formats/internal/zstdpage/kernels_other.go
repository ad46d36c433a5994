//go:build !amd64

package zstdpage

var hasKernels = false

var (
	codeMatches    = codeMatchesPortably
	writeSequences = writeSequencesPortably
)
