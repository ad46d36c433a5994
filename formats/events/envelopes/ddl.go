package envelopes

import (
	"strings"
)

// token is a piece of MySQL's SQL: a word, a punctuation mark, or the content of quotes.
type token struct {
	text string
	// quote is the character around the text, or 0.
	quote byte
}

func (t token) is(word string) bool { return t.quote == 0 && strings.EqualFold(t.text, word) }

// tokenize drops comments and white space.
func tokenize(sql string) (tokens []token) {
	for sql != "" {
		c, size := sql[0], 1
		switch {
		case strings.HasPrefix(sql, "/*"):
			_, sql, _ = strings.Cut(sql[2:], "*/")
			continue
		case strings.HasPrefix(sql, "--") || c == '#':
			_, sql, _ = strings.Cut(sql, "\n")
			continue
		case c == '\'' || c == '"' || c == '`':
			var t token
			t, size = readQuoted(sql)
			tokens = append(tokens, t)
		case isWordByte(c):
			for size < len(sql) && isWordByte(sql[size]) {
				size++
			}
			tokens = append(tokens, token{text: sql[:size]})
		case c > ' ':
			tokens = append(tokens, token{text: sql[:size]})
		}
		sql = sql[size:]
	}
	return tokens
}

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || ('0' <= c && c <= '9') || ('a' <= (c|0x20) && (c|0x20) <= 'z')
}

// readQuoted reads the quoted token that starts the text, and returns its size with the quotes.
func readQuoted(sql string) (t token, size int) {
	var text []byte
	quote := sql[0]
	for size = 1; size < len(sql); size++ {
		c := sql[size]
		hasNext := size+1 < len(sql)
		isEscape := hasNext && ((c == quote && sql[size+1] == quote) || (c == '\\' && quote != '`'))
		if isEscape {
			size++
		} else if c == quote {
			return token{string(text), quote}, size + 1
		}
		text = append(text, sql[size])
	}
	return token{string(text), quote}, size
}

// readDDL sets e.Op and e.Renames if the SQL is an ALTER TABLE that renames columns. Every other change shows in the
// rows that follow.
func (e *Event) readDDL(sql string) {
	tokens := tokenize(sql)
	for len(tokens) > 0 && (tokens[0].is("alter") || tokens[0].is("ignore") || tokens[0].is("online")) {
		tokens = tokens[1:]
	}
	if len(tokens) == 0 || !tokens[0].is("table") {
		return
	}
	// The first clause follows the table's name, and the others a comma outside brackets.
	first := 2
	for first+1 < len(tokens) && tokens[first].is(".") {
		first += 2
	}
	depth := 0
	for i := first; i < len(tokens) && !tokens[i].is(";"); i++ {
		if i == first || (depth == 0 && tokens[i-1].is(",")) {
			if rename, ok := parseRename(tokens[i:]); ok && rename.From != rename.To {
				e.Op = RenameColumns
				e.Renames = append(e.Renames, rename)
			}
		}
		if tokens[i].is("(") {
			depth++
		} else if tokens[i].is(")") {
			depth--
		}
	}
}

// parseRename reads the clauses CHANGE [COLUMN] old new type, and RENAME COLUMN old TO new.
func parseRename(clause []token) (Rename, bool) {
	accept := func(word string) bool {
		found := len(clause) > 0 && clause[0].is(word)
		if found {
			clause = clause[1:]
		}
		return found
	}
	change := accept("change")
	if change {
		accept("column")
	} else if !accept("rename") || !accept("column") {
		return Rename{}, false
	}
	if accept("if") {
		accept("exists")
	}
	switch {
	case change && len(clause) > 2:
		return Rename{clause[0].text, clause[1].text}, true
	case len(clause) > 2 && clause[1].is("to"):
		return Rename{clause[0].text, clause[2].text}, true
	}
	return Rename{}, false
}
