package configs

import (
	"fmt"
	"strings"
)

// Error is a fault in the configuration. It never quotes a secret.
type Error struct {
	File string
	// Line and Path are zero where they are not known.
	Line        int
	Path, Cause string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += fmt.Sprintf(", line %d", e.Line)
	}
	for _, part := range []string{e.Path, e.Cause} {
		if place != "" && part != "" {
			place += ": "
		}
		place += part
	}
	return place
}

// Errorf returns an *Error at a key, with the line of the nearest one that the file has.
func (c *Config) Errorf(path, format string, args ...any) error {
	known := path
	for known != "" && c.lines[known] == 0 {
		known = known[:max(0, strings.LastIndexAny(known, ".["))]
	}
	return &Error{File: c.file, Line: c.lines[known], Path: path, Cause: fmt.Sprintf(format, args...)}
}
