package objects

import (
	"regexp"
	"strings"
)

// jobOutput matches the names that DataWorks and lakefeed's first release give to the output of "object": "out/". They
// start with an underscore, but are data.
var jobOutput = regexp.MustCompile(`^__([0-9a-f]{32}|[0-9a-f]{8}(_[0-9a-f]{4}){3}_[0-9a-f]{12})`)

// isHidden reports whether a file or folder has a name that Hadoop's tools give to
// what is not data: markers, checksums, and the output of tasks that have not committed.
func isHidden(name string, isFolder bool) bool {
	if strings.HasPrefix(name, "_") {
		isPartition := isFolder && strings.Contains(name, "=")
		return !isPartition && !jobOutput.MatchString(name)
	}
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "._COPYING_")
}

func countHidden(path string) (count int) {
	for isFolder := true; isFolder; {
		var name string
		name, path, isFolder = strings.Cut(path, "/")
		if isHidden(name, isFolder) {
			count++
		}
	}
	return count
}

// Selects is Match that also skips hidden files and folders, except those that the pattern itself names. Every matching
// key contains the pattern's hidden names, so comparing the two counts is enough.
func (p Pattern) Selects(key string) bool {
	if !p.Match(key) {
		return false
	}
	if p.wildcard == nil {
		below, isBelow := strings.CutPrefix(key, p.folder())
		return !isBelow || countHidden(below) == 0
	}
	return countHidden(key) <= countHidden(strings.ReplaceAll(p.text, `\.`, "."))
}
