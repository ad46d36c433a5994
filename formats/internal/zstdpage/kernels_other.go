//go:build !amd64

package zstdpage

var hasKernels = false

// matchTogether leaves each lane to matchBytes.
func matchTogether(*[laneCount]lane, []byte) {}

var (
	codeMatches    = codeMatchesPortably
	writeSequences = writeSequencesPortably
)
