package database

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Fragment is a piece of a user's SQL: either text that the user wrote, or the value of a job's parameter.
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
	found, err := c.queryStrings(ctx, "SELECT @@session.sql_mode")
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

// Join concatenates fragments into SQL. A parameter's value inside quotes is escaped, so that it cannot end them.
// A value inside a comment is left out, and any other value is taken as SQL. Errors quote no value.
func (d Dialect) Join(fragments []Fragment) (string, error) {
	var sql strings.Builder
	for _, fragment := range fragments {
		text := fragment.Text
		if fragment.Parameter != "" {
			// Scan from the start each time, because a token may span fragments. A statement has few parameters.
			s := sqlScanner{Dialect: d}
			s.scan(sql.String())
			var err error
			text, err = s.escape(text)
			if err != nil {
				return "", fmt.Errorf("%s %w", fragment.Parameter, err)
			}
		}
		sql.WriteString(text)
	}
	return sql.String(), nil
}

// sqlScanner finds out which quotes or comment are open at the end of some SQL.
type sqlScanner struct {
	Dialect
	// closer is the text that would end the open quotes or comment. It is empty if none is open.
	closer string
	// backslashEscapes says that a backslash escapes the next character in the open quotes.
	backslashEscapes bool
	// unicodeEscapes is set in PostgreSQL's U&'…', where a backslash is special but cannot escape a quote.
	unicodeEscapes bool
	// escaping is set just after a backslash that escapes.
	escaping bool
	// commentDepth counts the open /* comments, which PostgreSQL lets nest.
	commentDepth int
	// afterString is set while only spaces and comments follow a string. In PostgreSQL another string there
	// continues the first, with the same rules for escapes.
	afterString bool
	// afterVersionComment is set after MySQL's /*!, whose content is SQL for some servers and a comment for others.
	afterVersionComment bool
}

func (s *sqlScanner) inComment() bool { return s.closer == "\n" || s.closer == "*/" }

var (
	sqlWord             = regexp.MustCompile(`^[A-Za-z_\x{80}-\x{10FFFF}][\w$\x{80}-\x{10FFFF}]*`)
	dollarQuote         = regexp.MustCompile(`^\$(?:[A-Za-z_\x{80}-\x{10FFFF}][\w\x{80}-\x{10FFFF}]*)?\$`)
	mysqlComment        = regexp.MustCompile(`^(?:#|--[\x00-\x20\x7f])`)
	mysqlVersionComment = regexp.MustCompile(`^/\*M?!`)
)

var (
	errAfterBackslash = errors.New("follows a backslash, which would escape its first character: double the backslash")
	errInDollarQuotes = errors.New("has a $, which could end the dollar quotes around it: use single quotes")
	errEndsComment    = errors.New("has */, which could end the /*! comment before it: leave that comment out")
)

// escape returns a parameter's value as it must be written at the end of the scanned SQL.
func (s *sqlScanner) escape(value string) (string, error) {
	switch {
	case s.closer == "":
		return value, nil
	case s.inComment():
		return " ", nil
	case s.escaping:
		return "", errAfterBackslash
	case s.closer[0] == '$' && strings.Contains(value, "$") && strings.Contains("$"+value+"$", s.closer):
		return "", errInDollarQuotes
	case s.closer[0] == '$':
		return value, nil
	case s.afterVersionComment && strings.Contains(value, "*/"):
		return "", errEndsComment
	}
	if s.backslashEscapes || s.unicodeEscapes {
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
	case s.mysql && mysqlVersionComment.MatchString(rest):
		s.afterVersionComment = true
		return len("/*")
	case strings.HasPrefix(rest, "/*"):
		s.closer = "*/"
		s.commentDepth = 1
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
		s.closer = quote
		s.backslashEscapes = !s.noBackslashEscapes
	case `"`:
		s.closer = quote
		s.backslashEscapes = !s.noBackslashEscapes && !s.ansiQuotes
	case "`":
		s.closer = quote
		s.backslashEscapes = false
	}
	return 1
}

func (s *sqlScanner) scanPostgresToken(rest string) int {
	// A doubled quote is taken for the end of one string and the start of the next.
	continues := s.afterString && rest[0] == '\''
	s.afterString = false
	if continues {
		s.closer = "'"
		return 1
	}
	s.backslashEscapes, s.unicodeEscapes = false, false
	switch start := strings.ToUpper(rest[:min(3, len(rest))]); {
	case rest[0] == '\'' || rest[0] == '"':
		s.closer = rest[:1]
		return 1
	case strings.HasPrefix(start, "E'"):
		s.closer = "'"
		s.backslashEscapes = true
		return len("E'")
	case start == "U&'" || start == `U&"`:
		s.closer = start[2:]
		s.unicodeEscapes = true
		return len(start)
	}
	if tag := dollarQuote.FindString(rest); tag != "" {
		s.closer = tag
		return len(tag)
	}
	return max(1, len(sqlWord.FindString(rest)))
}

// scanEnclosed returns the length of the character or delimiter that starts rest, inside quotes or a comment.
func (s *sqlScanner) scanEnclosed(rest string) int {
	switch {
	case s.escaping:
		s.escaping = false
	case s.backslashEscapes && !s.inComment() && rest[0] == '\\':
		s.escaping = true
	case !s.mysql && s.closer == "*/" && strings.HasPrefix(rest, "/*"):
		s.commentDepth++
		return len("/*")
	case s.commentDepth > 1 && strings.HasPrefix(rest, "*/"):
		s.commentDepth--
		return len("*/")
	case !s.mysql && s.closer == "\n" && rest[0] == '\r':
		s.closer = ""
	case strings.HasPrefix(rest, s.closer):
		length := len(s.closer)
		s.afterString = s.closer == "'" || (s.inComment() && s.afterString)
		s.closer = ""
		s.commentDepth = 0
		return length
	}
	return 1
}
