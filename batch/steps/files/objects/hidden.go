package objects

import (
	"regexp"
	"strings"
)

// jobOutput matches the names that DataWorks and our first release give the output of "object": "out/".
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

// Selects reports whether the pattern covers the key, and the key has no hidden name
// but those that the pattern spells. Every match has all of those, so comparing their numbers is enough.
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
