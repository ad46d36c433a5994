package database

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
)

const (
	// A server's own sql_select_limit would cut results short without a word.
	noRowLimit = "sql_select_limit = 18446744073709551615"
	// lockSeconds bounds the wait for the tables' writers, during which new ones wait too.
	lockSeconds = "3"
)

// mysql uses the driver without database/sql, which would copy each value again.
type mysql struct {
	config Config
	conn   driver.Conn
	// zone is the job's present offset. A named zone would need the server's zone
	// tables, and would spell two moments alike when clocks go back.
	zone   *time.Location
	offset int
	// restore puts the session's variables back.
	restore string
}

func (m *mysql) quote(name string) string { return enclose(name, "`") }

func (m *mysql) instant(at time.Time) string { return at.In(m.zone).Format(microsLayout) }

func (m *mysql) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := m.conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	return nil
}

// query prepares its statement, because only then do floats come with all their digits.
func (m *mysql) query(ctx context.Context, statement string, args []string, read func(driver.Rows) error) error {
	prepared, err := m.conn.(driver.ConnPrepareContext).PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	values := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		values[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	result, err := prepared.(driver.StmtQueryContext).QueryContext(ctx, values)
	if err != nil {
		_ = prepared.Close() // it fails only if the connection has
		return err
	}
	if err := read(result); err != nil {
		m.abandon() // closing the result would read all of it
		return err
	}
	return errors.Join(result.Close(), prepared.Close())
}

func (m *mysql) texts(ctx context.Context, statement string, args ...string) (all [][]string, err error) {
	err = m.query(ctx, statement, args, func(result driver.Rows) error {
		return eachRow(result, make([]Column, len(result.Columns())), func(values [][]byte) error {
			all = append(all, asTexts(values))
			return nil
		})
	})
	return all, err
}

func (m *mysql) scan(ctx context.Context, statement string, columns []Column, row func([][]byte) error) error {
	return m.query(ctx, statement, nil, func(result driver.Rows) error {
		if len(result.Columns()) != len(columns) {
			return errColumnsChanged
		}
		return eachRow(result, columns, row)
	})
}

// eachRow gives the numbers that the driver has decoded the form that their column promises.
func eachRow(result driver.Rows, columns []Column, row func([][]byte) error) error {
	const integer, float, other = 1, 2, 3
	decoded, values, numbers := make([]driver.Value, len(columns)), make([][]byte, len(columns)), make([][24]byte, len(columns))
	promised := make([]int, len(columns))
	for i, column := range columns {
		promised[i] = map[string]int{"int": integer, "long": integer, "float": float, "double": float}[column.Type]
	}
	for {
		if err := result.Next(decoded); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, value := range decoded {
			got, room := float, numbers[i][:0]
			switch value := value.(type) {
			case nil:
				values[i], got = nil, promised[i]
			case []byte:
				values[i], got = value, 0
			case int64:
				if promised[i] == integer {
					values[i], got = binary.BigEndian.AppendUint64(room, uint64(value)), integer
				} else {
					values[i], got = strconv.AppendInt(room, value, 10), 0
				}
			case float32:
				values[i] = binary.BigEndian.AppendUint32(room, math.Float32bits(value))
			case float64:
				values[i] = binary.BigEndian.AppendUint64(room, math.Float64bits(value))
			default:
				got = other
			}
			if got != promised[i] {
				return errColumnsChanged
			}
		}
		if err := row(values); err != nil {
			return err
		}
	}
}

func (m *mysql) tables(ctx context.Context, everywhere bool) (tables []*Table, err error) {
	statement := `SELECT t.table_schema, t.table_name, t.table_rows, t.table_type, t.table_schema = DATABASE(), t.engine, e.transactions
		FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine`
	if !everywhere {
		statement += " WHERE t.table_schema = DATABASE()"
	}
	found, err := m.texts(ctx, statement+" ORDER BY 1, 2")
	for _, row := range found {
		t := &Table{
			Schema: row[0], Name: row[1], Stored: row[3] == "BASE TABLE" || row[3] == "SYSTEM VERSIONED",
			visible: row[4] == "1", outsideSnapshots: row[6] != "YES", // what a view reads is not known
		}
		if t.Rows, _ = strconv.ParseInt(row[2], 10, 64); t.Stored && t.outsideSnapshots {
			t.Caveat = fmt.Sprintf("its engine, %s, has no transactions, so it is read outside the snapshot, in one statement", row[5])
		}
		tables = append(tables, t)
	}
	return tables, err
}

func (m *mysql) inspect(ctx context.Context, t *Table) error {
	// The catalog may compare names in any letter case, where tables differ by it.
	ofTable := func(columns, from, order string) ([][]string, error) {
		found, err := m.texts(ctx, "SELECT table_name, "+columns+" FROM information_schema."+from+" table_schema = ? AND table_name = ? ORDER BY "+order, t.Schema, t.Name)
		return slices.DeleteFunc(found, func(row []string) bool { return row[0] != t.Name }), err
	}
	columns, err := ofTable("column_name, is_nullable, data_type, numeric_precision", "columns WHERE", "ordinal_position")
	if err != nil {
		return err
	}
	for _, row := range columns {
		size, _ := strconv.Atoi(row[4])
		t.Columns = append(t.Columns, TableColumn{Name: row[1], nullable: row[2] != "NO", declared: row[3], size: size})
	}
	key, err := ofTable("column_name", "statistics WHERE index_name = 'PRIMARY' AND", "seq_in_index")
	for _, row := range key {
		t.Key = append(t.Key, row[1])
	}
	return err
}

// begin holds the tables' writers off while the transactions start, since MySQL cannot share a snapshot.
func (m *mysql) begin(ctx context.Context, tables []*Table, others []session) (alone string, err error) {
	var locks []string
	for _, t := range tables {
		if !t.outsideSnapshots {
			locks = append(locks, qualified(m, t)+" READ")
		}
	}
	if len(others) > 0 && len(locks) == 0 {
		alone, others = "only tables with transactions can be split", nil
	}
	if len(others) > 0 {
		locker, err := connect(ctx, m.config)
		if err != nil {
			return "", err
		}
		defer locker.close()
		// Only without autocommit does the lock reach InnoDB, and wait for open transactions.
		err = locker.(*mysql).exec(ctx, "SET autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = "+lockSeconds+", innodb_lock_wait_timeout = "+lockSeconds,
			"LOCK TABLES "+strings.Join(locks, ", "))
		if refusal, refused := errors.AsType[*mysqldriver.MySQLError](err); refused {
			alone, others = "more would need LOCK TABLES for a moment, and the server answers: "+refusal.Message, nil
		} else if err != nil {
			return "", err
		}
	}
	for _, s := range append([]session{m}, others...) {
		if err := s.(*mysql).exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"); err != nil {
			return "", err
		}
	}
	return alone, nil
}

// mysqlTypes has the types that are not kept as text, by the driver's names.
var mysqlTypes = map[string]Column{
	"TINYINT": {Type: "int", Binary: true}, "SMALLINT": {Type: "int", Binary: true}, "MEDIUMINT": {Type: "int", Binary: true},
	"UNSIGNED TINYINT": {Type: "int", Binary: true}, "UNSIGNED SMALLINT": {Type: "int", Binary: true}, "UNSIGNED MEDIUMINT": {Type: "int", Binary: true},
	"YEAR": {Type: "int", Binary: true}, "INT": {Type: "int", Binary: true}, "UNSIGNED INT": {Type: "long", Binary: true},
	"BIGINT": {Type: "long", Binary: true}, "UNSIGNED BIGINT": {Type: "decimal", Precision: 20}, "DECIMAL": {Type: "decimal"},
	"FLOAT": {Type: "float", Binary: true}, "DOUBLE": {Type: "double", Binary: true},
	"DATE": {Type: "date"}, "TIME": {Type: "time"}, "DATETIME": {Type: "timestamp"}, "TIMESTAMP": {Type: "timestamptz"},
	"BINARY": {Type: "bytes", Binary: true}, "VARBINARY": {Type: "bytes", Binary: true}, "VECTOR": {Type: "vector", Binary: true},
	"TINYBLOB": {Type: "bytes", Binary: true}, "BLOB": {Type: "bytes", Binary: true}, "MEDIUMBLOB": {Type: "bytes", Binary: true}, "LONGBLOB": {Type: "bytes", Binary: true},
	"BIT": {Type: "bits", Binary: true}, "GEOMETRY": {Type: "geometry", Binary: true},
}

// describe asks for no rows, because the driver tells the columns only of a result.
func (m *mysql) describe(ctx context.Context, statement string, from *Table) (columns []Column, err error) {
	if err := m.exec(ctx, "SET sql_select_limit = 0"); err != nil {
		return nil, err
	}
	err = m.query(ctx, statement, nil, func(result driver.Rows) error {
		for i, name := range result.Columns() {
			c := mysqlTypes[result.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)]
			var stored TableColumn
			if from != nil {
				stored, _ = from.Column(name)
			}
			switch c.Name = name; {
			case c.Type == "":
				c.Type = "text"
			case c.Type == "decimal" && c.Precision == 0:
				precision, scale, _ := result.(driver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(i)
				c.Precision, c.Scale = int(precision), int(scale)
			case c.Type == "timestamptz":
				c.Offset = m.offset
			case c.Type == "bits" && stored.declared == "bit":
				c.Precision = stored.size
			case c.Type == "geometry" && stored.declared == "point":
				c.Type = "point"
			}
			columns = append(columns, c)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := m.exec(ctx, "SET "+noRowLimit); err != nil {
		return nil, err
	}
	return columns, keepKeysApart(ctx, m, mysqlKeyProbes, from, columns)
}
