package database

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Fragment is a stretch of a user's SQL.
type Fragment struct {
	Text string
	// Parameter names the parameter whose value Text is. It is empty for SQL that the user wrote.
	Parameter string
}

// Dialect is how a session reads quotes and comments.
type Dialect struct {
	mysql bool
	// These are MySQL's modes NO_BACKSLASH_ESCAPES and ANSI_QUOTES.
	noBackslashEscapes, ansiQuotes bool
}

// Dialect asks the server for its modes.
func (c *Conn) Dialect(ctx context.Context) (Dialect, error) {
	if c.config.Kind != MySQL {
		return Dialect{}, nil // postgresSettings fix the only mode that matters
	}
	found, err := c.texts(ctx, "SELECT @@session.sql_mode")
	if err != nil {
		return Dialect{}, fmt.Errorf("reading the sql_mode of %s: %w", c.config, err)
	}
	modes := found[0][0]
	return Dialect{
		mysql:              true,
		noBackslashEscapes: strings.Contains(modes, "NO_BACKSLASH_ESCAPES"),
		ansiQuotes:         strings.Contains(modes, "ANSI_QUOTES"),
	}, nil
}

// Join makes SQL of fragments. A parameter's value inside quotes stays text, one inside a comment is left out, and any
// other is SQL. Errors quote no value.
func (d Dialect) Join(fragments []Fragment) (string, error) {
	var sql strings.Builder
	for _, fragment := range fragments {
		text := fragment.Text
		if fragment.Parameter != "" {
			// From the start, because a token may span fragments. A statement has few parameters.
			s := sqlScanner{Dialect: d}
			s.scan(sql.String())
			var err error
			if text, err = s.protect(text); err != nil {
				return "", fmt.Errorf("%s %w", fragment.Parameter, err)
			}
		}
		sql.WriteString(text)
	}
	return sql.String(), nil
}

// sqlScanner follows SQL far enough to tell what surrounds its end.
type sqlScanner struct {
	Dialect
	// closer ends the present quotes or comment, and is empty outside any.
	closer string
	// backslashes is set in quotes in which a backslash escapes, and unicode in PostgreSQL's U&'…'.
	backslashes, unicode bool
	// escaping is set just after such a backslash.
	escaping bool
	// depth counts PostgreSQL's nested comments.
	depth int
	// continuable is set while only spaces and comments follow a string, which a further one then continues.
	continuable bool
	// versioned is set after MySQL's /*!, whose content a server may take for a comment.
	versioned bool
}

var (
	sqlWord       = regexp.MustCompile(`^[A-Za-z_\x{80}-\x{10FFFF}][\w$\x{80}-\x{10FFFF}]*`)
	dollarQuote   = regexp.MustCompile(`^\$(?:[A-Za-z_\x{80}-\x{10FFFF}][\w\x{80}-\x{10FFFF}]*)?\$`)
	mysqlComment  = regexp.MustCompile(`^(?:#|--[\x00-\x20\x7f])`)
	mysqlVersions = regexp.MustCompile(`^/\*M?!`)
)

var (
	errAfterBackslash = errors.New("follows a backslash, which would escape its first character: double the backslash")
	errInDollarQuotes = errors.New("has a $, which could end the dollar quotes around it: use single quotes")
	errEndsComment    = errors.New("has */, which could end the /*! comment before it: leave that comment out")
)

// protect spells a value for the place at which the scanner stands.
func (s *sqlScanner) protect(value string) (string, error) {
	switch {
	case s.closer == "":
		return value, nil
	case s.closer == "\n" || s.closer == "*/":
		return " ", nil
	case s.escaping:
		return "", errAfterBackslash
	case s.closer[0] == '$' && strings.Contains(value, "$") && strings.Contains("$"+value+"$", s.closer):
		return "", errInDollarQuotes
	case s.closer[0] == '$':
		return value, nil
	case s.versioned && strings.Contains(value, "*/"):
		return "", errEndsComment
	}
	if s.backslashes || s.unicode {
		value = strings.ReplaceAll(value, `\`, `\\`)
	}
	return strings.ReplaceAll(value, s.closer, s.closer+s.closer), nil
}

func (s *sqlScanner) scan(sql string) {
	for sql != "" {
		if s.closer == "" {
			sql = sql[s.scanCode(sql):]
		} else {
			sql = sql[s.scanEnclosed(sql):]
		}
	}
}

// scanCode returns the length of the token that starts rest, outside quotes and comments.
func (s *sqlScanner) scanCode(rest string) int {
	switch {
	case s.mysql && mysqlVersions.MatchString(rest):
		s.versioned = true
		return len("/*")
	case strings.HasPrefix(rest, "/*"):
		s.closer, s.depth = "*/", 1
		return len("/*")
	case s.mysql && mysqlComment.MatchString(rest), !s.mysql && strings.HasPrefix(rest, "--"):
		s.closer = "\n"
		return 1
	case rest[0] <= ' ':
		return 1
	case s.mysql:
		return s.scanMySQLToken(rest)
	}
	return s.scanPostgresToken(rest)
}

func (s *sqlScanner) scanMySQLToken(rest string) int {
	switch quote := rest[:1]; quote {
	case "'":
		s.closer, s.backslashes = quote, !s.noBackslashEscapes
	case `"`:
		s.closer, s.backslashes = quote, !s.noBackslashEscapes && !s.ansiQuotes
	case "`":
		s.closer, s.backslashes = quote, false
	}
	return 1
}

func (s *sqlScanner) scanPostgresToken(rest string) int {
	// A doubled quote is taken for the end of one string and the start of the next.
	continues := s.continuable && rest[0] == '\''
	s.continuable = false
	if continues {
		s.closer = "'"
		return 1
	}
	s.backslashes, s.unicode = false, false
	switch start := strings.ToUpper(rest[:min(3, len(rest))]); {
	case rest[0] == '\'' || rest[0] == '"':
		s.closer = rest[:1]
		return 1
	case strings.HasPrefix(start, "E'"):
		s.closer, s.backslashes = "'", true
		return len("E'")
	case start == "U&'" || start == `U&"`:
		s.closer, s.unicode = start[2:], true
		return len(start)
	}
	if tag := dollarQuote.FindString(rest); tag != "" {
		s.closer = tag
		return len(tag)
	}
	return max(1, len(sqlWord.FindString(rest)))
}

// scanEnclosed returns how much of rest, inside quotes or a comment, is one step.
func (s *sqlScanner) scanEnclosed(rest string) int {
	inComment := s.closer == "\n" || s.closer == "*/"
	switch {
	case s.escaping:
		s.escaping = false
	case s.backslashes && !inComment && rest[0] == '\\':
		s.escaping = true
	case !s.mysql && s.closer == "*/" && strings.HasPrefix(rest, "/*"):
		s.depth++
		return len("/*")
	case s.depth > 1 && strings.HasPrefix(rest, "*/"):
		s.depth--
		return len("*/")
	case !s.mysql && s.closer == "\n" && rest[0] == '\r':
		s.closer = ""
	case strings.HasPrefix(rest, s.closer):
		length := len(s.closer)
		s.continuable = s.closer == "'" || inComment && s.continuable
		s.closer, s.depth = "", 0
		return length
	}
	return 1
}
