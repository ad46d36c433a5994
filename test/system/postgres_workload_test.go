//go:build realsystem && linux

package system

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// sourceColumn is a column of a PostgreSQL table.
type sourceColumn struct {
	name, definition string
	// lakeType is the Arrow type that PyIceberg must give.
	lakeType string
	// values are SQL expressions, of which each write picks one.
	values []string
}

func column(name, definition, lakeType string, values ...string) sourceColumn {
	if !strings.Contains(definition, "NOT NULL") {
		values = append(values, "NULL")
	}
	return sourceColumn{name, definition, lakeType, values}
}

// sourceTable is a PostgreSQL table. Besides its columns, it has an integer id and a text note.
type sourceTable struct {
	name string
	// key is the primary key. A table without one gets only inserts.
	key     string
	columns []sourceColumn
	// movesKeys adds updates of the id to the table's changes.
	movesKeys bool

	ids    []int
	lastID int
}

// toasted is text that is too long to stay in its row, even compressed.
const toasted = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 150))"

func everyType() []sourceColumn {
	moment := "'2020-01-01'::timestamp + random() * interval '3000 days'"
	return []sourceColumn{
		column("c_smallint", "smallint", "int32", "-32768", "32767", "random(-99, 99)"),
		column("c_integer", "integer", "int32", "-2147483648", "2147483647", "random(-9999, 9999)"),
		column("c_bigint", "bigint", "int64", "-9223372036854775808", "9223372036854775807",
			"random(0, 9007199254740993000)"),
		column("c_price", "numeric(12,2)", "decimal(12, 2)", "0", "-0.01", "-1.28", "9999999999.99",
			"random(-999.99, 999.99)"),
		column("c_wide", "numeric(38,10)", "decimal(38, 10)", "-9999999999999999999999999999.9999999999",
			"1e-10", "random(0, 1e27)"),
		column("c_numeric", "numeric", "utf8",
			"0", "1000", "-1e-30", "1234567890123456789012345678901234567890.0123456789", "random(-9.9999, 9.9999)"),
		column("c_real", "real", "float32", "0.1", "3.4028235e38", "1e-45", "'NaN'", "'-Infinity'", "random()"),
		column("c_double", "double precision", "float64", "0.1", "1.7976931348623157e308", "5e-324",
			"'NaN'", "'Infinity'", "random()"),
		column("c_bool", "boolean", "bool", "true", "false"),
		column("c_text", "text", "utf8", "''", "'null'", `E'a "quoted" \\ line\n\tand \x01'`, "'数据 🦆 é'",
			"md5(random()::text)"),
		column("c_varchar", "varchar(20)", "utf8", "' padded '", "'007'", "'2024-01-01'"),
		column("c_char", "char(4)", "utf8", "'ab'", "'abcd'"),
		column("c_bytea", "bytea", "binary", "''", `'\x00ff80'`, "decode(md5(random()::text), 'hex')"),
		column("c_date", "date", "date32", "'0001-01-01'", "'1969-12-31'", "'9999-12-31'", moment),
		column("c_time", "time", "utf8", "'00:00'", "'23:59:59.999999'", moment),
		column("c_time3", "time(3)", "utf8", "'00:00:00.001'", "'23:59:59.999'"),
		column("c_timestamp3", "timestamp(3)", "timestamp[us]", "'1969-12-31 23:59:59.999'",
			"'9999-12-31 23:59:59.999'", moment),
		column("c_timestamp6", "timestamp(6)", "timestamp[us]", "'1969-12-31 23:59:59.999999'",
			"'9999-12-31 23:59:59.999999'", moment),
		column("c_timestamptz", "timestamptz", "timestamp[us, tz=UTC]", "'1969-12-31 23:59:59.999999+00'",
			"'2024-03-01 01:02:03+05:45'", moment),
		column("c_uuid", "uuid", "utf8", "'00000000-0000-0000-0000-000000000000'", "md5(random()::text)::uuid"),
		column("c_json", "json", "utf8", `'{"b": 1.10,  "a": [null]}'`, `'"text"'`, "'12345678901234567890123'"),
		column("c_jsonb", "jsonb", "utf8", `'{"z": {"é": true}, "a": []}'`,
			"'null'", "jsonb_build_object('n', random())"),
		column("c_enum", "mood", "utf8", "'sad'", "'so so'", "'glad'"),
		column("c_integers", "integer[]", "list<int32>", "'{}'", "'{1,NULL,-3}'", "ARRAY[random(0, 99)]"),
		column("c_texts", "text[]", "list<utf8>", "'{}'", `ARRAY['a,b', '', NULL, 'say "x"', '数']`,
			"ARRAY[md5(random()::text)]"),
		column("c_prices", "numeric(6,2)[]", "list<decimal(6, 2)>", "'{1.50,-0.01,NULL}'"),
	}
}

// sourceDatabase writes a seeded script of changes. It does not model the rows: PostgreSQL has them.
type sourceDatabase struct {
	random *rand.Rand
	tables []*sourceTable
	script strings.Builder
}

func newSourceDatabase(seed uint64) *sourceDatabase {
	d := &sourceDatabase{random: rand.New(rand.NewPCG(seed, 3))}
	d.add("CREATE TYPE mood AS ENUM ('sad', 'so so', 'glad')")
	d.create(&sourceTable{name: "every_type", key: "id", movesKeys: true, columns: everyType()})
	d.create(&sourceTable{name: "accounts", key: "id", movesKeys: true, columns: []sourceColumn{
		column("visits", "integer", "int32", "random(0, 9999)"),
		column("balance", "numeric(8,2)", "decimal(8, 2)", "random(-999.99, 999.99)"),
		column("owner", "text NOT NULL", "utf8", "md5(random()::text)"),
		column("fax", "text", "utf8", "random(1000, 9999)::text"),
	}})
	d.create(&sourceTable{name: "stock", key: "depot, id", movesKeys: true, columns: []sourceColumn{
		column("depot", "text NOT NULL", "utf8", "'north'", "'south'", "''"),
		column("quantity", "integer", "int32", "random(0, 99)"),
	}})
	d.create(&sourceTable{name: "visits", columns: []sourceColumn{column("page", "text", "utf8", "'/'", "'/cart'")}})
	for _, name := range []string{"documents", "renumbered_documents"} {
		d.create(&sourceTable{name: name, key: "id", movesKeys: name != "documents", columns: []sourceColumn{
			column("body", "text", "utf8", toasted, toasted, "'short'"),
			column("scan", "bytea", "binary", "decode("+toasted+", 'hex')", `'\x01'`),
			column("fields", "jsonb", "utf8", "jsonb_build_object('text', "+toasted+")", "'{}'"),
			column("views", "integer", "int32", "random(0, 9999)"),
		}})
	}
	return d
}

func (d *sourceDatabase) add(format string, args ...any) {
	fmt.Fprintf(&d.script, format+";\n", args...)
}

// take returns the statements added since its last call.
func (d *sourceDatabase) take() string {
	defer d.script.Reset()
	return fmt.Sprintf("SELECT setseed(%f);\n%s", d.random.Float64(), d.script.String())
}

func (d *sourceDatabase) table(name string) *sourceTable {
	return d.tables[slices.IndexFunc(d.tables, func(t *sourceTable) bool { return t.name == name })]
}

func (d *sourceDatabase) create(t *sourceTable) {
	parts := []string{"id integer NOT NULL", "note text"}
	for _, c := range t.columns {
		parts = append(parts, c.name+" "+c.definition)
	}
	if t.key != "" {
		parts = append(parts, "PRIMARY KEY ("+t.key+")")
	}
	d.add("CREATE TABLE %s (%s)", t.name, strings.Join(parts, ", "))
	d.tables = append(d.tables, t)
}

// alter changes a table. The named column then is as given, or is gone if nothing is given.
func (d *sourceDatabase) alter(table, action, name string, now ...sourceColumn) {
	d.add("ALTER TABLE %s %s", table, action)
	t := d.table(table)
	t.columns = append(slices.DeleteFunc(t.columns, func(c sourceColumn) bool { return c.name == name }), now...)
}

func (d *sourceDatabase) truncate(table string) {
	d.add("TRUNCATE %s", table)
	t := d.table(table)
	t.ids, t.lastID = nil, 0 // so that keys from before come back
}

func (d *sourceDatabase) value(c sourceColumn) string { return c.values[d.random.IntN(len(c.values))] }

func (d *sourceDatabase) insert(t *sourceTable, id int, note string) {
	names := "id, note"
	values := fmt.Sprintf("%d, '%s'", id, note)
	for _, c := range t.columns {
		names += ", " + c.name
		values += ", " + d.value(c)
	}
	d.add("INSERT INTO %s (%s) VALUES (%s)", t.name, names, values)
}

// change adds transactions that each change a few rows of any tables. One in ten is rolled back.
func (d *sourceDatabase) change(transactions int) {
	for range transactions {
		d.add("BEGIN")
		if d.random.IntN(10) == 0 {
			d.insert(d.tables[d.random.IntN(len(d.tables))], 0, "rolled back")
			d.add("ROLLBACK")
			continue
		}
		for range 1 + d.random.IntN(8) {
			d.changeRow(d.tables[d.random.IntN(len(d.tables))])
		}
		d.add("COMMIT")
	}
}

func (d *sourceDatabase) changeRow(t *sourceTable) {
	if t.key == "" {
		d.insert(t, d.random.IntN(5), "inserted") // few values, so that whole rows repeat
		return
	}
	dice := d.random.IntN(10)
	if dice < 4 || len(t.ids) == 0 {
		t.lastID++
		t.ids = append(t.ids, t.lastID)
		d.insert(t, t.lastID, "inserted")
		return
	}
	slot := d.random.IntN(len(t.ids))
	if d.random.IntN(2) == 0 { // a recent row, which the daemon is unlikely to have committed
		slot = max(slot, len(t.ids)-3)
	}
	id := t.ids[slot]
	switch {
	case dice == 9:
		t.ids = slices.Delete(t.ids, slot, slot+1)
		d.add("DELETE FROM %s WHERE id = %d", t.name, id)
	case dice == 8 && t.movesKeys:
		t.lastID++
		t.ids[slot] = t.lastID
		d.add("UPDATE %s SET id = %d, note = 'moved' WHERE id = %d", t.name, t.lastID, id)
	default:
		assignments := "note = 'updated'"
		for _, c := range t.columns {
			if d.random.IntN(3) == 0 {
				assignments += ", " + c.name + " = " + d.value(c)
			}
		}
		d.add("UPDATE %s SET %s WHERE id = %d", t.name, assignments, id)
	}
}
