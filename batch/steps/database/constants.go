package database

import (
	"regexp"
	"slices"
	"strings"
)

// ConstantColumns implements flow.ConstantSource, by parsing the select list of the first statement.
func (s *Source) ConstantColumns() []bool {
	first := s.results[0]
	return selectedConstants(first.Parts[0].Statement, len(first.columns), first.isMySQL)
}

const (
	sqlComments = `--[^\n]*|/\*.*?\*/`
	sqlOthers   = `[\w$\x{80}-\x{10FFFF}]+|::|\S`
)

var (
	postgresToken = regexp.MustCompile(`(?s)` + sqlComments + `|[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$\$.*?\$\$` +
		`|"(?:[^"]|"")*"|` + sqlOthers)
	mysqlToken = regexp.MustCompile(`(?s)` + sqlComments + `|'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"` +
		"|`(?:[^`]|``)*`|" + sqlOthers)
	sqlName = regexp.MustCompile("^[a-zA-Z_\"`\\x{80}-\\x{10FFFF}]")

	// constantWords may appear in an expression that reads no column. intervalUnits may too, after a literal.
	constantWords = strings.Fields("null true false interval current_date current_time current_timestamp " +
		"localtime localtimestamp utc_date utc_timestamp distinct")
	intervalUnits = strings.Fields("year quarter month week day hour minute second")
	// literalTypes may come before a literal, as may MySQL's character sets, which start with an underscore.
	literalTypes = strings.Fields("date time timestamp timestamptz text varchar n x")
)

// literalToken stands for any string or number among tokens.
const literalToken = "'"

// sqlTokens splits a statement into lower-case names, literals and punctuation.
func sqlTokens(statement string, mysql bool) []string {
	pattern := postgresToken
	if mysql {
		pattern = mysqlToken
	}
	var tokens []string
	for _, token := range pattern.FindAllString(statement, -1) {
		isString := strings.HasSuffix(token, "'") || strings.HasPrefix(token, "$$") || (mysql && token[0] == '"')
		switch {
		case strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*"):
		case isString || ('0' <= token[0] && token[0] <= '9'):
			tokens = append(tokens, literalToken)
		default:
			tokens = append(tokens, strings.ToLower(token))
		}
	}
	return tokens
}

// selectList returns the items of a statement's first SELECT outside parentheses.
func selectList(tokens []string) [][]string {
	var items [][]string
	depth := 0
	for _, token := range tokens {
		switch {
		case depth == 0 && items == nil && token == "select", depth == 0 && items != nil && token == ",":
			items = append(items, nil)
			continue
		case depth == 0 && items != nil && (token == "from" || token == "union" || token == ";"):
			return items
		case token == "(" || token == "[":
			depth++
		case token == ")" || token == "]":
			depth--
		}
		if items != nil {
			items[len(items)-1] = append(items[len(items)-1], token)
		}
	}
	return items
}

// selectedConstants reports which of a statement's columns read no column of a table, as '20250301' AS dt.
func selectedConstants(statement string, count int, mysql bool) []bool {
	constants := make([]bool, count)
	items := selectList(sqlTokens(statement, mysql))
	if len(items) > count {
		return constants
	}
	// A star gives an unknown number of columns, so items are matched to columns from each end until a star.
	isStar := func(item []string) bool { return len(item) == 0 || item[len(item)-1] == "*" }
	for i := 0; i < len(items) && !isStar(items[i]); i++ {
		constants[i] = isConstantExpression(items[i])
	}
	for i := 1; i <= len(items) && !isStar(items[len(items)-i]); i++ {
		constants[count-i] = isConstantExpression(items[len(items)-i])
	}
	return constants
}

// isConstantExpression reports whether every name in an item of a select list is something other than a column.
func isConstantExpression(tokens []string) bool {
	// inType is set among the words of a type, or of the item's alias.
	inType := false
	for i, token := range tokens {
		var previous, next string
		if i > 0 {
			previous = tokens[i-1]
		}
		if i+1 < len(tokens) {
			next = tokens[i+1]
		}
		endsValue := previous == literalToken || previous == ")"
		switch {
		case token == "::" || token == "as" || (token == "at" && next == "time"):
			inType = true
		case !sqlName.MatchString(token):
			inType = false
		case inType || slices.Contains(constantWords, token):
		case next == "(": // a function
		case next == literalToken && (slices.Contains(literalTypes, token) || token[0] == '_'): // as in DATE '…'
		case next == "" && (endsValue || slices.Contains(constantWords, previous)): // an alias without AS
		case slices.Contains(intervalUnits, token) && previous == literalToken:
		default:
			return false
		}
	}
	return true
}
