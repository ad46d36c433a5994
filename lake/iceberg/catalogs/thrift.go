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

// record is a Thrift struct by field number. Unlike generated code, it writes back the fields of a newer server.
// A value is a bool, a sized integer, a float64, a string, a record or a *container.
type record map[int16]any

// container is a list, a set, or a map whose items are keys and values in turn.
type container struct {
	kind  thrift.TType
	of    []thrift.TType
	items []any
}

func listOf[T any](kind thrift.TType, items ...T) *container {
	list := &container{kind: thrift.LIST, of: []thrift.TType{kind}}
	for _, item := range items {
		list.items = append(list.items, item)
	}
	return list
}

func mapOf(texts map[string]string) *container {
	pairs := &container{kind: thrift.MAP, of: []thrift.TType{thrift.STRING, thrift.STRING}}
	for key, value := range texts {
		pairs.items = append(pairs.items, key, value)
	}
	return pairs
}

// field returns the zero value for a field that is absent or of another type.
func field[T any](r record, id int16) T {
	value, _ := r[id].(T)
	return value
}

func itemsOf[T any](r record, id int16) (items []T) {
	if c := field[*container](r, id); c != nil {
		for _, item := range c.items {
			typed, _ := item.(T)
			items = append(items, typed)
		}
	}
	return items
}

func textsOf(r record, id int16) map[string]string {
	texts := map[string]string{}
	for items := itemsOf[string](r, id); len(items) >= 2; items = items[2:] {
		texts[items[0]] = items[1]
	}
	return texts
}

// Read implements thrift.TStruct.
func (r record) Read(ctx context.Context, in thrift.TProtocol) error { return r.read(ctx, in, 0) }

// The binary protocol puts nothing around a struct, or after a field or a container.
func (r record) read(ctx context.Context, in thrift.TProtocol, depth int) error {
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		if err != nil || kind == thrift.STOP {
			return err
		}
		if r[id], err = readValue(ctx, in, kind, depth+1); err != nil {
			return err
		}
	}
}

func readValue(ctx context.Context, in thrift.TProtocol, kind thrift.TType, depth int) (_ any, err error) {
	if depth > maxThriftDepth {
		return nil, errors.New("the answer is nested too deeply")
	}
	c, size := &container{kind: kind}, 0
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
	case thrift.LIST, thrift.SET:
		c.of = make([]thrift.TType, 1)
		c.of[0], size, err = in.ReadListBegin(ctx)
	case thrift.MAP:
		c.of = make([]thrift.TType, 2)
		c.of[0], c.of[1], size, err = in.ReadMapBegin(ctx)
	default:
		return nil, fmt.Errorf("the answer has a value of the unknown type %d", kind)
	}
	for i := 0; err == nil && i < size*len(c.of); i++ {
		var item any
		item, err = readValue(ctx, in, c.of[i%len(c.of)], depth+1)
		c.items = append(c.items, item)
	}
	return c, err
}

// Write implements thrift.TStruct.
func (r record) Write(ctx context.Context, out thrift.TProtocol) error {
	for _, id := range slices.Sorted(maps.Keys(r)) {
		kind, write := writerOf(ctx, out, r[id])
		if err := errors.Join(out.WriteFieldBegin(ctx, "", kind, id), write()); err != nil {
			return err
		}
	}
	return out.WriteFieldStop(ctx)
}

func writerOf(ctx context.Context, out thrift.TProtocol, value any) (thrift.TType, func() error) {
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

func (c *container) write(ctx context.Context, out thrift.TProtocol) (err error) {
	if c.kind == thrift.MAP {
		err = out.WriteMapBegin(ctx, c.of[0], c.of[1], len(c.items)/2)
	} else {
		err = out.WriteListBegin(ctx, c.of[0], len(c.items))
	}
	for i := 0; err == nil && i < len(c.items); i++ {
		_, write := writerOf(ctx, out, c.items[i])
		err = write()
	}
	return err
}
