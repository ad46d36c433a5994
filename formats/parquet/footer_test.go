package parquet_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/file"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// wideFile has a footer of several megabytes. Row group n has n+1 rows, and each value is n.
func wideFile(t testing.TB, groups int) ([]byte, *rows.Schema) {
	schema := &rows.Schema{}
	for id := 1; id <= 1000; id++ {
		field := rows.Field{ID: id, Name: fmt.Sprint("column", id), Type: rows.Type{Kind: rows.Long}}
		schema.Fields = append(schema.Fields, field)
	}
	var out bytes.Buffer
	writer := parquet.NewWriter(&out, schema)
	for group := range groups {
		column := &columns.New(schema.Fields[:1])[0]
		for range group + 1 {
			column.AppendInt(int64(group))
		}
		batch := rows.Batch{Schema: schema, Len: group + 1}
		for _, f := range schema.Fields {
			batch.Columns = append(batch.Columns, column.Array(f.Type))
		}
		if err := writer.WriteRowGroup([]rows.Batch{batch}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), schema
}

func TestALargeFooterIsReadByRowGroup(t *testing.T) {
	const groups = 40
	content, schema := wideFile(t, groups)
	if length := binary.LittleEndian.Uint32(content[len(content)-8:]); length <= 2<<20 {
		t.Fatalf("the footer has only %d bytes", length)
	}
	if whole, err := file.NewParquetReader(bytes.NewReader(content)); err != nil || whole.NumRowGroups() != groups {
		t.Fatal("Arrow cannot read the footer: ", err)
	}
	reader, err := parquet.Open(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	group := 0
	for batch, err := range reader.Read(schema.Project([]int{1000}), nil) {
		if err != nil {
			t.Fatal(err)
		}
		if batch.Len != group+1 || reader.RowGroups()[group] != int64(batch.Len) ||
			batch.Columns[0].(*array.Int64).Value(group) != int64(group) {
			t.Fatalf("row group %d is %v", group, batch.Columns[0])
		}
		group++
	}
	if group != groups {
		t.Errorf("got %d row groups", group)
	}
}

func FuzzALargeFooter(f *testing.F) {
	content, _ := wideFile(f, 40)
	length := int(binary.LittleEndian.Uint32(content[len(content)-8:]))
	f.Add(uint32(0), byte(0))
	f.Add(uint32(length/2), byte(0xff))
	f.Fuzz(func(t *testing.T, at uint32, value byte) {
		damaged := bytes.Clone(content)
		damaged[len(content)-8-length+int(at)%length] = value
		reader, err := parquet.Open(bytes.NewReader(damaged), int64(len(damaged)))
		if err == nil && len(reader.RowGroups()) > length {
			t.Fatalf("a footer of %d bytes has %d row groups", length, len(reader.RowGroups()))
		}
	})
}
