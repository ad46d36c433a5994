package orc

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"lakefeed/formats/rows"
)

func TestValuesOutOfRange(t *testing.T) {
	for _, c := range []struct{ declared, given, good, bad, want string }{
		{"tinyint", "int", "-128", "128", "128 is out of range for tinyint"},
		{"smallint", "int", "32767", "-32769", "out of range for smallint"},
		{"int", "bigint", "2147483647", "2147483648", "out of range for int"},
		{"decimal(3,1)", "decimal(9,1)", "-99.9", "-100", "-100.0 is out of range for decimal(3,1)"},
		{"varchar(2)", "string", `"数据"`, `"abc"`, "3 characters are too many"},
		{"char(2)", "string", `"ab"`, `"abc"`, "too many for char(2)"},
		{"timestamp", "timestamp", `"1969-12-31T23:59:59.000999"`, `"1969-12-31T23:59:59.001"`, "last 999 ms of 1969"},
		{
			"array<struct<b:tinyint>>", "array<struct<b:int>>",
			`[{"b":1},null]`, `[{"b":1},{"b":300}]`, "element: b: 300",
		},
	} {
		var file bytes.Buffer
		w, schema := must(NewWriter(&file, columnsOf("a:"+c.declared), Options{})), Schema(columnsOf("a:"+c.given))
		err := w.Write(batchOf(schema, "["+c.good+",null,"+c.bad+","+c.bad+"]"))
		wantError(t, err, c.want)
		if misfit, ok := errors.AsType[*ValueError](err); !ok || misfit.Row != 2 || misfit.Column != "a" {
			t.Fatalf("%s gave %#v", c.declared, err)
		}
		// The refused batch has left no trace.
		if err := errors.Join(w.Write(batchOf(schema, "["+c.good+"]")), w.Close()); err != nil {
			t.Fatal(err)
		}
		sameLines(t, lines(mustRead(t, open(t, file.Bytes()))), []string{`{"a":` + c.good + `}`})
	}
}

func TestMistakenUse(t *testing.T) {
	_, err := NewWriter(io.Discard, nil, Options{})
	wantError(t, err, "at least one column")
	_, err = NewWriter(io.Discard, columnsOf("a:int"), Options{Compression: "lzo"})
	wantError(t, err, `"lzo" is not one of`)

	w := must(NewWriter(io.Discard, columnsOf("a:decimal(5,2)"), Options{}))
	wantError(t, w.Write(batchOf(Schema(columnsOf("a:decimal(5,1)")), "[1]")), "cannot take decimal(5,1)")
	wantError(t, w.Write(batchOf(Schema(columnsOf("a:int,b:int")), "[1]", "[1]")), "the rows have 2")
	wantError(t, errors.Join(w.Close(), w.Write(rows.Batch{})), "closed")

	r := open(t, write(t, columnsOf("a:int"), "", stripeBytes, batchOf(Schema(columnsOf("a:int")), "[1]")))
	for want, read := range map[string]func(func(rows.Batch, error) bool){
		"has 1 stripes": r.Read(1, nil), "no column 1": r.Read(0, []int{1}), "twice": r.Read(0, []int{0, 0}),
	} {
		for _, err = range read {
		}
		wantError(t, err, want)
	}
}

func TestTypesThatORCLacks(t *testing.T) {
	schema := &rows.Schema{}
	var declared []Column
	for _, kind := range []rows.Type{
		{Kind: rows.Time}, {Kind: rows.UUID}, {Kind: rows.Fixed, Length: 3}, {Kind: rows.TimestampTZ},
	} {
		schema.Fields = append(schema.Fields, rows.Field{Type: kind})
		declared = append(declared, Column{kind.String(), TypeOf(kind)})
	}
	declared = append(declared, Column{"char", must(ParseType("char(3)"))})
	schema.Fields = append(schema.Fields, rows.Field{Type: rows.Type{Kind: rows.String}})
	batch := batchOf(schema,
		`["01:02:03"]`, `["AAECAwQFBgcICQoLDA0ODw=="]`, `["AQID"]`, `["2020-01-01T08:00:00+08:00"]`, `["数"]`)
	sameLines(t, lines(mustRead(t, open(t, write(t, declared, "", stripeBytes, batch)))), []string{
		`{"time":"01:02:03.000000","uuid":"00010203-0405-0607-0809-0a0b0c0d0e0f","fixed[3]":"AQID",` +
			`"timestamptz":"2020-01-01T00:00:00.000000","char":"数  "}`,
	})
}

func TestFooterStatistics(t *testing.T) {
	declared := columnsOf(
		"i:int,big:bigint,d:double,s:string,long:string,b:boolean,n:decimal(4,2),day:date,t:timestamp")
	schema, long := Schema(declared), `["`+strings.Repeat("x", 2000)+`"]`
	file := write(t, declared, "", 0, // a stripe for each batch
		batchOf(schema, "[5,null]", "[9223372036854775807,1]", "[1.5,2]", `["m","zz"]`, `["a","b"]`,
			"[true,false]", "[-0.05,1]", "[3,4]", "[-1000001,0]"),
		batchOf(schema, "[-7]", "[0]", "[-1]", `["a"]`, long, "[true]", "[2]", "[-9]", "[1001]"))
	counted := func(n int64) message { return message{}.unsigned(1, n) }
	var m message
	want := []message{
		counted(3).unsigned(10, 0),
		counted(2).bytes(2, m.signed(1, -7).signed(2, 5).signed(3, -2)).unsigned(10, 1),
		counted(3).bytes(2, m.signed(1, 0).signed(2, 1<<63-1)).unsigned(10, 0),
		counted(3).bytes(3, m.double(1, -1).double(2, 2).double(3, 2.5)).unsigned(10, 0),
		counted(3).bytes(4, m.bytes(1, []byte("a")).bytes(2, []byte("zz")).signed(3, 4)).unsigned(10, 0),
		counted(3).unsigned(10, 0),
		counted(3).bytes(5, m.bytes(1, packed(2))).unsigned(10, 0),
		counted(3).bytes(6, m.bytes(1, []byte("-0.05")).bytes(2, []byte("2.00")).bytes(3, []byte("2.95"))).
			unsigned(10, 0),
		counted(3).bytes(7, m.signed(1, -9).signed(2, 4)).unsigned(10, 0),
		counted(3).bytes(9, m.signed(3, -1001).signed(4, 2)).unsigned(10, 0),
	}
	var all message
	for _, statistics := range want {
		all = all.bytes(7, statistics)
	}
	if stripes := open(t, file).Stripes(); stripes != 2 || !bytes.Contains(file, all) {
		t.Fatalf("the footer of %d stripes lacks\n%x\nin\n%x", stripes, []byte(all), file[len(file)-500:])
	}
}

func TestMemoryStaysNearOneStripe(t *testing.T) {
	declared := columnsOf("s:string,b:binary,n:bigint")
	batch := generator{rand.New(rand.NewPCG(3, 0))}.batch(declared, 8192)
	w := must(NewWriter(io.Discard, declared, Options{}))
	w.stripeLimit = 1 << 20
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	for w.Size() < 40*w.stripeLimit {
		must(0, w.Write(batch))
	}
	if grown := heap() - before; grown > 4*w.stripeLimit || w.Close() != nil {
		t.Fatalf("the heap grew by %d bytes", grown)
	}
}

func TestWriteErrorsComeThrough(t *testing.T) {
	reader, writer := io.Pipe()
	defer writer.Close()
	must(0, reader.Close())
	if err := must(NewWriter(writer, columnsOf("a:int"), Options{})).Close(); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatal(err)
	}
}
