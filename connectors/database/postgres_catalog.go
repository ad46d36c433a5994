package database

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	// The kinds of relation are r for a table, p partitioned table, v view, m materialized view and f foreign table.
	postgresTablesQuery = `SELECT c.oid, n.nspname, c.relname,
			greatest(c.reltuples, 0)::int8,
			c.relkind IN ('r', 'p') AND NOT c.relispartition,
			pg_table_is_visible(c.oid),
			c.relkind = 'f',
			c.relkind IN ('r', 'p') AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
			c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
			row_security_active(c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'
			AND ($1 OR n.nspname NOT IN ('pg_catalog', 'information_schema'))
		ORDER BY 2, 3`
	postgresColumnsQuery = `SELECT attname, attnotnull FROM pg_attribute
		WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`
	postgresKeyQuery = `SELECT a.attname
		FROM pg_constraint c CROSS JOIN unnest(c.conkey) WITH ORDINALITY k (number, place)
		JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = k.number
		WHERE c.conrelid = $1 AND c.contype = 'p' ORDER BY k.place`
	postgresTypeQuery = `SELECT CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname END,
			typbasetype, typtypmod,
			CASE WHEN typoutput = 'array_out'::regproc AND typdelim = ',' THEN typelem ELSE 0 END,
			scale(0::money::numeric)
		FROM pg_type WHERE oid = $1`
)

func (p *postgres) listTables(ctx context.Context, includeAll bool) (tables []*Table, err error) {
	found, err := p.queryStrings(ctx, postgresTablesQuery, strconv.FormatBool(includeAll))
	for _, row := range found {
		isForeign, hasRowSecurity := row[6] == "t", row[9] == "t"
		t := &Table{
			oid:              row[0],
			Schema:           row[1],
			Name:             row[2],
			Stored:           row[4] == "t",
			inSearchPath:     row[5] == "t",
			outsideSnapshots: isForeign,
			lockable:         row[7] == "t",
			hasChildren:      row[8] == "t",
		}
		t.Rows, _ = strconv.ParseInt(row[3], 10, 64) // the query casts it to an integer
		if isForeign {
			t.Caveat = "it is a foreign table, so it is read outside the snapshot, in one statement"
		} else if hasRowSecurity {
			t.Caveat = "row security may hide some of its rows from this login"
		}
		tables = append(tables, t)
	}
	return tables, err
}

func (p *postgres) inspect(ctx context.Context, t *Table) error {
	columns, err := p.queryStrings(ctx, postgresColumnsQuery, t.oid)
	if err != nil {
		return err
	}
	for _, row := range columns {
		// A child table may allow null where its parent does not.
		t.Columns = append(t.Columns, TableColumn{Name: row[0], nullable: row[1] != "t" || t.hasChildren})
	}
	key, err := p.queryStrings(ctx, postgresKeyQuery, t.oid)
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
		columns[i], err = p.describeType(ctx, postgresType{int64(field.DataTypeOID), int64(field.TypeModifier)})
		if err != nil {
			return nil, err
		}
		columns[i].Name = field.Name
	}
	return columns, readLossyKeysAsText(ctx, p, postgresKeyProbes, from, columns)
}

// postgresTypes has the built-in types that are not kept as text.
var postgresTypes = map[string]Column{
	"bool":        {Type: "boolean", Binary: true},
	"int2":        {Type: "int", Binary: true},
	"int4":        {Type: "int", Binary: true},
	"int8":        {Type: "long", Binary: true},
	"oid":         {Type: "long"},
	"float4":      {Type: "float", Binary: true},
	"float8":      {Type: "double", Binary: true},
	"numeric":     {Type: "decimal"},
	"money":       {Type: "money", Binary: true},
	"bytea":       {Type: "bytes", Binary: true},
	"date":        {Type: "date", Binary: true},
	"time":        {Type: "time", Binary: true},
	"timetz":      {Type: "timetz", Binary: true},
	"timestamp":   {Type: "timestamp", Binary: true},
	"timestamptz": {Type: "timestamptz", Binary: true},
	"interval":    {Type: "interval", Binary: true},
	"bit":         {Type: "bits"},
	"varbit":      {Type: "bits"},
	"point":       {Type: "point"},
}

// postgresType is a type with its modifier, which encodes parameters such as a length and is -1 for none.
type postgresType struct{ oid, modifier int64 }

// catalogType is a row of postgresTypeQuery.
type catalogType struct {
	// builtInName is empty for a type outside pg_catalog.
	builtInName string
	// base is set for a domain, and elementOID for an array.
	base       postgresType
	elementOID int64
	// moneyScale is the number of decimal places that money has in this database.
	moneyScale int
}

func (p *postgres) lookUpType(ctx context.Context, oid int64) (catalogType, error) {
	found, err := p.queryStrings(ctx, postgresTypeQuery, strconv.FormatInt(oid, 10))
	if err != nil || len(found) == 0 {
		return catalogType{}, errors.Join(fmt.Errorf("type %d cannot be looked up", oid), err)
	}
	t := catalogType{builtInName: found[0][0]}
	numbers := strings.Join(found[0][1:], " ")
	_, err = fmt.Sscan(numbers, &t.base.oid, &t.base.modifier, &t.elementOID, &t.moneyScale)
	return t, err
}

// describeType returns a Column without a name. It follows a domain to its base type, and an array to its element.
func (p *postgres) describeType(ctx context.Context, t postgresType) (Column, error) {
	if c, known := p.types[t]; known {
		return c, nil
	}
	found, err := p.lookUpType(ctx, t.oid)
	if err != nil {
		return Column{}, err
	}
	c := postgresTypes[found.builtInName]
	switch {
	case found.base.oid != 0:
		c, err = p.describeType(ctx, found.base)
	case found.elementOID != 0:
		c, err = p.describeArray(ctx, postgresType{found.elementOID, t.modifier})
	case c.Type == "":
		c.Type = "text"
	case c.Type == "money":
		c.Scale = found.moneyScale
	case c.Type == "bits":
		c.Precision = int(max(0, t.modifier))
	case c.Type == "decimal":
		c.Precision, c.Scale = decodeNumericModifier(t.modifier)
	}
	if err != nil {
		return Column{}, err
	}
	p.types[t] = c
	return c, nil
}

// describeArray describes an array, which is always read in its text form.
func (p *postgres) describeArray(ctx context.Context, element postgresType) (Column, error) {
	c, err := p.describeType(ctx, element)
	// lakefeed cannot parse the text of these elements, so they stay text.
	if c.Array || c.Type == "money" || c.Type == "interval" {
		c = Column{Type: "text"}
	}
	c.Array = true
	c.Binary = false
	return c, err
}

// decodeNumericModifier returns zeros for a numeric without a precision. Otherwise the modifier is 4 plus a number
// with the precision in its high half, and the scale in its low 11 bits as two's complement.
func decodeNumericModifier(modifier int64) (precision, scale int) {
	const headerSize, scaleBits = 4, 11
	if modifier < headerSize {
		return 0, 0
	}
	packed := int(modifier - headerSize)
	scale = packed % (1 << scaleBits)
	if scale >= 1<<(scaleBits-1) {
		scale -= 1 << scaleBits
	}
	return packed >> 16, scale
}
