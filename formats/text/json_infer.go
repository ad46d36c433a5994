package text

// This file infers the columns of JSON files for a job that lists none. It reads all files once for their keys.

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

const (
	// maxKeys bounds the columns of a job that has no column list.
	maxKeys = 10_000

	// A nested object beyond any of the limits below is taken for a map, whose names are data. It stays JSON text,
	// because a struct would hold every member in every row.

	// maxMembers bounds the names in one object, and maxPaths those in all objects together.
	maxMembers = 256
	maxPaths   = 20_000
	// maxSparseness bounds the ratio of all the names seen at a path to the members that one object has on average.
	maxSparseness = 32
)

// Keys are the keys of JSON records, with what their values show of their types. The zero value has none.
type Keys struct {
	root valueStats
	// paths counts the valueStats below root.
	paths      int
	hasRecords bool
}

// NeedsKeys reports whether the columns are the keys of JSON records. Every file then goes through ScanKeys, and the
// Decoder that WithKeys returns reads them.
func (d *Decoder) NeedsKeys() bool {
	return d.allColumns && d.schema == nil && d.options.Format.isJSON()
}

// ScanKeys reads a whole file for its keys.
func (d *Decoder) ScanKeys(input io.Reader) (*Keys, error) {
	k := &Keys{}
	var parser jsonscan.Parser
	err := d.eachBlock(input, func(b *Block) error {
		k.hasRecords = true
		b.eachJSONRecord(&parser, func(record jsonscan.Value) {
			if record.Kind() == jsonscan.Object {
				k.observeObject(&k.root, record, d.options.NullFormat)
			}
		})
		return k.checkCount()
	})
	return k, err
}

// FirstKeys returns the keys of the records in a file's first block.
func (d *Decoder) FirstKeys(input io.Reader) (names []string, err error) {
	r, err := d.Open(input)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	block, err := r.Next()
	if err == io.EOF {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var k Keys
	block.eachJSONRecord(new(jsonscan.Parser), func(record jsonscan.Value) {
		if record.Kind() == jsonscan.Object {
			k.observeObject(&k.root, record, nil)
		}
	})
	for _, member := range k.root.members {
		names = append(names, member.name)
	}
	return names, nil
}

// Merge adds the keys of a later file.
func (k *Keys) Merge(other *Keys) error {
	k.hasRecords = k.hasRecords || other.hasRecords
	k.merge(&k.root, &other.root)
	return k.checkCount()
}

func (k *Keys) checkCount() error {
	if k.root.isMap {
		return fmt.Errorf("the records have more than %d different keys; "+
			"list the columns, or read whole records with index 0", maxKeys)
	}
	return nil
}

// WithKeys returns a Decoder with a column for each key, in a type that holds all its values exactly.
func (d *Decoder) WithKeys(k *Keys) (*Decoder, error) {
	if k.hasRecords && len(k.root.members) == 0 {
		return nil, errors.New("the records are not JSON objects with keys; read whole records with index 0")
	}
	keyed := *d
	keyed.options.Columns = make([]Column, len(k.root.members))
	for i, m := range k.root.members {
		keyed.options.Columns[i] = Column{Name: m.name, Index: ByName, Type: m.columnType()}
	}
	return keyed.withSchema(nil), nil
}

// kinds is a set of the kinds of JSON value.
type kinds uint8

const (
	booleans kinds = 1 << iota
	numbers
	// nonFiniteWords are the strings "NaN", "Infinity" and "-Infinity", which count as floats beside numbers.
	nonFiniteWords
	texts
	arrays
	objects
)

// valueStats describes the values seen at one path in the records.
type valueStats struct {
	name  string
	kinds kinds

	// Of numbers: which types fail to hold one, and the most digits before and after the point.
	notLong, notDouble bool
	whole, scale       int

	// element describes the elements of arrays.
	element *valueStats

	// members describes the members of objects, in the order first seen. It is empty once isMap is set.
	members []*valueStats
	byName  map[string]*valueStats
	isMap   bool
	// objects counts the objects seen, and present is the total of their members.
	objects, present int64
}

func (k *Keys) observe(s *valueStats, v jsonscan.Value, null *string) {
	switch n := &v[0]; n.Kind {
	case jsonscan.Null:
	case jsonscan.Bool:
		s.kinds |= booleans
	case jsonscan.String:
		switch {
		case null != nil && v.Is(*null):
		case len(n.Raw) > 0 && nonFiniteSize(n.Raw) == len(n.Raw):
			s.kinds |= nonFiniteWords
		default:
			s.kinds |= texts
		}
	case jsonscan.Array:
		s.kinds |= arrays
		for element := range v.Children() {
			k.observe(k.elementOf(s), element, null)
		}
	case jsonscan.Object:
		k.observeObject(s, v, null)
	default:
		s.observeNumber(n)
	}
}

func (k *Keys) observeObject(s *valueStats, object jsonscan.Value, null *string) {
	s.kinds |= objects
	s.objects++
	position := 0
	for value := range object.Children() {
		member := k.memberOf(s, value.Name(), position)
		if member == nil {
			return
		}
		k.observe(member, value, null)
		s.present++
		position++
	}
}

func (s *valueStats) observeNumber(n *jsonscan.Node) {
	s.kinds |= numbers
	// A double keeps any 15 digits.
	if n.Kind == jsonscan.Integer && len(n.Raw) <= 15 {
		s.whole = max(s.whole, len(n.Raw))
		return
	}
	number, _ := scalars.ParseNumber(n.Raw)
	whole, scale := number.Extent()
	s.whole = max(s.whole, whole)
	s.scale = max(s.scale, scale)
	s.notLong = s.notLong || (n.Kind != jsonscan.Integer && string(n.Raw) != "-0")
	if n.Kind != jsonscan.Fraction && !s.notDouble {
		v, exact, ok := scalars.ParseFloat(n.Raw, 64)
		printed, _ := scalars.ParseNumber(strconv.AppendFloat(nil, v, 'e', -1, 64))
		s.notDouble = !ok || !exact || printed.Digits() != number.Digits()
	}
}

func (k *Keys) elementOf(s *valueStats) *valueStats {
	if s.element == nil {
		s.element = &valueStats{name: "element"}
		k.paths++
	}
	return s.element
}

// memberOf returns the statistics of an object's member, and adds them if the name is new. position is where to look
// first. It returns nil if s is a map, or has just become one by exceeding a limit.
func (k *Keys) memberOf(s *valueStats, name string, position int) *valueStats {
	if position < len(s.members) && s.members[position].name == name {
		return s.members[position]
	}
	if member := s.byName[name]; member != nil || s.isMap {
		return member
	}
	isFull := len(s.members) == maxMembers || k.paths >= maxPaths
	if s == &k.root {
		isFull = len(s.members) == maxKeys
	}
	if isFull {
		s.becomeMap()
		return nil
	}
	if s.byName == nil {
		s.byName = map[string]*valueStats{}
	}
	member := &valueStats{name: name}
	s.members = append(s.members, member)
	s.byName[name] = member
	k.paths++
	return member
}

func (s *valueStats) becomeMap() {
	s.isMap = true
	s.members = nil
	s.byName = nil
}

func (k *Keys) merge(s, other *valueStats) {
	s.kinds |= other.kinds
	s.notLong = s.notLong || other.notLong
	s.notDouble = s.notDouble || other.notDouble
	s.whole = max(s.whole, other.whole)
	s.scale = max(s.scale, other.scale)
	s.objects += other.objects
	s.present += other.present
	if other.element != nil {
		k.merge(k.elementOf(s), other.element)
	}
	if other.isMap {
		s.becomeMap()
	}
	for position, theirs := range other.members {
		if ours := k.memberOf(s, theirs.name, position); ours != nil {
			k.merge(ours, theirs)
		}
	}
}

// columnType returns the type that holds every value exactly. Where there is none, values are kept as text.
func (s *valueStats) columnType() rows.Type {
	switch {
	case s.kinds == booleans:
		return rows.Type{Kind: rows.Boolean}
	case s.kinds == numbers && !s.notLong:
		return rows.Type{Kind: rows.Long}
	case s.kinds&^nonFiniteWords == numbers && !s.notDouble:
		return rows.Type{Kind: rows.Double}
	case s.kinds == numbers && s.whole+s.scale <= scalars.MaxPrecision:
		return rows.Type{Kind: rows.Decimal, Precision: scalars.MaxPrecision, Scale: s.scale}
	case s.kinds == arrays:
		return s.listType()
	case s.kinds == objects && s.isStruct():
		t := rows.Type{Kind: rows.Struct}
		for _, m := range s.members {
			t.Fields = append(t.Fields, rows.Field{Name: m.name, Type: m.columnType()})
		}
		return t
	}
	return rows.Type{Kind: rows.String}
}

func (s *valueStats) listType() rows.Type {
	element := rows.Field{Name: "element", Type: rows.Type{Kind: rows.String}}
	if s.element != nil {
		element.Type = s.element.columnType()
		// As text, the whole array keeps the difference between 1 and "1".
		if element.Type.Kind == rows.String && s.element.kinds&^(texts|nonFiniteWords) != 0 {
			return element.Type
		}
	}
	return rows.Type{Kind: rows.List, Fields: []rows.Field{element}}
}

// isStruct reports whether the objects' names can be those of a struct's members in every engine.
func (s *valueStats) isStruct() bool {
	names := map[string]bool{}
	for _, m := range s.members {
		names[strings.ToLower(m.name)] = true
	}
	isSparse := int64(len(s.members))*s.objects > maxSparseness*(s.present+s.objects)
	return len(names) > 0 && len(names) == len(s.members) && !names[""] && !isSparse
}
