//go:build realsystem && linux

package system

import (
	"fmt"
	"strings"

	"lakefeed/test/rig"
)

// edgeColumn is a source column with values at the ends of its type.
type edgeColumn struct {
	definition string
	// lakeType is the Arrow type that PyIceberg must give.
	lakeType string
	// shown is a SQL expression that gives the text that the lake must hold, with @ for the column.
	shown  string
	values []string
}

func edges(definition, lakeType, shown string, values ...string) edgeColumn {
	return edgeColumn{definition, lakeType, shown, values}
}

const (
	naiveType = "timestamp[us]"
	zonedType = "timestamp[us, tz=UTC]"
)

// In the lake's text, a date is its days since the epoch and a timestamp its microseconds.
const (
	postgresDays = `CASE @ WHEN 'infinity' THEN '9999-12-31' WHEN '-infinity' THEN '0001-01-01' ELSE @ END
		- '1970-01-01'`
	postgresMicros = `(extract(epoch FROM CASE @ WHEN 'infinity' THEN '9999-12-31 23:59:59.999999'
		WHEN '-infinity' THEN '0001-01-01' ELSE @ END) * 1e6)::bigint`
	postgresISO      = `coalesce(to_char(@, 'YYYY-MM-DD"T"HH24:MI:SS.US'), @::text)`
	postgresZonedISO = `coalesce(to_char(@, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), @::text)`
	postgresBits16   = `'\x' || regexp_replace(encode(reverse(substr(int4send(@::int), 3)), 'hex'), '(00)*$', '')`
	postgresInterval = "(extract(epoch FROM @) * 1e6)::bigint"

	mysqlDays   = "DATEDIFF(@, '1970-01-01')"
	mysqlMicros = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', @)"
	mysqlTime   = `REGEXP_REPLACE(CAST(@ AS CHAR), '[.]?0*$', '')`
)

func postgresEach(shown string) string {
	return "CASE WHEN @ IS NOT NULL THEN ARRAY(SELECT " + strings.ReplaceAll(shown, "@", "e") + " FROM unnest(@) e) END"
}

// The first two values of each column come through Debezium's snapshot, and all come through the log.
// Values that Debezium itself changes, which docs/events.md lists, are left out.
func postgresEdgeValues() []edgeColumn {
	const infinity, minusInfinity = "'infinity'", "'-infinity'"
	moments := []string{
		infinity, minusInfinity, "'4713-11-24 BC'", "'0001-01-01'", "'1582-10-10 01:02:03'",
		"'1969-12-31 23:59:59.999'",
		"'10000-01-01'", "'294246-01-01'",
	}
	return []edgeColumn{
		edges("date", "date32", postgresDays, infinity, minusInfinity, "'4713-11-24 BC'", "'0001-12-31 BC'",
			"'1582-10-10'", "'9999-12-31'", "'5874897-12-31'"),
		edges("timestamp", naiveType, postgresMicros, moments...),
		edges("timestamp(3)", naiveType, postgresMicros, moments...),
		edges("timestamptz", zonedType, postgresMicros, moments...),
		edges("time", "utf8", "@", "'24:00'", "'00:00'", "'23:59:59.999999'", "'00:00:00.001'"),
		edges("time(0)", "utf8", "@", "'24:00'", "'10:00'"),
		edges("timetz", "utf8", "(@ AT TIME ZONE 'UTC')::time || 'Z'", "'00:00+15:59'", "'23:59:59.999999-15:59'"),
		edges("interval", "int64", postgresInterval, "'-200 years'", "'1 day -00:00:01.5'", "'0'"),
		edges("smallint", "int32", "@", "-32768", "32767"),
		edges("bigint", "int64", "@", "-9223372036854775808", "9223372036854775807"),
		edges("oid", "int64", "@", "4294967295", "0"),
		edges("real", "float32", "@", "'NaN'", infinity, minusInfinity, "'-0'", "1e-45", "3.4028235e38"),
		edges("double precision", "float64", "@", "'NaN'", infinity, "'-0'", "5e-324", "1.7976931348623157e308"),
		edges("numeric(38,0)", "decimal(38, 0)", "@", "1e38 - 1", "1 - 1e38", "0"),
		edges("numeric(38,38)", "decimal(38, 38)", "@", "1e-38", "1e-38 - 1"),
		edges("numeric(2,-3)", "decimal(5, 0)", "@", "99000", "-1000", "0"),
		edges("numeric(2,4)", "decimal(4, 4)", "@", "0.0099", "-0.0001"),
		edges("numeric(60,20)", "utf8", "@", "1e40 - 1e-20", "0", "-1e-20"),
		edges("numeric", "utf8", "trim_scale(@)", "1e1000", "-1e-60", "0.10", "0.000"),
		edges("money", "decimal(38, 2)", "@::numeric", "0", "-0.01", "-92233720368547758.08", "92233720368547758.07"),
		edges("bit(1)", "bool", "@ = B'1'", "B'1'", "B'0'"),
		edges("bit(16)", "binary", postgresBits16, "3::bit(16)", "0::bit(16)", "32768::bit(16)", "65535::bit(16)"),
		edges("bytea", "binary", "@", "''", `'\x00'`, `'\xfbff'`),
		edges("text", "utf8", "@", "''", "'infinity'", "'BNI='", "'🦆'"),
		edges("daterange", "utf8", "@", "'[-infinity,infinity]'", "'empty'"),
		edges("date[]", "list<date32>", postgresEach(postgresDays), "'{infinity,-infinity,NULL,10000-01-01}'", "'{}'"),
		edges("timestamp[]", "list<"+naiveType+">", postgresEach(postgresMicros), "'{infinity,-infinity}'"),
		edges("timestamptz[]", "list<"+zonedType+">", postgresEach(postgresMicros),
			"'{infinity,-infinity,2024-01-01}'"),
		edges("time[]", "list<utf8>", "@", "'{23:59:59,NULL}'"),
		edges("numeric[]", "list<utf8>", "@", "'{1.5,1e50}'"),
		// A null must not become the default.
		edges("text DEFAULT 'x'", "utf8", "@", "NULL", "DEFAULT"),
		edges("integer DEFAULT 7", "int32", "@", "NULL", "DEFAULT"),
	}
}

// postgresEdgeKeys has pairs of keys that a careless conversion would merge.
func postgresEdgeKeys() []edgeColumn {
	moments := []string{
		"'9999-12-31 23:59:59.999'", "'infinity'", "'9999-12-31 23:59:59.999999'", "'-infinity'", "'0001-01-01'",
	}
	return []edgeColumn{
		edges("date", "utf8", "@", "'9999-12-31'", "'infinity'", "'-infinity'", "'0001-01-01'", "'10000-01-01'"),
		edges("date", "date32", postgresDays, "'9999-12-31'", "'1970-01-01'", "'0001-01-01'"),
		edges("timestamp", "utf8", postgresISO, moments...),
		edges("timestamp(3)", "utf8", postgresISO, "'infinity'", "'2024-01-01'", "'-infinity'"),
		edges("timestamptz", "utf8", postgresZonedISO, moments...),
		edges("time", "utf8", "@", "'24:00'", "'00:00'", "'23:59:59.999999'", "'00:00:00.000001'"),
		edges("numeric", "utf8", "trim_scale(@)", "1e40", "1e40 + 1e-40", "1.50", "0"),
		edges("bit(16)", "binary", postgresBits16, "0::bit(16)", "1::bit(16)", "256::bit(16)"),
	}
}

func mysqlEdgeValues() []edgeColumn {
	return []edgeColumn{
		edges("TIME", "utf8", "@", "'30:00:00'", "'-01:00:00'", "'838:59:59'", "'-838:59:59'", "'24:00:00'"),
		edges("TIME(6)", "utf8", mysqlTime, "'-00:00:00.000001'", "'838:59:58.999999'", "'-01:00:00.5'", "'00:00:00'"),
		edges("DATE", "date32", mysqlDays, "'0000-00-00'", "'0001-01-01'", "'1582-10-10'", "'9999-12-31'"),
		edges("DATETIME", naiveType, mysqlMicros, "'0000-00-00'", "'0001-01-01'", "'9999-12-31 23:59:59'"),
		edges("DATETIME(6)", naiveType, mysqlMicros, "'0000-00-00'", "'9999-12-31 23:59:59.999999'"),
		edges("TIMESTAMP(6) NULL", zonedType, mysqlMicros,
			"'0000-00-00'", "'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.999999'"),
		edges("YEAR", "int32", "@", "1901", "2155"),
		edges("TINYINT UNSIGNED", "int32", "@", "255", "0"),
		edges("SMALLINT UNSIGNED", "int32", "@", "65535"),
		edges("MEDIUMINT UNSIGNED", "int32", "@", "16777215"),
		edges("INT UNSIGNED", "int64", "@", "4294967295"),
		edges("BIGINT UNSIGNED", "decimal(20, 0)", "@", "18446744073709551615", "9223372036854775808", "0"),
		edges("BOOLEAN", "int32", "@", "5", "-128"),
		edges("DECIMAL(38,0)", "decimal(38, 0)", "@", strings.Repeat("9", 38), "-"+strings.Repeat("9", 38)),
		edges("DECIMAL(65,30)", "utf8", "@", strings.Repeat("9", 35)+"."+strings.Repeat("9", 30), "-0.5", "0"),
		edges("DOUBLE", "float64", "@", "-1.7976931348623157e308", "2.2250738585072014e-308"),
		edges("BIT(64)", "binary", `CONCAT('\\x', LOWER(HEX(REVERSE(CAST(@ AS BINARY)))))`,
			"18446744073709551615", "1", "0"),
		edges("BINARY(3)", "binary", mysqlHex, "x'01'", "''"),
		edges("ENUM('a,b', 'c')", "utf8", "@", "'a,b'", "'no label'", "'c'"),
		edges("SET('a', 'b')", "utf8", "@", "''", "'a,b'"),
		edges("VECTOR(2)", "list<float32>", "IF(@ IS NULL, NULL, '{1.5,-2}')", "STRING_TO_VECTOR('[1.5,-2]')"),
		edges("VARCHAR(9) DEFAULT 'x'", "utf8", "@", "NULL", "DEFAULT"),
	}
}

func mysqlEdgeKeys() []edgeColumn {
	return []edgeColumn{
		edges("TIME(6)", "utf8", mysqlTime, "'30:00:00'", "'06:00:00'", "'-18:00:00'", "'24:00:00'", "'00:00:00'"),
		edges("BIGINT UNSIGNED", "decimal(20, 0)", "@", "18446744073709551615", "0", "9223372036854775808"),
		edges("TIMESTAMP(6)", "utf8", "CONCAT(REPLACE(@, ' ', 'T'), 'Z')",
			"'2024-01-01 01:02:03.5'", "'0000-00-00'", "'1970-01-01 00:00:01'"),
		edges("ENUM('a,b', 'c', 'd')", "utf8", "@", "'a,b'", "'c'", "'d'"),
	}
}

// edgeTable has the columns id, note, c0, c1 and so on. Its key is id or c0.
type edgeTable struct {
	name, key string
	columns   []edgeColumn
}

func edgeTables(kind string) []edgeTable {
	values := postgresEdgeValues()
	keys := postgresEdgeKeys()
	if kind == rig.MySQL {
		values = mysqlEdgeValues()
		keys = mysqlEdgeKeys()
	}
	tables := []edgeTable{{"edge_values", "id", values}}
	for i, key := range keys {
		tables = append(tables, edgeTable{fmt.Sprint("edge_key", i), "c0", []edgeColumn{key}})
	}
	return tables
}

func (t edgeTable) create() string {
	parts := []string{"id integer", "note varchar(40)"}
	for i, c := range t.columns {
		parts = append(parts, fmt.Sprintf("c%d %s", i, c.definition))
	}
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s));\n", t.name, strings.Join(parts, ", "), t.key)
}

// insert gives row n the nth value of each column, or null after its last.
func (t edgeTable) insert(from, to int) (script string) {
	for row := from; row < to; row++ {
		values := []string{fmt.Sprint(row), "'inserted'"}
		for _, c := range t.columns {
			if row < len(c.values) {
				values = append(values, c.values[row])
			} else {
				values = append(values, "NULL")
			}
		}
		script += fmt.Sprintf("INSERT INTO %s VALUES (%s);\n", t.name, strings.Join(values, ", "))
	}
	return script
}

func (t edgeTable) rowCount() (count int) {
	for _, c := range t.columns {
		count = max(count, len(c.values))
	}
	return count
}

func (t edgeTable) query() string {
	list := []string{"id", "note"}
	for i, c := range t.columns {
		name := fmt.Sprint("c", i)
		list = append(list, strings.ReplaceAll(c.shown, "@", name)+" AS "+name)
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + t.name
}
