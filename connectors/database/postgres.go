package database

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// postgres is the session of PostgreSQL.
type postgres struct {
	config Config
	conn   *pgconn.PgConn
	// types caches the results of describeType.
	types map[postgresType]Column
}

func (p *postgres) quote(name string) string { return enclose(name, `"`) }

func (p *postgres) formatInstant(at time.Time) string { return at.UTC().Format(microsLayout) + "+00" }

func (p *postgres) exec(ctx context.Context, script string) error {
	return p.conn.Exec(ctx, script).Close()
}

func (p *postgres) queryStrings(ctx context.Context, statement string, args ...string) (all [][]string, err error) {
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = []byte(arg)
	}
	result := p.conn.ExecParams(ctx, statement, values, nil, nil, nil)
	for result.NextRow() {
		all = append(all, toStrings(result.Values()))
	}
	_, err = result.Close()
	return all, err
}

func (p *postgres) scan(ctx context.Context, statement string, columns []Column, row rowFunc) error {
	const binaryFormat = 1
	formats := make([]int16, len(columns))
	for i, column := range columns {
		if column.Binary {
			formats[i] = binaryFormat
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
