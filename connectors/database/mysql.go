package database

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strconv"
	"time"
)

// mysql is the session of MySQL and MariaDB. It uses the driver without database/sql, which would copy each value
// again.
type mysql struct {
	config Config
	conn   driver.Conn
	// utcOffset is the session's time zone in seconds: the offset of the job's zone at the job's time. A named zone
	// would need the server's zone tables, and would give two moments the same text when clocks go back.
	utcOffset int
	// restoreVariables is the statement that puts the session's variables back as they were found.
	restoreVariables string
}

func (m *mysql) quote(name string) string { return enclose(name, "`") }

func (m *mysql) formatInstant(at time.Time) string {
	return at.In(time.FixedZone("", m.utcOffset)).Format(microsLayout)
}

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
		_ = prepared.Close() // it fails only if the connection has failed
		return err
	}
	if err := read(result); err != nil {
		m.disconnect() // closing the result would read all of it
		return err
	}
	return errors.Join(result.Close(), prepared.Close())
}

func (m *mysql) queryStrings(ctx context.Context, statement string, args ...string) (all [][]string, err error) {
	err = m.query(ctx, statement, args, func(result driver.Rows) error {
		textColumns := make([]Column, len(result.Columns()))
		return eachRow(result, textColumns, func(values [][]byte) error {
			all = append(all, toStrings(values))
			return nil
		})
	})
	return all, err
}

func (m *mysql) scan(ctx context.Context, statement string, columns []Column, row rowFunc) error {
	return m.query(ctx, statement, nil, func(result driver.Rows) error {
		if len(result.Columns()) != len(columns) {
			return errColumnsChanged
		}
		return eachRow(result, columns, row)
	})
}

// valueEncoding is how a column's values are passed on. The driver has decoded numbers, so they are encoded again.
type valueEncoding uint8

const (
	// asSent is the server's bytes, or the digits of an integer.
	asSent valueEncoding = iota
	// binaryInteger and binaryFloat are big-endian, as PostgreSQL sends them.
	binaryInteger
	binaryFloat
)

func encodingOf(column Column) valueEncoding {
	switch column.Type {
	case "int", "long":
		return binaryInteger
	case "float", "double":
		return binaryFloat
	default:
		return asSent
	}
}

// eachRow passes on the rows of a result. It fails if a value does not suit its column's description.
func eachRow(result driver.Rows, columns []Column, row rowFunc) error {
	const maxNumberBytes = 24
	encodings := make([]valueEncoding, len(columns))
	for i, column := range columns {
		encodings[i] = encodingOf(column)
	}
	decoded := make([]driver.Value, len(columns))
	values := make([][]byte, len(columns))
	numberBuffers := make([][maxNumberBytes]byte, len(columns))
	for {
		err := result.Next(decoded)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for i, value := range decoded {
			var suits bool
			values[i], suits = encodeValue(value, encodings[i], numberBuffers[i][:0])
			if !suits {
				return errColumnsChanged
			}
		}
		if err := row(values); err != nil {
			return err
		}
	}
}

// encodeValue returns a value's bytes, and whether the encoding suits its type. A number is appended to buffer.
func encodeValue(value driver.Value, encoding valueEncoding, buffer []byte) (encoded []byte, suits bool) {
	switch value := value.(type) {
	case nil:
		return nil, true
	case []byte:
		return value, encoding == asSent
	case int64:
		if encoding == binaryInteger {
			return binary.BigEndian.AppendUint64(buffer, uint64(value)), true
		}
		return strconv.AppendInt(buffer, value, 10), encoding == asSent
	case float32:
		return binary.BigEndian.AppendUint32(buffer, math.Float32bits(value)), encoding == binaryFloat
	case float64:
		return binary.BigEndian.AppendUint64(buffer, math.Float64bits(value)), encoding == binaryFloat
	default:
		return nil, false
	}
}
