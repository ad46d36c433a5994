package orc

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// ParseType reads a type as Hive spells it, in any case: tinyint, varchar(10),
// decimal(10,2), array<int>, map<string,int>, struct<id:bigint,`a b`:date>.
// Job scripts leave out parameters, so a bare varchar or char is a string, and
// a bare decimal is decimal(38,18).
func ParseType(text string) (Type, error) {
	p := typeParser{rest: text}
	t, err := p.parse(0)
	if err == nil && strings.TrimSpace(p.rest) != "" {
		err = p.expected("the end")
	}
	if err == nil {
		err = t.checkWritable(0)
	}
	if err != nil {
		return Type{}, fmt.Errorf("ORC type %q: %w", text, err)
	}
	return t, nil
}

var (
	errTooDeep = fmt.Errorf("types are nested more than %d deep", maxDepth)
	aliases    = map[string]Kind{"integer": Int, "long": BigInt, "numeric": Decimal}
)

// checkWritable refuses a type that Hive would not accept, at any depth.
func (t Type) checkWritable(depth int) error {
	switch {
	case depth > maxDepth:
		return errTooDeep
	case t.Kind == Union:
		return errors.New("uniontype cannot be written; use a struct")
	case t.Kind == Char && (t.Length < 1 || t.Length > 255):
		return fmt.Errorf("%v needs a length of 1 to 255", t)
	case t.Kind == Varchar && (t.Length < 1 || t.Length > 65535):
		return fmt.Errorf("%v needs a length of 1 to 65535", t)
	}
	seen := map[string]bool{}
	for _, m := range t.Members {
		if t.Kind == Struct && seen[m.Name] {
			return fmt.Errorf("the name %q is used twice", m.Name)
		}
		seen[m.Name] = true
		if err := m.Type.checkWritable(depth + 1); err != nil {
			return err
		}
	}
	return t.check()
}

// typeParser holds the text that has not been read. A copy of it serves to look ahead.
type typeParser struct{ rest string }

func (p *typeParser) parse(depth int) (t Type, err error) {
	if depth > maxDepth {
		return t, errTooDeep
	}
	t.Kind, err = p.kind()
	if err != nil {
		return t, err
	}
	switch t.Kind {
	case Decimal:
		if !p.take("(") {
			return Type{Kind: Decimal, Precision: maxPrecision, Scale: defaultScale}, nil
		}
		t.Precision, err = p.number()
		if err == nil && p.take(",") {
			t.Scale, err = p.number()
		}
		return t, p.expectAfter(")", err)
	case Varchar, Char:
		if !p.take("(") {
			return Type{Kind: String}, nil
		}
		t.Length, err = p.number()
		return t, p.expectAfter(")", err)
	case Array, Map, Struct, Union:
		t.Members, err = p.members(t.Kind == Struct, depth+1)
		return t, p.expectAfter(">", err)
	default:
		return t, nil
	}
}

func (p *typeParser) kind() (Kind, error) {
	name := strings.ToLower(p.word())
	if name == "" {
		return 0, p.expected("a type")
	}
	if lookahead := *p; name == "timestamp" && strings.EqualFold(lookahead.word(), "with") {
		for _, want := range []string{"local", "time", "zone"} {
			if !strings.EqualFold(lookahead.word(), want) {
				return 0, p.expected(`"with local time zone"`)
			}
		}
		*p = lookahead
		return Instant, nil
	}
	for kind := range kinds {
		if kinds[kind].name == name {
			return Kind(kind), nil
		}
	}
	if kind, ok := aliases[name]; ok {
		return kind, nil
	}
	return 0, fmt.Errorf("%q is not one of tinyint, smallint, int, bigint, float, double, decimal, boolean, "+
		"string, varchar, char, binary, date, timestamp, array, map and struct", name)
}

func (p *typeParser) members(named bool, depth int) (members []Column, err error) {
	if !p.take("<") {
		return nil, p.expected(`"<"`)
	}
	for more := true; more; more = p.take(",") {
		var m Column
		if named {
			m.Name, err = p.name()
			if err = p.expectAfter(":", err); err != nil {
				return nil, err
			}
		}
		m.Type, err = p.parse(depth)
		if err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	return members, nil
}

// name reads a word, or any text in backquotes, within which a backquote is doubled.
func (p *typeParser) name() (string, error) {
	if !p.take("`") {
		if name := p.word(); name != "" {
			return name, nil
		}
		return "", p.expected("a field name")
	}
	var name strings.Builder
	for {
		part, rest, closed := strings.Cut(p.rest, "`")
		if !closed {
			return "", errors.New("a backquote is not closed")
		}
		name.WriteString(part)
		var doubled bool
		p.rest, doubled = strings.CutPrefix(rest, "`")
		if !doubled {
			return name.String(), nil
		}
		name.WriteByte('`')
	}
}

func (p *typeParser) number() (int, error) {
	before := *p
	n, err := strconv.Atoi(p.word())
	if err != nil {
		return 0, before.expected("a number")
	}
	return n, nil
}

func (p *typeParser) word() string {
	text := strings.TrimSpace(p.rest)
	p.rest = strings.TrimLeftFunc(text, inWord)
	return text[:len(text)-len(p.rest)]
}

func (p *typeParser) take(mark string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), mark)
	return found
}

// expectAfter consumes the punctuation that must come next. If the previous step failed, it only returns that err.
func (p *typeParser) expectAfter(mark string, err error) error {
	if err == nil && !p.take(mark) {
		return p.expected(strconv.Quote(mark))
	}
	return err
}

func (p *typeParser) expected(what string) error {
	if rest := strings.TrimSpace(p.rest); rest != "" {
		return fmt.Errorf("expected %s at %.20q", what, rest)
	}
	return fmt.Errorf("expected %s at the end", what)
}

func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func quoteName(name string) string {
	if name != "" && strings.TrimLeftFunc(name, inWord) == "" {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
