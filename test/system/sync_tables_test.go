//go:build realsystem && linux

package system

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lakefeed/test/rig"
)

// syncTable is a table with a bigint id, a text note and further columns. Row n has the nth value of each.
type syncTable struct {
	name string
	rows int
	// key is the primary key, if that is not id. "-" is none.
	key     string
	columns []sourceColumn
	// id gives the ids, if they are not 1, 2 and so on.
	id func(row int) int64
}

// shownAs has, for each type whose own text differs from a lake reader's, SQL that gives the reader's text.
var shownAs = map[string]string{
	"interval": "(extract(epoch FROM @) * 1e6)::bigint",
	"money":    "@::numeric",
	"bit(1)":   "@ = B'1'",
	"bit(16)":  `'\x' || substr(lpad(to_hex(@::int), 4, '0'), 3) || left(lpad(to_hex(@::int), 4, '0'), 2)`,
	"timetz":   "(@ AT TIME ZONE 'UTC')::time || 'Z'",
	"point":    `'{"srid":null,"wkb":"AQEAAAAAAAAAAAD4PwAAAAAAAADA","x":' || @[0] || ',"y":' || @[1] || '}'`,

	"FLOAT":        "CAST(@ AS DOUBLE)",
	"BIT(1)":       "ELT(@ + 1, 'f', 't')",
	"BIT(16)":      `CONCAT('\\x', LOWER(LPAD(HEX(@ & 255), 2, '0')), LOWER(LPAD(HEX(@ >> 8), 2, '0')))`,
	"TIME(6)":      mysqlTime,
	"BINARY(3)":    mysqlHex,
	"VARBINARY(9)": mysqlHex,
	"LONGBLOB":     mysqlHex,
	"POINT": `CONCAT('{"srid":null,"wkb":"', TO_BASE64(ST_AsBinary(@)), ` +
		`'","x":',  ST_X(@), ',"y":', ST_Y(@), '}')`,
	"LINESTRING": `CONCAT('{"srid":null,"wkb":"', TO_BASE64(ST_AsBinary(@)), '"}')`,
}

const (
	mysqlHex  = `CONCAT('\\x', LOWER(HEX(@)))`
	pointType = "struct<x: float64, y: float64, wkb: binary, srid: int32>"
)

func rarePostgresTypes() []sourceColumn {
	return []sourceColumn{
		column("c_interval", "interval", "int64", "'1 day 02:03:04.5'", "'-1 year'", "'0'"),
		column("c_money", "money", "decimal(38, 2)", "-0.01", "1234567.89"),
		column("c_bit", "bit(1)", "bool", "B'1'", "B'0'"),
		column("c_bits", "bit(16)", "binary", "B'1000000000000011'"),
		column("c_timetz", "timetz", "utf8", "'01:02:03.5+05:45'"),
		column("c_point", "point", pointType, "'(1.5,-2)'"),
		column("c_inet", "inet", "utf8", "'192.0.2.0/24'", "'2001:db8::1'"),
		column("c_xml", "xml", "utf8", "'<a b=\"c\">d</a>'"),
		column("c_range", "int4range", "utf8", "'[1,5)'", "'empty'"),
		column("c_huge", "numeric(50,2)", "utf8", "123456789012345678901234567890123456789012345678.91"),
		column("c_domain", "percent", "int32", "0", "100"),
		column("c_moments", "timestamptz[]", "list<timestamp[us, tz=UTC]>", "'{\"2024-03-01 01:02:03.5+05:45\",NULL}'"),
		column("c_flags", "boolean[]", "list<bool>", "'{t,f,NULL}'"),
		column("c_doubles", "float8[]", "list<float64>", "'{0.1,-2}'"),
	}
}

func everyMySQLType() []sourceColumn {
	return []sourceColumn{
		column("c_tiny", "TINYINT", "int32", "-128", "127"), column("c_flag", "TINYINT(1)", "int32", "0", "1", "5"),
		column("c_utiny", "TINYINT UNSIGNED", "int32", "255"), column("c_small", "SMALLINT", "int32", "-32768"),
		column("c_usmall", "SMALLINT UNSIGNED", "int32", "65535"), column("c_medium", "MEDIUMINT", "int32", "-8388608"),
		column("c_umedium", "MEDIUMINT UNSIGNED", "int32", "16777215"),
		column("c_int", "INT", "int32", "-2147483648", "2147483647"),
		column("c_uint", "INT UNSIGNED", "int64", "4294967295"),
		column("c_big", "BIGINT", "int64", "-9223372036854775808", "9223372036854775807"),
		column("c_ubig", "BIGINT UNSIGNED", "decimal(20, 0)", "0", "18446744073709551615"),
		column("c_price", "DECIMAL(12,2)", "decimal(12, 2)", "0", "-0.01", "9999999999.99"),
		column("c_uprice", "DECIMAL(5,2) UNSIGNED", "decimal(5, 2)", "999.99"),
		column("c_whole", "DECIMAL(4,0) UNSIGNED", "decimal(4, 0)", "9999"),
		column("c_wide", "DECIMAL(38,10)", "decimal(38, 10)", "-9999999999999999999999999999.9999999999",
			"0.0000000001"),
		column("c_float", "FLOAT", "float32", "0.1", "1.2345678", "3.4e38"),
		column("c_double", "DOUBLE", "float64", "0.1", "1.7976931348623157e308", "0.30000000000000004"),
		column("c_char", "CHAR(4)", "utf8", "'ab'", "''"),
		column("c_varchar", "VARCHAR(20)", "utf8", "' padded '", "'数据 🦆 é'", "'null'"),
		column("c_text", "TEXT", "utf8", `'a "quoted" \\ line\n\tand \0'`, "''"),
		column("c_exact", "VARCHAR(9) COLLATE utf8mb4_bin", "utf8", "'É'"),
		column("c_latin", "VARCHAR(9) CHARACTER SET latin1", "utf8", "'café'"),
		column("c_gbk", "VARCHAR(9) CHARACTER SET gbk", "utf8", "'深圳'"),
		column("c_binary", "BINARY(3)", "binary", "x'00ff80'", "x'01'"),
		column("c_varbinary", "VARBINARY(9)", "binary", "''", "x'ff00'"),
		column("c_blob", "LONGBLOB", "binary", "x'c328'"),
		column("c_date", "DATE", "date32", "'1000-01-01'", "'1969-12-31'", "'9999-12-31'"),
		column("c_time", "TIME(6)", "utf8", "'00:00:00'", "'23:59:59.999999'"),
		column("c_datetime", "DATETIME", "timestamp[us]", "'2024-02-29 23:59:59'"),
		column("c_datetime6", "DATETIME(6)", "timestamp[us]", "'1969-12-31 23:59:59.999999'",
			"'9999-12-31 23:59:59.999999'", "'2024-01-01'"),
		column("c_timestamp", "TIMESTAMP(6) NULL", "timestamp[us, tz=UTC]", "'1970-01-01 00:00:01'",
			"'2038-01-19 03:14:07.999999'"),
		column("c_year", "YEAR", "int32", "1901", "2155"),
		column("c_enum", "ENUM('sad', 'so so')", "utf8", "'so so'", "'sad'"),
		column("c_set", "SET('a', 'b')", "utf8", "'a,b'", "''"),
		column("c_json", "JSON", "utf8", `'["é"]'`, "'null'"),
	}
}

func rareMySQLTypes() []sourceColumn {
	return []sourceColumn{
		column("c_bit", "BIT(1)", "bool", "b'1'", "b'0'"), column("c_bits", "BIT(16)", "binary", "b'1000000000000011'"),
		column("c_huge", "DECIMAL(50,2)", "utf8", "123456789012345678901234567890123456789012345678.91"),
		column("c_point", "POINT", pointType, "POINT(1.5, -2)"),
		column("c_line", "LINESTRING", "struct<wkb: binary, srid: int32>", "ST_GeomFromText('LINESTRING(0 0, 1 2)')"),
	}
}

// typeTables have every common type of the database, and the rarer ones.
func (d *databaseJobs) typeTables() []syncTable {
	common := everyMySQLType()
	rare := rareMySQLTypes()
	if d.Kind == rig.PostgreSQL {
		d.exec("CREATE TYPE mood AS ENUM ('sad', 'so so', 'glad'); " +
			"CREATE DOMAIN percent AS integer CHECK (VALUE <= 100)")
		common = everyType()
		rare = rarePostgresTypes()
	}
	return []syncTable{{name: "every_type", rows: 60, columns: common}, {name: "rare_types", rows: 12, columns: rare}}
}

func (d *databaseJobs) twentyTables() []syncTable {
	var awkward []sourceColumn
	for _, name := range []string{
		"select", "Mixed Case", "金额", `qu"ote`, "back`tick", "it's", "a.b", "1st", "x; -- y", "?",
	} {
		awkward = append(awkward, column(name, "integer", "int32", "1", "2", "3"))
	}
	longText := map[string]string{rig.MySQL: "LONGTEXT", rig.PostgreSQL: "text"}[d.Kind]
	tables := append(d.typeTables(),
		syncTable{name: "awkward_columns", rows: 5, columns: awkward},
		syncTable{name: "order_items", rows: 9000},
		syncTable{name: "sparse", rows: 7, id: func(row int) int64 {
			return []int64{-1 << 63, -1, 0, 1, 1 << 40, 1<<63 - 2, 1<<63 - 1}[row]
		}},
		syncTable{name: "two_part_key", rows: 6, key: "depot, id", id: func(row int) int64 { return int64(row / 2) },
			columns: []sourceColumn{column("depot", "varchar(9) NOT NULL", "utf8", "'north'", "''")}},
		syncTable{
			name:    "text_key",
			rows:    3,
			key:     "code",
			columns: []sourceColumn{column("code", "varchar(9) NOT NULL", "utf8", "'a:b,c'", "'é'", "'b'")},
		},
		syncTable{name: "no_key", rows: 6, key: "-", id: func(row int) int64 { return int64(row % 2) }},
		syncTable{name: "no_rows"},
		syncTable{
			name:    "long_values",
			rows:    3,
			columns: []sourceColumn{column("body", longText, "utf8", "repeat('long é ', 200000)")},
		},
	)
	for _, name := range []string{
		"order", "Mixed Case", "订单", `qu"ote`, "back`tick", "it's", "dot.ted", "x; -- y", "100%", "../up",
	} {
		tables = append(tables, syncTable{name: name, rows: len(tables)})
	}
	return tables
}

// folder is the table's name in the lake.
func (t syncTable) folder() string {
	if name, changed := map[string]string{"100%": "100_", "../up": "_._up"}[t.name]; changed {
		return name
	}
	return t.name
}

func (t syncTable) allColumns() []sourceColumn {
	return append([]sourceColumn{column("id", "bigint NOT NULL", "int64"), column("note", "varchar(40)", "utf8")},
		t.columns...)
}

func (d *databaseJobs) create(tables ...syncTable) {
	d.t.Helper()
	var script string
	for _, t := range tables {
		var parts []string
		for _, c := range t.allColumns() {
			parts = append(parts, d.Quote(c.name)+" "+c.definition)
		}
		if t.key == "" {
			parts = append(parts, "PRIMARY KEY (id)")
		} else if t.key != "-" {
			parts = append(parts, "PRIMARY KEY ("+t.key+")")
		}
		script += fmt.Sprintf("CREATE TABLE %s (%s);\n", d.Quote(t.name), strings.Join(parts, ", ")) +
			d.inserts(t, 0, t.rows)
	}
	d.exec(script)
}

func (d *databaseJobs) inserts(t syncTable, from, to int) string {
	var rows []string
	for row := from; row < to; row++ {
		id := int64(row + 1)
		if t.id != nil {
			id = t.id(row)
		}
		values := []string{fmt.Sprint(id), fmt.Sprintf("'row %d'", id)}
		for _, c := range t.columns {
			values = append(values, c.values[row%len(c.values)])
		}
		rows = append(rows, "("+strings.Join(values, ", ")+")")
	}
	if rows == nil {
		return ""
	}
	return fmt.Sprintf("INSERT INTO %s VALUES %s;\n", d.Quote(t.name), strings.Join(rows, ",\n"))
}

// sourceRows asks the database's own client, or its text protocol, for a table's rows.
func (d *databaseJobs) sourceRows(t syncTable) []textRow {
	d.t.Helper()
	var list []string
	for _, c := range t.allColumns() {
		expression := d.Quote(c.name)
		if sql, differs := shownAs[c.definition]; differs {
			expression = strings.ReplaceAll(sql, "@", expression)
		}
		list = append(list, expression+" AS "+d.Quote(c.name))
	}
	rows, err := d.Query("SELECT " + strings.Join(list, ", ") + " FROM " + d.Quote(t.name))
	check(d.t, err)
	for _, row := range rows {
		for _, c := range t.columns {
			row[c.name] = c.plain(c.normalize(row[c.name]))
		}
	}
	return rows
}

// plain removes differences in how one value is written, and those of the types that Paimon and Hudi substitute.
func (c sourceColumn) plain(text string) string {
	if bits, isFloat := map[string]int{"float32": 32, "float64": 64}[c.lakeType]; isFloat {
		if number, err := strconv.ParseFloat(text, bits); err == nil {
			return strconv.FormatFloat(number, 'g', -1, bits)
		}
	}
	if !strings.HasPrefix(c.lakeType, "time") {
		return text
	}
	if micros, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.UnixMicro(micros).UTC().Format("15:04:05.999999")
	}
	text = strings.TrimSuffix(text, "+00")
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

// expect compares a reader's rows with the source's.
// Iceberg and Parquet must have the very types, and Hudi escapes names.
func (t syncTable) expect(test *testing.T, format string, batches rig.Batches, want []textRow) {
	test.Helper()
	var got []textRow
	columns := t.allColumns()
	for batch, err := range batches {
		if err != nil || int(batch.NumCols()) != len(columns) {
			test.Errorf("%s: want %d columns: %v", t.name, len(columns), err)
			return
		}
		for i, field := range batch.Schema().Fields() {
			gotType := strings.NewReplacer("large_", "", " nullable", "").Replace(typeName(field.Type))
			if c := columns[i]; field.Name != c.name && format != "hudi" ||
				gotType != c.lakeType && slices.Contains([]string{"parquet", "iceberg"}, format) {
				test.Errorf("%s has the column %q %s, want %q %s", t.name, field.Name, gotType, c.name, c.lakeType)
			}
		}
		for n := range int(batch.NumRows()) {
			row := textRow{}
			for i, c := range columns {
				row[c.name] = c.plain(postgresText(batch.Column(i), n))
			}
			got = append(got, row)
		}
	}
	test.Run(t.folder(), func(test *testing.T) { expectSameRows(test, got, want) })
}
