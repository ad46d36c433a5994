package configs

import "strings"

// Nearest returns the known name that a misspelt one most likely means, or "".
func Nearest(name string, known []string) string {
	name = strings.ToLower(name)
	var best string
	maxEdits := (len(name) + 1) / 2
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		edits := editDistance(name, lower)
		// A part of a name, such as "delimiter" of "fieldDelimiter", is many edits from the whole. It counts as few.
		if min(len(name), len(lower)) >= 4 && (strings.Contains(lower, name) || strings.Contains(name, lower)) {
			edits = min(edits, 3, len(name)/2)
		}
		if edits <= maxEdits {
			best = candidate
			maxEdits = edits - 1 // a later candidate must be nearer
		}
	}
	return best
}

// editDistance is the Levenshtein distance: how many bytes must be inserted, deleted or replaced to turn a into b.
func editDistance(a, b string) int {
	// previous[j] is the distance from a[:i] to b[:j], and current[j] that from a[:i+1].
	previous, current := make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := range len(a) {
		current[0] = i + 1
		for j := range len(b) {
			replaced := previous[j]
			if a[i] != b[j] {
				replaced++
			}
			current[j+1] = min(replaced, current[j]+1, previous[j+1]+1)
		}
		previous, current = current, previous
	}
	return previous[len(b)]
}
