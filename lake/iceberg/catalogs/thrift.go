package catalogs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

const (
	maxThriftBytes = 16 << 20
	maxThriftDepth = 32
)

// record is a Thrift struct by field number. A value is a bool, a sized integer, a float64, a string, a record or
// a *container. Apache's library does the encoding.
//
// Generated structs, such as gohive's, are not used: a commit sends the whole table back, and they would erase the
// fields that only a newer metastore knows.
type record map[int16]any

// container is a list, a set or a map.
type container struct {
	kind thrift.TType
	// itemKinds is the element's type, or the key's and the value's.
	itemKinds []thrift.TType
	// A map's items are keys and values in turn.
	items []any
}

func listOf[T any](kind thrift.TType, items ...T) *container {
	list := &container{kind: thrift.LIST, itemKinds: []thrift.TType{kind}}
	for _, item := range items {
		list.items = append(list.items, item)
	}
	return list
}

func mapOf(entries map[string]string) *container {
	pairs := &container{kind: thrift.MAP, itemKinds: []thrift.TType{thrift.STRING, thrift.STRING}}
	for key, value := range entries {
		pairs.items = append(pairs.items, key, value)
	}
	return pairs
}

// field returns a record's field as a T, or the zero value if the field is absent or of another type.
func field[T any](r record, id int16) T {
	value, _ := r[id].(T)
	return value
}

// listItems is field for a list.
func listItems[T any](r record, id int16) (items []T) {
	if c := field[*container](r, id); c != nil {
		for _, item := range c.items {
			typed, _ := item.(T)
			items = append(items, typed)
		}
	}
	return items
}

// stringMap is field for a map of strings.
func stringMap(r record, id int16) map[string]string {
	entries := map[string]string{}
	items := listItems[string](r, id)
	for i := 0; i+1 < len(items); i += 2 {
		entries[items[i]] = items[i+1]
	}
	return entries
}

// Read implements thrift.TStruct.
func (r record) Read(ctx context.Context, in thrift.TProtocol) error { return r.read(ctx, in, 0) }

// read skips the calls that begin a struct or end anything, for which the binary protocol has no bytes.
func (r record) read(ctx context.Context, in thrift.TProtocol, depth int) error {
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		if err != nil || kind == thrift.STOP {
			return err
		}
		r[id], err = readValue(ctx, in, kind, depth+1)
		if err != nil {
			return err
		}
	}
}

func readValue(ctx context.Context, in thrift.TProtocol, kind thrift.TType, depth int) (any, error) {
	if depth > maxThriftDepth {
		return nil, errors.New("the answer is nested too deeply")
	}
	switch kind {
	case thrift.BOOL:
		return in.ReadBool(ctx)
	case thrift.BYTE:
		return in.ReadByte(ctx)
	case thrift.I16:
		return in.ReadI16(ctx)
	case thrift.I32:
		return in.ReadI32(ctx)
	case thrift.I64:
		return in.ReadI64(ctx)
	case thrift.DOUBLE:
		return in.ReadDouble(ctx)
	case thrift.STRING:
		return in.ReadString(ctx)
	case thrift.STRUCT:
		r := record{}
		return r, r.read(ctx, in, depth)
	case thrift.LIST, thrift.SET, thrift.MAP:
		return readContainer(ctx, in, kind, depth)
	default:
		return nil, fmt.Errorf("the answer has a value of the unknown type %d", kind)
	}
}

func readContainer(ctx context.Context, in thrift.TProtocol, kind thrift.TType, depth int) (c *container, err error) {
	c = &container{kind: kind}
	var size int
	if kind == thrift.MAP {
		c.itemKinds = make([]thrift.TType, 2)
		c.itemKinds[0], c.itemKinds[1], size, err = in.ReadMapBegin(ctx)
	} else {
		// A set is encoded like a list.
		c.itemKinds = make([]thrift.TType, 1)
		c.itemKinds[0], size, err = in.ReadListBegin(ctx)
	}
	if err != nil {
		return nil, err
	}
	for range size {
		for _, itemKind := range c.itemKinds {
			item, err := readValue(ctx, in, itemKind, depth+1)
			if err != nil {
				return nil, err
			}
			c.items = append(c.items, item)
		}
	}
	return c, nil
}

// Write implements thrift.TStruct.
func (r record) Write(ctx context.Context, out thrift.TProtocol) error {
	for _, id := range slices.Sorted(maps.Keys(r)) {
		kind, write := encoderOf(ctx, out, r[id])
		if err := out.WriteFieldBegin(ctx, "", kind, id); err != nil {
			return err
		}
		if err := write(); err != nil {
			return err
		}
	}
	return out.WriteFieldStop(ctx)
}

// encoderOf returns a value's type, which a field's header needs first, and a function that writes the value.
func encoderOf(ctx context.Context, out thrift.TProtocol, value any) (thrift.TType, func() error) {
	switch v := value.(type) {
	case bool:
		return thrift.BOOL, func() error { return out.WriteBool(ctx, v) }
	case int8:
		return thrift.BYTE, func() error { return out.WriteByte(ctx, v) }
	case int16:
		return thrift.I16, func() error { return out.WriteI16(ctx, v) }
	case int32:
		return thrift.I32, func() error { return out.WriteI32(ctx, v) }
	case int64:
		return thrift.I64, func() error { return out.WriteI64(ctx, v) }
	case float64:
		return thrift.DOUBLE, func() error { return out.WriteDouble(ctx, v) }
	case string:
		return thrift.STRING, func() error { return out.WriteString(ctx, v) }
	case record:
		return thrift.STRUCT, func() error { return v.Write(ctx, out) }
	default:
		c := v.(*container)
		return c.kind, func() error { return c.write(ctx, out) }
	}
}

func (c *container) write(ctx context.Context, out thrift.TProtocol) error {
	if err := c.writeHeader(ctx, out); err != nil {
		return err
	}
	for _, item := range c.items {
		_, write := encoderOf(ctx, out, item)
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

func (c *container) writeHeader(ctx context.Context, out thrift.TProtocol) error {
	if c.kind == thrift.MAP {
		return out.WriteMapBegin(ctx, c.itemKinds[0], c.itemKinds[1], len(c.items)/2)
	}
	return out.WriteListBegin(ctx, c.itemKinds[0], len(c.items))
}
