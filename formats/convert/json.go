package convert

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// AppendJSON converts a JSON value. A string converts as its content does, and
// any other value becomes a string as it was written.
func (p *Parser) AppendJSON(c *columns.Column, t *rows.Type, v jsonscan.Value) error {
	if v.Kind() == jsonscan.Null {
		c.AppendNull()
		return nil
	}
	n := &v[0]
	switch {
	case n.Kind == jsonscan.String:
		text := n.Raw
		if n.Escaped {
			p.unescaped = jsonscan.Unescape(p.unescaped[:0], text)
			text = p.unescaped
		}
		if t.Nested() {
			// The JSON inside the string needs a second Parser, because v may point into the nodes of p.json.
			if p.inner == nil {
				p.inner = &Parser{Rules: p.Rules}
			}
			return p.inner.Append(c, t, text)
		}
		return p.Append(c, t, text)
	case t.Kind == rows.String:
		c.AppendBytes(n.Raw)
	case t.Kind == rows.Long && n.Kind == jsonscan.Integer, t.Kind == rows.Boolean && n.Kind == jsonscan.Bool:
		c.AppendInt(n.Int)
	case t.Kind == rows.Double && n.Kind == jsonscan.Fraction:
		c.AppendFloat(n.Float())
	case t.Nested():
		return p.appendNested(c, t, v)
	case isTime(t.Kind) && n.Kind == jsonscan.Integer && p.Pattern == nil:
		return p.appendEpoch(c, t, n)
	default:
		return p.appendTyped(c, t, n.Raw)
	}
	return nil
}

// appendEpoch reads a JSON integer as milliseconds since 1970, unless its digits spell a date. It refuses one that is
// small enough to be seconds.
func (p *Parser) appendEpoch(c *columns.Column, t *rows.Type, n *jsonscan.Node) error {
	var m scalars.Moment
	var ok bool
	if len(n.Raw) == len("yyyyMMdd") || len(n.Raw) == len("yyyyMMddHHmmss") {
		m, ok = p.parseMoment(t, n.Raw)
	}
	if !ok {
		if n.Int != 0 && -1e10 < n.Int && n.Int < 1e10 {
			return cannotRead(n.Raw, t,
				"a number counts milliseconds since 1970, and this looks like seconds; read it as long")
		}
		m, ok = scalars.MomentOf(n.Int, time.Millisecond)
		if !ok {
			return cannotRead(n.Raw, t, "it is out of range")
		}
		m.HasZone = true
	}
	if why := p.appendMoment(c, t, m); why != "" {
		return cannotRead(n.Raw, t, why)
	}
	return nil
}

func (p *Parser) appendNested(c *columns.Column, t *rows.Type, v jsonscan.Value) error {
	switch {
	case t.Kind == rows.List && v.Kind() != jsonscan.Array:
		return cannotRead(v[0].Raw, t, "it is not a JSON array")
	case t.Kind != rows.List && v.Kind() != jsonscan.Object:
		return cannotRead(v[0].Raw, t, "it is not a JSON object")
	case t.Kind == rows.Struct:
		for i := range t.Fields {
			if err := p.appendMember(&c.Members[i], &t.Fields[i], memberOf(v, t.Fields[i].Name)); err != nil {
				return err
			}
		}
		if err := p.checkMembersKept(t, v); err != nil {
			return err
		}
	default:
		last := len(t.Fields) - 1
		for child := range v.Children() {
			if t.Kind == rows.Map {
				if err := p.appendKey(&c.Members[0], &t.Fields[0].Type, child.Name()); err != nil {
					return err
				}
			}
			if err := p.appendMember(&c.Members[last], &t.Fields[last], child); err != nil {
				return err
			}
		}
	}
	c.AppendNested()
	return nil
}

func (p *Parser) checkMembersKept(t *rows.Type, object jsonscan.Value) error {
	if !p.KeepMembers {
		return nil
	}
	for member := range object.Children() {
		isNamed := func(f rows.Field) bool { return strings.EqualFold(f.Name, member.Name()) }
		if member.Kind() != jsonscan.Null && !slices.ContainsFunc(t.Fields, isNamed) {
			return lostMemberError(member.Name(), t)
		}
	}
	return nil
}

func lostMemberError(name string, t *rows.Type) error {
	return fmt.Errorf("%v has no member for the value under %.64q; to leave it out, give the reader's column that type",
		*t, name)
}

// memberOf returns an object's member, or nil. It prefers the exact name to one in another letter case.
func memberOf(object jsonscan.Value, name string) (found jsonscan.Value) {
	for member := range object.Children() {
		if member.Name() == name {
			return member
		}
		if found == nil && strings.EqualFold(member.Name(), name) {
			found = member
		}
	}
	return found
}

func (p *Parser) appendMember(c *columns.Column, f *rows.Field, v jsonscan.Value) error {
	if err := p.AppendJSON(c, &f.Type, v); err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return checkRequired(c, f)
}

func checkRequired(c *columns.Column, f *rows.Field) error {
	if f.Required && c.EndsInNull() {
		return fmt.Errorf("%s is required, but has no value", f.Name)
	}
	return nil
}

func (p *Parser) appendKey(c *columns.Column, t *rows.Type, name string) error {
	if t.Kind == rows.String {
		c.AppendString(name)
		return nil
	}
	return p.appendMember(c, &rows.Field{Name: "key", Type: *t, Required: true}, jsonscan.Text([]byte(name)))
}
