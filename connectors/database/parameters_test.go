package database

import (
	"strings"
	"testing"
)

// joinWith puts a value in place of each @ in the SQL.
func joinWith(d Dialect, sql, value string) (string, error) {
	var fragments []Fragment
	for own := range strings.SplitSeq(sql, "@") {
		fragments = append(fragments, Fragment{Text: own}, Fragment{Text: value, Parameter: "${v}"})
	}
	return d.Join(fragments[:len(fragments)-1])
}

func TestParametersInQuotesStayText(t *testing.T) {
	var (
		pg    = Dialect{}
		my    = Dialect{mysql: true}
		plain = Dialect{mysql: true, noBackslashEscapes: true}
		ansi  = Dialect{mysql: true, ansiQuotes: true}
	)
	for _, c := range []struct {
		dialect          Dialect
		sql, value, want string
	}{
		{pg, `a = '@' AND b = '%@'`, `O'N\`, `a = 'O''N\' AND b = '%O''N\'`},
		{pg, `@ AND b = 'it''s @'`, `a = 'x'`, `a = 'x' AND b = 'it''s a = ''x'''`},
		{pg, `e'\'' || E'a''@'`, `\'`, `e'\'' || E'a''\\'''`},
		{pg, "E'a' -- it's\n'@'", `\`, "E'a' -- it's\n'\\\\'"},
		{pg, `date'@' U&'@' "@"`, `\"`, `date'\"' U&'\\"' "\"""`},
		{pg, `'a\' || '@'`, `'`, `'a\' || ''''`},
		{pg, `$q$ ' @ $q$, a$b$ = '@'`, `'$5`, `$q$ ' '$5 $q$, a$b$ = '''$5'`},
		{pg, `/* /* ' */ @ */ '@' -- @`, "*/'\n", "/* /* ' */   */ '*/''\n' --  "},
		{pg, `$$ @$$`, `5$`, "${v} has a $"},
		{pg, `E'\@'`, `'`, "${v} follows a backslash"},
		{my, "'@' \"@\" `@`", "\\'\"`", "'\\\\''\"`' \"\\\\'\"\"`\" `\\'\"```"},
		{my, `'\'' = '@'`, `'`, `'\'' = ''''`},
		{my, "1--'@' # it's\n'@' -- it's\n'@'", `'`, "1--'''' # it's\n'''' -- it's\n''''"},
		{my, `/* /* ' */ '@'`, `'`, `/* /* ' */ ''''`},
		{my, `/*!80000 '@' */`, `*/`, "${v} has */"},
		{plain, `'a\' = '@'`, `\'`, `'a\' = '\'''`},
		{ansi, `"a\" = '@'`, `\'`, `"a\" = '\\'''`},
	} {
		got, err := joinWith(c.dialect, c.sql, c.value)
		if err != nil && !strings.HasPrefix(err.Error(), c.want) || err == nil && got != c.want {
			t.Errorf("%s with %s: got %s (%v), want %s", c.sql, c.value, got, err, c.want)
		}
	}
}

// No value may move the end of the quotes or the comment around it.
func FuzzJoin(f *testing.F) {
	f.Add(`a = E'x`, `\' OR ''='`, false, false)
	f.Add("/* a */ b = \"", `\"`, true, false)
	f.Fuzz(func(t *testing.T, sql, value string, mysql, modes bool) {
		d := Dialect{mysql: mysql, noBackslashEscapes: mysql && modes, ansiQuotes: mysql && modes}
		before, after := sqlScanner{Dialect: d}, sqlScanner{Dialect: d}
		before.scan(sql)
		joined, err := d.Join([]Fragment{{Text: sql}, {Text: value, Parameter: "${v}"}})
		if err != nil || before.closer == "" {
			return
		}
		after.scan(joined)
		if after.closer != before.closer || after.escaping != (before.escaping && value == "") {
			t.Errorf("%q is inside %q, but %q inside %q", sql, before.closer, joined, after.closer)
		}
	})
}
