// Package objects finds the objects that a job reads, and reads them with prefetching.
//
// Start at Selection, which lists the objects that some Patterns match. It skips hidden names as Hadoop does
// (hidden.go), and can refuse the files of a lake table (table.go). File reads one object.
package objects

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Pattern is a key or a wildcard. It matches whole keys, and everything below a
// folder that it matches.
type Pattern struct {
	text string
	// prefix starts every match. A plain name is all prefix, and has no wildcard.
	prefix   string
	wildcard *regexp.Regexp
}

// ParsePattern reads a pattern in which * is any text, slashes included, ? is one
// character and [0-9] is a class. A backslash escapes *, ?, [, a dot or a backslash.
func ParsePattern(text string) (Pattern, error) {
	p := Pattern{text: strings.TrimLeft(text, "/")}
	if !utf8.ValidString(text) {
		return p, errors.New("the name is not UTF-8")
	}
	var expression strings.Builder
	wild := false
	for rest := p.text; rest != ""; {
		_, length := utf8.DecodeRuneInString(rest)
		switch class := classLength(rest); {
		case rest[0] == '*':
			expression.WriteString(".*")
			wild = true
		case rest[0] == '?':
			expression.WriteString(".")
			wild = true
		case class > 0:
			// A name that really has brackets, as in report[1].csv, matches itself too.
			members := strings.NewReplacer(`\`, `\\`, `[`, `\[`).Replace(rest[1 : class-1])
			if members[0] == '!' {
				members = "^" + members[1:]
			}
			fmt.Fprintf(&expression, "(?:[%s]|%s)", members, regexp.QuoteMeta(rest[:class]))
			wild = true
			length = class
		default:
			if len(rest) > 1 && rest[0] == '\\' && strings.IndexByte(`*?[\.`, rest[1]) >= 0 {
				rest = rest[1:]
			}
			expression.WriteString(regexp.QuoteMeta(rest[:length]))
			if !wild {
				p.prefix += rest[:length]
			}
		}
		rest = rest[length:]
	}
	if !wild {
		return p, nil
	}
	below := "(?:/.*)?"
	if strings.HasSuffix(text, "/") {
		below = ".*"
	}
	var err error
	p.wildcard, err = regexp.Compile("(?s)^" + expression.String() + below + "$")
	if err != nil {
		return p, fmt.Errorf(`%q has a class that is not like [0-9] or [abc]; write \[ for a plain bracket`, text)
	}
	return p, nil
}

// classLength returns the length of the class that starts text, or 0.
func classLength(text string) int {
	if text[0] != '[' {
		return 0
	}
	end := strings.IndexAny(text, "]/")
	if end < 2 || text[end] != ']' || (end == 2 && (text[1] == '!' || text[1] == '^')) {
		return 0
	}
	return end + 1
}

func (p Pattern) String() string { return p.text }

// Match reports whether the pattern covers the key.
func (p Pattern) Match(key string) bool {
	if p.wildcard != nil {
		return p.wildcard.MatchString(key)
	}
	return key == p.prefix || strings.HasPrefix(key, p.folder())
}

// folder is a plain name taken as a folder.
func (p Pattern) folder() string {
	if p.prefix == "" || strings.HasSuffix(p.prefix, "/") {
		return p.prefix
	}
	return p.prefix + "/"
}
