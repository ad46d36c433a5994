package files_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	arrowfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/batch"
	. "lakefeed/batch/internal/batchtest"
)

// putColumnar has a job write one Parquet or ORC file, from lines with | between the values.
func putColumnar(s *Site, format, key, columns string, lines ...string) {
	s.Helper()
	s.Put("scratch/in", strings.ReplaceAll(strings.Join(lines, "\n"), "|", "::")+"\n")
	s.Run(Job(Files(`"object": "scratch/in", "fileFormat": "text", "fieldDelimiter": "::"`),
		Files(fmt.Sprintf(`"object": "scratch/out/x", "fileFormat": %q, "column": [%s]`, format, columns))))
	s.Put(key, s.Only("scratch/out"))
	s.Must(os.RemoveAll(filepath.Join(s.Root, "scratch")))
}

// putArrow has Arrow write a Parquet file of one column, v, from a JSON array.
func putArrow(s *Site, key string, t arrow.DataType, values string, options ...pqarrow.WriterOption) {
	s.Helper()
	column, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(values))
	s.Must(err)
	fields := arrow.NewSchema([]arrow.Field{{Name: "v", Type: t, Nullable: true}}, nil)
	var out bytes.Buffer
	w, err := pqarrow.NewFileWriter(fields, &out, nil, pqarrow.NewArrowWriterProperties(options...))
	s.Must(err)
	s.Must(w.Write(array.NewRecordBatch(fields, []arrow.Array{column}, int64(column.Len()))))
	s.Must(w.Close())
	s.Put(key, out.String())
}

// readTypes spells the types that a reader gives.
func readTypes(s *Site, reader string) string {
	s.Helper()
	j, err := batch.Load("job.json", []byte(Job(reader, Files(`"object": "unused", "fileFormat": "jsonl"`))), s.Options)
	s.Must(err)
	preview, err := j.Preview(s.Ctx)
	s.Must(err)
	var types []string
	for _, column := range preview.Columns {
		types = append(types, column.Type)
	}
	return strings.Join(types, " ")
}

func eachColumnarFormat(t *testing.T, test func(s *Site, format, in string)) {
	for _, format := range []string{"parquet", "orc"} {
		t.Run(format, func(t *testing.T) { test(NewSite(t), format, `"object": "in", "fileFormat": "`+format+`"`) })
	}
}

func TestAColumnGetsATypeThatHoldsEveryFilesValues(t *testing.T) {
	eachColumnarFormat(t, func(s *Site, format, in string) {
		for _, c := range []struct{ typeA, a, typeB, b, common, wantA, wantB string }{
			{"int", "1", "double", "2.5", "double", "1.0", "2.5"},
			{"int", "1", "bigint", "9007199254740993", "long", "1", "9007199254740993"},
			{"bigint", "9007199254740992", "double", "0.5", "double", "9007199254740992.0", "0.5"},
			{"int", "16777217", "float", "0.1", "double", "16777217.0", "0.1"},
			{"float", "0.1", "double", "0.123456789012345", "double", "0.1", "0.123456789012345"},
			{"decimal(4,2)", "12.34", "decimal(5,4)", "0.1234", "decimal(6,4)", "12.3400", "0.1234"},
			{"bigint", "9007199254740993", "decimal(4,2)", "0.01", "decimal(21,2)", "9007199254740993.00", "0.01"},
			{"int", "7", "string", "007x", "string", "7", "007x"},
			{"array<int>", "[1]", "array<double>", "[2.5]", "list<double>", "[1]", "[2.5]"},
			{
				"struct<a:int>", `{"a":1}`, "struct<b:string,a:bigint>", `{"a":4294967296,"b":"x"}`,
				"struct<a:long,b:string>", `{"a":1,"b":null}`, `{"a":4294967296,"b":"x"}`,
			},
		} {
			putColumnar(s, format, "in/a", fmt.Sprintf(`{"name": "v", "type": %q}`, c.typeA), c.a)
			putColumnar(s, format, "in/b", fmt.Sprintf(`{"name": "v", "type": %q}`, c.typeB), c.b)
			s.Prints(Files(in), c.wantA, c.wantB)
			s.Equal(strings.ReplaceAll(readTypes(s, Files(in)), " ", ""), c.common)
		}
	})
}

func TestTypesThatNothingHoldsAreRefusedWithAFix(t *testing.T) {
	eachColumnarFormat(t, func(s *Site, format, in string) {
		for _, c := range []struct{ typeA, a, typeB, b, cause string }{
			{"double", "0.5", "bigint", "9007199254740993", "9007199254740993 has too many digits"},
			{"array<double>", "[0.5]", "array<bigint>", "[9007199254740993]", "9007199254740993 has too many digits"},
			{"double", "0.5", "decimal(20,0)", "18446744073709551615", "is decimal(20,0) here but double in "},
			{"boolean", "true", "int", "2", "is int here but boolean in "},
		} {
			putColumnar(s, format, "in/a", fmt.Sprintf(`{"name": "v", "type": %q}`, c.typeA), c.a)
			putColumnar(s, format, "in/b", fmt.Sprintf(`{"name": "v", "type": %q}`, c.typeB), c.b)
			s.Fails(Job(Files(in), Printer), c.cause)
			s.Prints(Files(in+`, "column": [{"name": "v", "type": "string"}]`), c.a, c.b)
		}
	})
}

func TestADeclaredStructChoosesItsMembers(t *testing.T) {
	eachColumnarFormat(t, func(s *Site, format, in string) {
		putColumnar(s, format, "in/a", `{"name": "v", "type": "struct<a:int,b:int>"}`, `{"a":1,"b":2}`)
		s.Prints(Files(in+`, "column": [{"name": "v", "type": "struct<b:long>"}]`), `{"b":2}`)
	})
}

func TestColumnsThatSomeFilesLack(t *testing.T) {
	eachColumnarFormat(t, func(s *Site, format, in string) {
		putColumnar(s, format, "in/a", `"id", "old"`, "1|o")
		putColumnar(s, format, "in/b", `"new", "ID"`, "n|2")
		s.Prints(Files(in), "1|o|null", "2|null|n")
		s.Prints(Files(in+`, "column": [{"name": "new"}, {"name": "id"}]`), "null|1", "n|2")
		s.Fails(Job(Files(in+`, "column": [{"name": "nwe"}]`), Printer), `no column "nwe"`)

		putColumnar(s, format, "in/b", `"_col0", "_col1"`, "2|p")
		s.Fails(Job(Files(in), Printer), "list the columns by index")
		s.Prints(Files(in+`, "column": [{"index": 0}, {"index": 1}]`), "1|o", "2|p")
	})
}

func TestAnIndexFollowsItsColumn(t *testing.T) {
	eachColumnarFormat(t, func(s *Site, format, in string) {
		in += `, "column": [{"index": 0}, {"index": 1}]`
		putColumnar(s, format, "in/a", `"id", "name"`, "1|a")
		putColumnar(s, format, "in/b", `"name", "id"`, "b|2")
		s.Prints(Files(in), "1|a", "2|b")
		putColumnar(s, format, "in/b", `"id", "between", "name"`, "2|x|b")
		s.Fails(Job(Files(in), Printer), "list the columns by name")
		putColumnar(s, format, "in/a", `"id"`, "1")
		s.Prints(Files(in), "1|null", "2|x")
	})
}

func TestFilesWithoutValuesDecideNoType(t *testing.T) {
	s := NewSite(t)
	putArrow(s, "in/a", arrow.FixedWidthTypes.Boolean, `[]`)
	putArrow(s, "in/b", arrow.Null, `[null]`)
	putArrow(s, "in/c", arrow.ListOf(arrow.Null), `[[]]`)
	putArrow(s, "in/d", arrow.ListOf(arrow.FixedWidthTypes.Date32), `[["2025-01-30"]]`)
	s.Prints(Files(`"object": "in", "fileFormat": "parquet"`), "null", "[]", `["2025-01-30"]`)
}

func TestAFileThatAppearsWithANewColumnFailsTheJob(t *testing.T) {
	s := NewSite(t)
	putColumnar(s, "parquet", "late", `"id", "more"`, "2|m")
	putColumnar(s, "parquet", "in/a", `"id"`, "1")
	late := s.Get("late")
	var once sync.Once
	s.Hook = func(op, _ string, call func() error) error {
		if op == "ReadAt" {
			once.Do(func() { s.Put("in/b", late) })
		}
		return call()
	}
	s.Fails(Job(Files(`"object": "in", "fileFormat": "parquet"`), Printer), "run the job again")
}

func TestNanosecondsLoseNoDigit(t *testing.T) {
	s := NewSite(t)
	const in = `"object": "in", "fileFormat": "parquet"`
	clock := &arrow.TimestampType{Unit: arrow.Nanosecond}
	putArrow(s, "in/a", clock, `["2025-01-30T08:00:00.123456", null]`)
	s.Prints(Files(in), "2025-01-30 08:00:00.123456", "null")
	s.Equal(readTypes(s, Files(in)), "timestamp")
	s.Equal(readTypes(s, Files(in+`, "nanoseconds": "text"`)), "string")

	putArrow(s, "in/b", &arrow.TimestampType{Unit: arrow.Millisecond}, `["2025-01-30T08:00:00.5"]`)
	putArrow(s, "in/c", clock, `["1969-12-31T23:59:59.999999999"]`)
	for _, column := range []string{`"*"`, `{"index": 0, "type": "date"}`, `{"name": "v", "type": "string"}`} {
		s.Prints(Files(in+`, "column": [`+column+`]`),
			"2025-01-30T08:00:00.123456000", "null", "2025-01-30T08:00:00.500000000", "1969-12-31T23:59:59.999999999")
	}
	asTimestamp := in + `, "column": [{"index": 0, "type": "timestamp"}]`
	s.Fails(Job(Files(asTimestamp), Printer), `set the reader's "nanoseconds"`)
	s.Fails(Job(Files(in), Files(`"object": "out/x", "fileFormat": "parquet",
		"column": [{"name": "v", "type": "timestamp"}]`)), "microsecond")
	s.Fails(Job(Files(in+`, "nanoseconds": "fail"`), Printer), "has digits below a microsecond")
	s.Prints(Files(asTimestamp+`, "nanoseconds": "truncate"`),
		"2025-01-30 08:00:00.123456", "null", "2025-01-30 08:00:00.500", "1969-12-31 23:59:59.999999")
}

func TestAnInt96WithoutAZoneInArrowsSchemaIsAClockTime(t *testing.T) {
	s := NewSite(t)
	s.Options.Zone = time.FixedZone("", 8*60*60)
	for zone, want := range map[string]string{"": "2025-01-30 08:00:00", "UTC": "2025-01-30 16:00:00"} {
		putArrow(s, "in", &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: zone}, `[1738224000000000000]`,
			pqarrow.WithDeprecatedInt96Timestamps(true), pqarrow.WithStoreSchema())
		s.Prints(Files(`"object": "in", "fileFormat": "parquet"`), want)
	}
}

// putBareInteger writes a number without an annotation, whose type only Arrow's schema gives.
func putBareInteger(s *Site, key string, meant arrow.DataType, value int64) {
	s.Helper()
	var message, out bytes.Buffer
	fields := arrow.NewSchema([]arrow.Field{{Name: "v", Type: meant}}, nil)
	s.Must(ipc.NewWriter(&message, ipc.WithSchema(fields)).Close())
	root, err := schema.NewGroupNode("arrow_schema", parquet.Repetitions.Required,
		schema.FieldList{schema.NewInt64Node("v", parquet.Repetitions.Required, -1)}, -1)
	s.Must(err)
	w := arrowfile.NewParquetWriter(&out, root)
	s.Must(w.AppendKeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(message.Bytes())))
	group, err := w.AppendRowGroupChecked()
	s.Must(err)
	column, err := group.NextColumn()
	s.Must(err)
	_, err = column.(*arrowfile.Int64ColumnChunkWriter).WriteBatch([]int64{value}, nil, nil)
	s.Must(err)
	s.Must(w.Close())
	s.Put(key, out.String())
}

func TestTypesThatOnlyArrowsSchemaGives(t *testing.T) {
	s := NewSite(t)
	in := Files(`"object": "in", "fileFormat": "parquet"`)
	putBareInteger(s, "in/a", arrow.FixedWidthTypes.Timestamp_s, 1738224000)
	s.Prints(in, "2025-01-30 08:00:00")
	putBareInteger(s, "in/a", arrow.FixedWidthTypes.Date64, -86_400_000)
	s.Prints(in, "1969-12-31")
	putBareInteger(s, "in/a", arrow.FixedWidthTypes.Duration_ns, 5)
	s.Prints(in, "5")
	putBareInteger(s, "in/b", arrow.FixedWidthTypes.Duration_us, 5)
	s.Fails(Job(in, Printer), "counts microseconds here but nanoseconds")
}

// storedTimes is a Parquet file of one row: a date, an INT96 and an instant in microseconds.
type storedTimes struct {
	root, createdBy string
	// footer has key=value entries with spaces between them.
	footer string
	day    int32
	micros int64
}

func putStoredTimes(s *Site, key string, f storedTimes) {
	s.Helper()
	required := parquet.Repetitions.Required
	instant := schema.NewTimestampLogicalType(true, schema.TimeUnitMicros)
	root := schema.MustGroup(schema.NewGroupNode(f.root, required, schema.FieldList{
		schema.Must(schema.NewPrimitiveNodeLogical("d", required, schema.DateLogicalType{}, parquet.Types.Int32, 0,
			-1)),
		schema.NewInt96Node("t", required, -1),
		schema.Must(schema.NewPrimitiveNodeLogical("i", required, instant, parquet.Types.Int64, 0, -1)),
	}, -1))
	entries := metadata.NewKeyValueMetadata()
	for entry := range strings.FieldsSeq(f.footer) {
		name, value, _ := strings.Cut(entry, "=")
		s.Must(entries.Append(name, value))
	}
	const microsPerDay, julian1970 = 86_400_000_000, 2_440_588
	sinceDayZero := f.micros + julian1970*microsPerDay
	var int96 parquet.Int96
	binary.LittleEndian.PutUint64(int96[:], uint64(sinceDayZero%microsPerDay*1000))
	binary.LittleEndian.PutUint32(int96[8:], uint32(sinceDayZero/microsPerDay))

	var out bytes.Buffer
	w := arrowfile.NewParquetWriter(&out, root, arrowfile.WithWriteMetadata(entries),
		arrowfile.WithWriterProps(parquet.NewWriterProperties(parquet.WithCreatedBy(f.createdBy))))
	group, err := w.AppendRowGroupChecked()
	s.Must(err)
	for range root.NumFields() {
		column, err := group.NextColumn()
		s.Must(err)
		switch column := column.(type) {
		case *arrowfile.Int32ColumnChunkWriter:
			_, err = column.WriteBatch([]int32{f.day}, nil, nil)
		case *arrowfile.Int96ColumnChunkWriter:
			_, err = column.WriteBatch([]parquet.Int96{int96}, nil, nil)
		case *arrowfile.Int64ColumnChunkWriter:
			_, err = column.WriteBatch([]int64{f.micros}, nil, nil)
		}
		s.Must(err)
	}
	s.Must(w.Close())
	s.Put(key, out.String())
}

// The numbers are what Spark 3.5, Hive 3.1.3 and Hive 4.0.1 store in Shanghai for 1000-03-01 00:00:00.
func TestFootersSayWhatDatesAndTimestampsMean(t *testing.T) {
	const (
		gregorianDay, hybridDay = -354226, -354220
		gregorian, sparkHybrid  = -30605155543000000, -30604636800000000
		hiveDefault, hiveLegacy = -30604723543000000, -30604723200000000

		shanghai       = "Asia/Shanghai"
		version        = "org.apache.spark.version="
		inShanghai     = version + "3.5.10 org.apache.spark.timeZone=" + shanghai
		legacyInt96    = inShanghai + " org.apache.spark.legacyINT96"
		legacyDateTime = inShanghai + " org.apache.spark.legacyDateTime"
		onlySchema     = "org.apache.spark.sql.parquet.row.metadata={}"
		hive3          = "writer.time.zone=" + shanghai
		hive4          = hive3 + " writer.date.proleptic=false"
		proleptic      = hive3 + " writer.date.proleptic=true"
		legacyZones    = hive4 + " writer.zone.conversion.legacy=true"
	)
	spark := func(footer string, day int32, micros int64) storedTimes {
		return storedTimes{"spark_schema", "parquet-mr version 1.8.3", footer, day, micros}
	}
	hive := func(footer string, day int32, micros int64) storedTimes {
		return storedTimes{"hive_schema", "parquet-mr version 1.13.1", footer, day, micros}
	}
	impala := storedTimes{"schema", "impala version 4.4.0", "", gregorianDay, gregorian}
	// An instant is printed in the job's zone, and a clock time as it is.
	const local, inUTC = "1000-03-01 00:00:00", "1000-02-28 15:54:17"
	for name, c := range map[string]struct {
		stored                storedTimes
		jobZone, column, want string
	}{
		"Spark 3.5":            {spark(version+"3.5.10", gregorianDay, gregorian), "UTC", "t", inUTC},
		"Spark's legacy INT96": {spark(legacyInt96, gregorianDay, sparkHybrid), "UTC", "t", inUTC},
		"Spark's legacy INT64": {spark(legacyDateTime, hybridDay, sparkHybrid), "UTC", "i", inUTC},
		"Spark 3.0, INT96":     {spark(version+"3.0.3", gregorianDay, sparkHybrid), shanghai, "t", local},
		"Spark 3.0, INT64":     {spark(version+"3.0.3", gregorianDay, gregorian), shanghai, "i", local},
		"Spark 2.4":            {spark(version+"2.4.8", hybridDay, sparkHybrid), shanghai, "i", local},
		"Spark 2.3":            {spark(onlySchema, hybridDay, sparkHybrid), shanghai, "t", local},
		"Hive 2":               {hive("", hybridDay, sparkHybrid), shanghai, "t", local},
		"Hive 3":               {hive(hive3, gregorianDay, gregorian), "UTC", "t", local},
		"Hive 4":               {hive(hive4, hybridDay, hiveDefault), "UTC", "t", local},
		"Hive 4, proleptic":    {hive(proleptic, gregorianDay, hiveDefault), "UTC", "t", local},
		"Hive 4, legacy zones": {hive(legacyZones, hybridDay, hiveLegacy), "UTC", "t", local},
		"Impala":               {impala, shanghai, "t", inUTC},
	} {
		t.Run(name, func(t *testing.T) {
			s := NewSite(t)
			var err error
			s.Options.Zone, err = time.LoadLocation(c.jobZone)
			s.Must(err)
			putStoredTimes(s, "in", c.stored)
			s.Prints(Files(`"object": "in", "fileFormat": "parquet", "column": [{"name": "d", "type": "date"},
				{"name": "`+c.column+`", "type": "date"}]`), "1000-03-01|"+c.want)
		})
	}
}

func TestAnUnknownWriterZoneIsRefused(t *testing.T) {
	s := NewSite(t)
	putStoredTimes(s, "in", storedTimes{root: "hive_schema", footer: "writer.time.zone=Mars/Olympus"})
	s.Fails(Job(Files(`"object": "in", "fileFormat": "parquet"`), Printer), `time zone "Mars/Olympus" is unknown`)
}

func TestWrittenParquetTellsHiveItsCalendar(t *testing.T) {
	s := NewSite(t)
	putColumnar(s, "parquet", "out", `{"name": "d", "type": "date"}`, "0001-01-01")
	r, err := arrowfile.NewParquetReader(strings.NewReader(s.Get("out")))
	s.Must(err)
	if value := r.MetaData().KeyValueMetadata().FindValue("writer.date.proleptic"); value == nil || *value != "true" {
		t.Errorf("the footer has %v", r.MetaData().KeyValueMetadata())
	}
}

func TestACopiedTimeKeepsItsMicroseconds(t *testing.T) {
	s := NewSite(t)
	putArrow(s, "in", arrow.FixedWidthTypes.Time64us, `["08:00:00.123456"]`)
	s.Run(Job(Files(`"object": "in", "fileFormat": "parquet"`), Files(`"object": "out/x", "fileFormat": "parquet"`)))
	s.Prints(Files(`"object": "out", "fileFormat": "parquet"`), "08:00:00.123456")
}
