package database

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

type postgres struct {
	config Config
	conn   *pgconn.PgConn
	// types holds what the catalog said of each type and modifier.
	types map[[2]int64]Column
}

func (p *postgres) quote(name string) string { return enclose(name, `"`) }

func (p *postgres) instant(at time.Time) string { return at.UTC().Format(microsLayout) + "+00" }

func (p *postgres) exec(ctx context.Context, script string) error {
	return p.conn.Exec(ctx, script).Close()
}

func (p *postgres) texts(ctx context.Context, statement string, args ...string) (all [][]string, err error) {
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = []byte(arg)
	}
	result := p.conn.ExecParams(ctx, statement, values, nil, nil, nil)
	for result.NextRow() {
		all = append(all, asTexts(result.Values()))
	}
	_, err = result.Close()
	return all, err
}

func asTexts(values [][]byte) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}

func (p *postgres) tables(ctx context.Context, everywhere bool) (tables []*Table, err error) {
	found, err := p.texts(ctx, `SELECT c.oid, n.nspname, c.relname, greatest(c.reltuples, 0)::int8, c.relkind IN ('r', 'p') AND NOT c.relispartition,
			pg_table_is_visible(c.oid), c.relkind = 'f', c.relkind IN ('r', 'p') AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
			c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid), row_security_active(c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't' AND ($1 OR n.nspname NOT IN ('pg_catalog', 'information_schema'))
		ORDER BY 2, 3`, strconv.FormatBool(everywhere))
	for _, row := range found {
		t := &Table{
			oid: row[0], Schema: row[1], Name: row[2], Stored: row[4] == "t",
			visible: row[5] == "t", outsideSnapshots: row[6] == "t", lockable: row[7] == "t", inherited: row[8] == "t",
		}
		if t.Rows, _ = strconv.ParseInt(row[3], 10, 64); t.outsideSnapshots {
			t.Caveat = "it is a foreign table, so it is read outside the snapshot, in one statement"
		} else if row[9] == "t" {
			t.Caveat = "row security may hide some of its rows from this login"
		}
		tables = append(tables, t)
	}
	return tables, err
}

func (p *postgres) inspect(ctx context.Context, t *Table) error {
	columns, err := p.texts(ctx, "SELECT attname, attnotnull FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum", t.oid)
	if err != nil {
		return err
	}
	for _, row := range columns {
		// A table that inherits may allow null where its parent does not.
		t.Columns = append(t.Columns, TableColumn{Name: row[0], nullable: row[1] != "t" || t.inherited})
	}
	key, err := p.texts(ctx, `SELECT a.attname FROM pg_constraint c CROSS JOIN unnest(c.conkey) WITH ORDINALITY k (number, place)
		JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = k.number WHERE c.conrelid = $1 AND c.contype = 'p' ORDER BY k.place`, t.oid)
	for _, row := range key {
		t.Key = append(t.Key, row[0])
	}
	return err
}

func (p *postgres) describe(ctx context.Context, statement string, from *Table) ([]Column, error) {
	prepared, err := p.conn.Prepare(ctx, "", statement, nil)
	if err != nil {
		return nil, err
	}
	columns := make([]Column, len(prepared.Fields))
	for i, field := range prepared.Fields {
		if columns[i], err = p.columnOf(ctx, int64(field.DataTypeOID), int64(field.TypeModifier)); err != nil {
			return nil, err
		}
		columns[i].Name = field.Name
	}
	return columns, keepKeysApart(ctx, p, postgresKeyProbes, from, columns)
}

// postgresTypes has the built-in types that are not kept as text.
var postgresTypes = map[string]Column{
	"bool": {Type: "boolean", Binary: true}, "int2": {Type: "int", Binary: true}, "int4": {Type: "int", Binary: true},
	"int8": {Type: "long", Binary: true}, "oid": {Type: "long"}, "float4": {Type: "float", Binary: true}, "float8": {Type: "double", Binary: true},
	"numeric": {Type: "decimal"}, "money": {Type: "money", Binary: true}, "bytea": {Type: "bytes", Binary: true},
	"date": {Type: "date", Binary: true}, "time": {Type: "time", Binary: true}, "timetz": {Type: "timetz", Binary: true},
	"timestamp": {Type: "timestamp", Binary: true}, "timestamptz": {Type: "timestamptz", Binary: true}, "interval": {Type: "interval", Binary: true},
	"bit": {Type: "bits"}, "varbit": {Type: "bits"}, "point": {Type: "point"},
}

// columnOf follows domains to their base types, and arrays to their elements.
func (p *postgres) columnOf(ctx context.Context, oid, modifier int64) (c Column, err error) {
	if c, known := p.types[[2]int64{oid, modifier}]; known {
		return c, nil
	}
	found, err := p.texts(ctx, `SELECT CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname END, typbasetype, typtypmod,
		CASE WHEN typoutput = 'array_out'::regproc AND typdelim = ',' THEN typelem ELSE 0 END, scale(0::money::numeric) FROM pg_type WHERE oid = $1`, strconv.FormatInt(oid, 10))
	if err != nil || len(found) == 0 {
		return c, errors.Join(fmt.Errorf("type %d cannot be looked up", oid), err)
	}
	var base, baseModifier, element int64
	var moneyScale int
	if _, err := fmt.Sscan(strings.Join(found[0][1:], " "), &base, &baseModifier, &element, &moneyScale); err != nil {
		return c, err
	}
	switch c = postgresTypes[found[0][0]]; {
	case base != 0:
		c, err = p.columnOf(ctx, base, baseModifier)
	case element != 0:
		// The text of money and intervals is not read, nor that of an array inside another.
		if c, err = p.columnOf(ctx, element, modifier); c.Array || c.Type == "money" || c.Type == "interval" {
			c = Column{Type: "text"}
		}
		c.Array, c.Binary = true, false
	case c.Type == "":
		c.Type = "text"
	case c.Type == "money":
		c.Scale = moneyScale
	case c.Type == "bits":
		c.Precision = int(max(0, modifier))
	case c.Type == "decimal" && modifier >= 4:
		// After a header of 4, the high half is the precision, and the low 11 bits are the signed scale.
		c.Precision, c.Scale = int((modifier-4)>>16), int(((modifier-4)&0x7ff^0x400)-0x400)
	}
	if err == nil {
		p.types[[2]int64{oid, modifier}] = c
	}
	return c, err
}

func (p *postgres) scan(ctx context.Context, statement string, columns []Column, row func([][]byte) error) error {
	formats := make([]int16, len(columns))
	for i, column := range columns {
		if column.Binary {
			formats[i] = 1
		}
	}
	result := p.conn.ExecParams(ctx, statement, nil, nil, nil, formats)
	for result.NextRow() {
		err := errColumnsChanged
		if values := result.Values(); len(values) == len(columns) {
			err = row(values)
		}
		if err != nil {
			p.close() // closing the result would read all of it
			return err
		}
	}
	_, err := result.Close()
	return err
}

var errColumnsChanged = errors.New("its columns changed while the job ran; run it again")
