package configs

import (
	"fmt"
	"slices"
	"strings"
)

// Error is a mistake in the configuration. It never quotes a secret.
type Error struct {
	File string
	// Line and Path are zero where they are not known.
	Line        int
	Path, Cause string
}

func (e *Error) Error() string {
	file := e.File
	if e.Line > 0 {
		file += fmt.Sprintf(", line %d", e.Line)
	}
	isEmpty := func(part string) bool { return part == "" }
	return strings.Join(slices.DeleteFunc([]string{file, e.Path, e.Cause}, isEmpty), ": ")
}

// Errorf returns an *Error about the key at a path. If the file lacks that key, the line is its nearest parent's.
func (c *Config) Errorf(path, format string, args ...any) error {
	given := path
	for given != "" && !c.HasKey(given) {
		parentEnd := max(0, strings.LastIndexAny(given, ".["))
		given = given[:parentEnd]
	}
	return &Error{File: c.file, Line: c.lines[given], Path: path, Cause: fmt.Sprintf(format, args...)}
}

// HasKey reports whether the file has the key at a path, such as memory. A key without a value counts too, unless
// its field has a default tag.
func (c *Config) HasKey(path string) bool { return c.lines[path] > 0 }
