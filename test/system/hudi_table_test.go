//go:build realsystem && linux

package system

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/hudi"
	"lakefeed/lake/laketest"
	"lakefeed/test/rig"
)

// hudiTable is written without the daemon, which cannot be made to send every type, or to die at a chosen request.
type hudiTable struct {
	*mirror
	store   store.Store
	options hudi.Options
	layout  lake.Layout
}

func newHudiTable(t *testing.T, kind hudi.Type, partitionBy ...string) *hudiTable {
	s, err := local.Open(strings.TrimPrefix(env.OnDisk.URL, "file://"))
	check(t, err)
	h := &hudiTable{
		mirror: &mirror{t: t, table: rig.Table{Warehouse: env.OnDisk, Name: fmt.Sprint("tests.hudi_", mirrors.Add(1))}},
		store:  s, options: hudi.Options{Type: kind, Version: 6, Buckets: 1, Retain: time.Nanosecond},
	}
	for _, reader := range env.Hudi.Readers(6) {
		h.readers = append(h.readers, reader)
	}
	for _, text := range partitionBy {
		field, err := lake.ParsePartitionField(text)
		check(t, err)
		h.layout.PartitionBy = append(h.layout.PartitionBy, field)
	}
	return h
}

// try commits as a new process would. Without rows it truncates.
func (h *hudiTable) try(s store.Store, schema *rows.Schema, objects ...string) error {
	ctx := h.t.Context()
	name, err := lake.ParseName(h.table.Name)
	check(h.t, err)
	table := hudi.NewWarehouse(s, h.options).Table(name)
	_, err = table.Load(ctx)
	check(h.t, err)
	writer, err := table.NewWriter(ctx, h.layout)
	check(h.t, err)
	if len(objects) == 0 {
		writer.Truncate()
	} else if err := writer.Write(ctx, []rows.Batch{laketest.Batch(h.t, schema, objects...)}); err != nil {
		return err
	}
	return writer.Commit(ctx, checkpoint.NewMove(nil, nil))
}

func (h *hudiTable) commit(schema *rows.Schema, objects ...string) {
	h.t.Helper()
	check(h.t, h.try(h.store, schema, objects...))
}

func onEachHudiType(t *testing.T, test func(*testing.T, hudi.Type)) {
	t.Parallel()
	for _, kind := range []hudi.Type{hudi.MergeOnRead, hudi.CopyOnWrite} {
		t.Run(string(kind), func(t *testing.T) { test(t, kind) })
	}
}

// schemaOf numbers the fields, of which the first few are the key.
func schemaOf(keys int, fields ...rows.Field) *rows.Schema {
	schema := &rows.Schema{}
	var number func(fields []rows.Field) []rows.Field
	number = func(fields []rows.Field) []rows.Field {
		fields = slices.Clone(fields)
		for i := range fields {
			schema.LastID++
			fields[i].ID = schema.LastID
			fields[i].Type.Fields = number(fields[i].Type.Fields)
		}
		return fields
	}
	schema.Fields = number(fields)
	for _, f := range schema.Fields[:keys] {
		schema.Key = append(schema.Key, f.ID)
	}
	return schema
}

func typed(name string, kind rows.Kind, members ...rows.Field) rows.Field {
	return rows.Field{Name: name, Type: rows.Type{Kind: kind, Fields: members}}
}

func decimalColumn(name string, precision, scale int) rows.Field {
	return rows.Field{Name: name, Type: rows.Type{Kind: rows.Decimal, Precision: precision, Scale: scale}}
}

func TestHudiHoldsEveryType(t *testing.T) {
	t.Parallel()
	id := typed("id", rows.Long)
	for name, c := range map[string]struct {
		fields        []rows.Field
		written, read string
	}{
		"flat": {
			[]rows.Field{
				id, typed("b", rows.Boolean), typed("i", rows.Int), typed("f", rows.Float), typed("d", rows.Double),
				decimalColumn("small", 5, 2), decimalColumn("medium", 12, 2), decimalColumn("large", 38, 0),
				typed("day", rows.Date), typed("clock", rows.Time),
				typed("local", rows.Timestamp), typed("at", rows.TimestampTZ), typed("a b", rows.String),
				typed("raw", rows.Binary), typed("u", rows.UUID),
				typed("s", rows.Struct, typed("x", rows.Long)),
			},
			`"b":true,"i":-7,"f":1.5,"d":-0.25,"small":"-1.25","medium":"1234567.89","large":"-12345",` +
				`"day":"2024-02-29","clock":"00:00:01",` +
				`"local":"2024-02-29T01:02:03.000004","at":"1969-12-31T23:59:59Z","a b":"Zoë 陈","raw":"AP8=",` +
				`"u":"AAECAwQFBgcICQoLDA0ODw==","s":{"x":1}`,
			`"b":true,"i":-7,"f":1.5,"d":-0.25,"small":"-1.25","medium":"1234567.89","large":"-12345",` +
				`"day":"2024-02-29","clock":1000000,` +
				`"local":"2024-02-29T01:02:03.000004Z","at":"1969-12-31T23:59:59Z","a_x20b":"Zoë 陈","raw":"AP8=",` +
				`"u":"AAECAwQFBgcICQoLDA0ODw==","s":{"x":1}`,
		},
		"nested": {
			[]rows.Field{
				id, typed("b", rows.Boolean), typed("f", rows.Float), decimalColumn("small", 5, 2),
				typed("day", rows.Date), typed("at", rows.TimestampTZ),
				typed("raw", rows.Binary), typed("u", rows.UUID),
				typed("tags", rows.List, typed("element", rows.String)),
				typed("lines", rows.List, typed("element", rows.Struct, typed("price", rows.Double))),
				typed("named", rows.Map, typed("key", rows.String), typed("value", rows.Long)),
				typed("numbered", rows.Map, typed("key", rows.Int), typed("value", rows.String)),
			},
			`"b":true,"f":1.5,"small":"-1.25","day":"2024-02-29","at":"1969-12-31T23:59:59Z","raw":"AP8=",` +
				`"u":"AAECAwQFBgcICQoLDA0ODw==",` +
				`"tags":["a",null],"lines":[{"price":1.5},null],"named":[{"key":"k","value":null}],` +
				`"numbered":[{"key":1,"value":"one"}]`, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHudiTable(t, hudi.MergeOnRead)
			schema := schemaOf(1, c.fields...)
			if c.read == "" {
				c.read = c.written
			}
			// Row 1 stays in the base file, and the others come from a log.
			h.commit(schema, `{"id":1,`+c.written+`}`, `{"id":2}`, `{"id":3}`)
			h.commit(schema, `{"id":2,`+c.written+`}`, `-{"id":3}`)
			h.expectRows(`{"id":1,`+c.read+`}`, `{"id":2,`+c.read+`}`)
		})
	}
}

func TestHudiSchemaChanges(t *testing.T) {
	onEachHudiType(t, func(t *testing.T, kind hudi.Type) {
		h := newHudiTable(t, kind, "region")
		fields := []rows.Field{
			typed("id", rows.Int), typed("region", rows.String), typed("price", rows.Float), typed("note", rows.String),
		}
		h.commit(schemaOf(1, fields...), `{"id":1,"region":"a"}`, `{"id":2,"region":"a","note":"base"}`,
			`{"id":3,"region":"b"}`)
		h.commit(schemaOf(1, fields...), `{"id":1,"region":"a","price":1.5}`)

		fields = append(fields, typed("paid", rows.Boolean))
		h.commit(schemaOf(1, fields...), `{"id":4,"region":"a","paid":true}`)
		want := []string{
			`{"id":1,"region":"a","price":1.5,"note":null,"paid":null}`,
			`{"id":2,"region":"a","price":null,"note":"base","paid":null}`,
			`{"id":3,"region":"b","price":null,"note":null,"paid":null}`,
			`{"id":4,"region":"a","price":null,"note":null,"paid":true}`,
		}
		h.expectRows(want...)

		fields[0].Type.Kind = rows.Long
		fields[2].Type.Kind = rows.Double
		fields[3].Name = "remark"
		want = append(want, `{"id":9007199254740993,"region":"a","price":0.1,"remark":"new","paid":null}`)
		h.commit(schemaOf(1, fields...), want[4])
		for i := range want {
			want[i] = strings.Replace(want[i], "note", "remark", 1)
		}
		h.expectRows(want...)

		h.commit(nil)
		h.commit(schemaOf(1, fields...), want[2])
		h.expectRows(want[2])
	})
}

func TestHudiCompositeKeysAndOddPartitions(t *testing.T) {
	t.Parallel()
	h := newHudiTable(t, hudi.MergeOnRead, "region", "day(at)")
	schema := schemaOf(2, typed("a", rows.String), typed("b", rows.String), typed("id", rows.Long),
		typed("region", rows.String), typed("at", rows.TimestampTZ))
	row := func(a, b string, id int, region string) string {
		return fmt.Sprintf(`{"a":%q,"b":%q,"id":%d,"region":%s,"at":"2024-02-29T23:00:00Z"}`, a, b, id, region)
	}
	h.commit(schema, row("1,b:2", "3", 0, `"x"`), row("moves", "", 0, `"x"`), row("odd", "", 4, `"a/b c=100%"`))
	want := []string{
		row("1,b:2", "3", 1, `"x"`), row("1", "2,b:3", 2, `"x"`), row("moves", "", 3, "null"),
		row("odd", "", 4, `"a/b c=100%"`),
	}
	h.commit(schema, want[:3]...)
	for i := range want {
		want[i] = strings.Replace(want[i], "}", `,"at_day":"2024-02-29"}`, 1)
	}
	h.expectRows(want...)
	for _, reader := range h.readers {
		h.expectIDs(reader, "region = 'x'", []int64{1, 2})
	}
}

func TestHudiTableWithoutAKey(t *testing.T) {
	onEachHudiType(t, func(t *testing.T, kind hudi.Type) {
		h := newHudiTable(t, kind, "n", "day", "paid", "city")
		schema := schemaOf(0, typed("id", rows.Long), typed("n", rows.Int), typed("day", rows.Date),
			typed("paid", rows.Boolean), typed("city", rows.String))
		objects := []string{
			`{"id":1,"n":-1,"day":"2024-02-29","paid":true,"city":"杭州+é"}`,
			`{"id":1,"n":null,"day":null,"paid":null,"city":null}`,
		}
		for range 2 {
			h.commit(schema, slices.Repeat(objects, 2)...)
		}
		h.expectRows(slices.Repeat(objects, 4)...)
	})
}

func TestHudiCrashedWritesStayInvisible(t *testing.T) {
	onEachHudiType(t, func(t *testing.T, kind hudi.Type) {
		h := newHudiTable(t, kind)
		schema := schemaOf(1, typed("id", rows.Long))
		crash := func(at func(op, key string) bool, objects ...string) {
			var dead atomic.Bool
			killed := errors.New("killed")
			err := h.try(storetest.Intercept(h.store, func(op, key string, call func() error) error {
				if dead.Load() || at(op, key) {
					dead.Store(true)
					return killed
				}
				return call()
			}), schema, objects...)
			if !errors.Is(err, killed) {
				t.Fatalf("got %v, want the crash", err)
			}
		}
		h.commit(schema, `{"id":1}`)
		crash(func(op, _ string) bool { return op == "PutIfAbsent" }, `{"id":666}`, `-{"id":1}`)
		// This one is decided, and dies with its files in place but no instant.
		crash(func(op, key string) bool { return op == "Put" && strings.HasSuffix(key, "commit") }, `{"id":2}`)
		h.expectRows(`{"id":1}`)
		for range 12 { // until both have left the timeline
			h.commit(schema, `{"id":3}`)
		}
		h.expectRows(`{"id":1}`, `{"id":2}`, `{"id":3}`)
	})
}

// Stores round modification times, and copying a table resets them.
func TestHudiRowsDoNotDependOnModificationTimes(t *testing.T) {
	t.Parallel()
	h := newHudiTable(t, hudi.MergeOnRead)
	schema := schemaOf(1, typed("id", rows.Long), typed("n", rows.Long))
	h.options.Retain = time.Hour
	// The twelfth commit compacts, so two slices have logs.
	for n := range 12 {
		h.commit(schema, fmt.Sprintf(`{"id":1,"n":%d}`, n))
	}
	h.commit(schema, `{"id":2,"n":12}`)
	instants, err := filepath.Glob(strings.TrimPrefix(h.table.Location(), "file://") + "/.hoodie/*.deltacommit")
	check(t, err)
	for _, shift := range []time.Duration{-time.Hour, time.Hour} {
		for _, instant := range instants {
			check(t, os.Chtimes(instant, time.Time{}, time.Now().Add(shift)))
		}
		h.expectRows(`{"id":1,"n":11}`, `{"id":2,"n":12}`)
	}
}
