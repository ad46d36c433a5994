package configs

import "strings"

// Nearest returns the known name that a misspelt one most likely means, or "".
func Nearest(name string, known []string) string {
	name = strings.ToLower(name)
	best, least := "", (len(name)+1)/2+1
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		edits := distance(name, lower)
		// A part of a name, such as "delimiter", is many edits from the whole.
		if min(len(name), len(lower)) >= 4 && (strings.Contains(lower, name) || strings.Contains(name, lower)) {
			edits = min(edits, 3, len(name)/2)
		}
		if edits < least {
			best, least = candidate, edits
		}
	}
	return best
}

// distance counts the insertions, deletions and replacements between two words.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
