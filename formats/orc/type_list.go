package orc

// A footer lists the types depth first, and each names its members by their positions in that list.

import (
	"fmt"
	"math"

	"lakefeed/formats/rows"
)

// typeList is the footer's Type messages.
type typeList struct {
	types []message
	// next is the position of the type that tree reads next.
	next int
}

func (l *typeList) add(encoded message) error {
	if len(l.types) == maxColumns {
		return fmt.Errorf("there are more than %d columns", maxColumns)
	}
	l.types = append(l.types, encoded)
	return nil
}

// tree reads the next type with all its members.
func (l *typeList) tree(depth int) (Type, error) {
	if depth > maxDepth {
		return Type{}, errTooDeep
	}
	if l.next == len(l.types) {
		return Type{}, errMessage
	}
	encoded := l.types[l.next]
	l.next++
	t, err := decodeParameters(encoded)
	if err != nil {
		return Type{}, err
	}
	ids, names, err := decodeSubtypes(encoded)
	if err != nil || (t.Kind == Struct && len(names) != len(ids)) {
		return Type{}, errMessage
	}
	for i, id := range ids {
		if id != uint64(l.next) {
			return Type{}, errMessage
		}
		var m Column
		if t.Kind == Struct {
			m.Name = names[i]
		}
		m.Type, err = l.tree(depth + 1)
		if err != nil {
			return Type{}, err
		}
		t.Members = append(t.Members, m)
	}
	return t, t.check()
}

// decodeParameters returns a type without its members.
func decodeParameters(encoded message) (t Type, err error) {
	var kind, length, precision, scale int64
	if err := encoded.numbers(&kind, nil, nil, &length, &precision, &scale); err != nil {
		return t, err
	}
	t.Kind = Kind(min(kind, math.MaxUint8))
	switch {
	case t.Kind == Decimal && precision == 0: // Hive 0.11 gave each value its own scale
		t.Precision, t.Scale = maxPrecision, defaultScale
	case t.Kind == Decimal:
		t.Precision, t.Scale = int(precision), int(scale)
	case t.Kind == Varchar || t.Kind == Char:
		t.Length = int(length)
	case t.Kind == BigInt:
		t.Logical, err = decodeLogicalKind(encoded)
	}
	return t, err
}

// decodeLogicalKind reads the attributes by which Spark and Iceberg mark a bigint as a type that ORC lacks.
func decodeLogicalKind(encoded message) (kind rows.Kind, err error) {
	err = encoded.each(func(f protoField) error {
		if f.number != typeAttributes {
			return nil
		}
		key, value, err := f.bytes.keyValue()
		switch {
		case key == "spark.sql.catalyst.type" && value == "timestamp_ntz":
			kind = rows.Timestamp
		case key == "iceberg.long-type" && value == "TIME":
			kind = rows.Time
		}
		return err
	})
	return kind, err
}

func decodeSubtypes(encoded message) (ids []uint64, names []string, err error) {
	// An ID below maxColumns takes at most 3 bytes.
	const maxPackedBytes = 3 * maxColumns
	err = encoded.each(func(f protoField) (err error) {
		switch {
		case len(ids) > maxColumns || len(names) > maxColumns:
			err = errMessage
		case f.number == typeSubtypes && len(f.bytes) > maxPackedBytes:
			err = errMessage
		case f.number == typeSubtypes:
			ids, err = f.appendRepeated(ids)
		case f.number == typeFieldNames:
			names = append(names, string(f.bytes))
		}
		return err
	})
	return ids, names, err
}

// encodeType returns the Type message of the column with this ID.
func encodeType(t Type, id int) message {
	out := message{}.unsigned(typeKind, int64(t.Kind))
	var ids []uint64
	next := id + 1
	for _, m := range t.Members {
		ids = append(ids, uint64(next))
		next += m.Type.columnCount()
	}
	if len(ids) > 0 {
		out = out.bytes(typeSubtypes, packed(ids...))
	}
	switch t.Kind {
	case Struct:
		for _, m := range t.Members {
			out = out.bytes(typeFieldNames, []byte(m.Name))
		}
	case Varchar, Char:
		out = out.unsigned(typeLength, int64(t.Length))
	case Decimal:
		out = out.unsigned(typePrecision, int64(t.Precision)).unsigned(typeScale, int64(t.Scale))
	}
	return out
}
