package database

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
)

const (
	mysqlTablesQuery = `SELECT t.table_schema, t.table_name, t.table_rows, t.table_type,
			t.table_schema = DATABASE(), t.engine, e.transactions
		FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine`
	mysqlColumnsQuery = `SELECT table_name, column_name, is_nullable, data_type, numeric_precision
		FROM information_schema.columns
		WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`
	mysqlKeyQuery = `SELECT table_name, column_name
		FROM information_schema.statistics
		WHERE index_name = 'PRIMARY' AND table_schema = ? AND table_name = ? ORDER BY seq_in_index`
)

func (m *mysql) listTables(ctx context.Context, includeAll bool) (tables []*Table, err error) {
	statement := mysqlTablesQuery
	if !includeAll {
		statement += " WHERE t.table_schema = DATABASE()"
	}
	found, err := m.queryStrings(ctx, statement+" ORDER BY 1, 2")
	for _, row := range found {
		rowCount, tableType, inCurrentDatabase, engine, hasTransactions := row[2], row[3], row[4], row[5], row[6]
		t := &Table{
			Schema:       row[0],
			Name:         row[1],
			Stored:       tableType == "BASE TABLE" || tableType == "SYSTEM VERSIONED",
			inSearchPath: inCurrentDatabase == "1",
			// A view has no engine, so this is true for it too. That is intended: it may read tables that have
			// no transactions.
			outsideSnapshots: hasTransactions != "YES",
		}
		t.Rows, _ = strconv.ParseInt(rowCount, 10, 64) // null for a view
		if t.Stored && t.outsideSnapshots {
			t.Caveat = fmt.Sprintf(
				"its engine, %s, has no transactions, so it is read outside the snapshot, in one statement", engine)
		}
		tables = append(tables, t)
	}
	return tables, err
}

func (m *mysql) inspect(ctx context.Context, t *Table) error {
	columns, err := m.queryAboutTable(ctx, mysqlColumnsQuery, t)
	if err != nil {
		return err
	}
	for _, row := range columns {
		column := TableColumn{Name: row[1], nullable: row[2] != "NO", declaredType: row[3]}
		column.precision, _ = strconv.Atoi(row[4]) // null unless it is a number
		t.Columns = append(t.Columns, column)
	}
	key, err := m.queryAboutTable(ctx, mysqlKeyQuery, t)
	for _, row := range key {
		t.Key = append(t.Key, row[1])
	}
	return err
}

// queryAboutTable runs a catalog query whose first column is table_name. The catalog may compare names without
// regard to case, but two tables' names can differ only in case, so the rows are filtered again here.
func (m *mysql) queryAboutTable(ctx context.Context, statement string, t *Table) ([][]string, error) {
	found, err := m.queryStrings(ctx, statement, t.Schema, t.Name)
	return slices.DeleteFunc(found, func(row []string) bool { return row[0] != t.Name }), err
}

// mysqlTypes has the types that are not kept as text, by the driver's names.
var mysqlTypes = map[string]Column{
	"TINYINT":            {Type: "int", Binary: true},
	"SMALLINT":           {Type: "int", Binary: true},
	"MEDIUMINT":          {Type: "int", Binary: true},
	"INT":                {Type: "int", Binary: true},
	"YEAR":               {Type: "int", Binary: true},
	"UNSIGNED TINYINT":   {Type: "int", Binary: true},
	"UNSIGNED SMALLINT":  {Type: "int", Binary: true},
	"UNSIGNED MEDIUMINT": {Type: "int", Binary: true},
	"UNSIGNED INT":       {Type: "long", Binary: true},
	"BIGINT":             {Type: "long", Binary: true},
	"UNSIGNED BIGINT":    {Type: "decimal", Precision: 20},
	"DECIMAL":            {Type: "decimal"},
	"FLOAT":              {Type: "float", Binary: true},
	"DOUBLE":             {Type: "double", Binary: true},
	"DATE":               {Type: "date"},
	"TIME":               {Type: "time"},
	"DATETIME":           {Type: "timestamp"},
	"TIMESTAMP":          {Type: "timestamptz"},
	"BINARY":             {Type: "bytes", Binary: true},
	"VARBINARY":          {Type: "bytes", Binary: true},
	"TINYBLOB":           {Type: "bytes", Binary: true},
	"BLOB":               {Type: "bytes", Binary: true},
	"MEDIUMBLOB":         {Type: "bytes", Binary: true},
	"LONGBLOB":           {Type: "bytes", Binary: true},
	"VECTOR":             {Type: "vector", Binary: true},
	"BIT":                {Type: "bits", Binary: true},
	"GEOMETRY":           {Type: "geometry", Binary: true},
}

// describe runs the statement with a limit of no rows, because the driver gives columns only with a result.
func (m *mysql) describe(ctx context.Context, statement string, from *Table) (columns []Column, err error) {
	if err := m.exec(ctx, "SET sql_select_limit = 0"); err != nil {
		return nil, err
	}
	err = m.query(ctx, statement, nil, func(result driver.Rows) error {
		for i, name := range result.Columns() {
			columns = append(columns, m.describeColumn(result, i, name, from))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := m.exec(ctx, "SET "+noRowLimit); err != nil {
		return nil, err
	}
	return columns, readLossyKeysAsText(ctx, m, mysqlKeyProbes, from, columns)
}

func (m *mysql) describeColumn(result driver.Rows, index int, name string, from *Table) Column {
	typeName := result.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(index)
	c := mysqlTypes[typeName]
	c.Name = name
	var inCatalog TableColumn
	if from != nil {
		inCatalog, _ = from.Column(name)
	}
	switch {
	case c.Type == "":
		c.Type = "text"
	case c.Type == "decimal" && c.Precision == 0:
		precision, scale, _ := result.(driver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(index)
		c.Precision, c.Scale = int(precision), int(scale)
	case c.Type == "timestamptz":
		c.Offset = m.utcOffset
	case c.Type == "bits" && inCatalog.declaredType == "bit":
		c.Precision = inCatalog.precision
	case c.Type == "geometry" && inCatalog.declaredType == "point":
		c.Type = "point"
	}
	return c
}
