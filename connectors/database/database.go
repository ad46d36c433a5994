// Package database reads PostgreSQL, MySQL and MariaDB. Start at Connect.
//
// A Conn finds tables, and becomes a Snapshot: connections that all see one
// moment. A Snapshot turns a Selection into a Plan of statements, whose rows it
// passes on as the server's bytes.
package database

import (
	"context"
	"crypto/tls"
	"net"
	"strconv"
	"time"
)

// The kinds of server. MariaDB counts as MySQL.
const (
	MySQL      = "mysql"
	PostgreSQL = "postgresql"
)

const (
	connectTimeout = 30 * time.Second
	closeTimeout   = 5 * time.Second
)

// Config is the way to a database.
type Config struct {
	Kind, Host string
	// Port is 0 for the kind's usual one.
	Port                         int
	Database, Username, Password string
	// TLS is nil for none. With OptionalTLS, a server that has none is used all the same.
	TLS         *tls.Config
	OptionalTLS bool
	// VerifyIfPublic requires TLS and checks the certificate, unless the server's address is loopback or private.
	VerifyIfPublic bool
	// SearchPath replaces PostgreSQL's own, if set.
	SearchPath string
	// Now is the job's time. Its zone is the session's, in which times in SQL are read.
	Now time.Time
}

func (c Config) port() int {
	switch {
	case c.Port != 0:
		return c.Port
	case c.Kind == MySQL:
		return 3306
	}
	return 5432
}

func (c Config) address() string { return net.JoinHostPort(c.Host, strconv.Itoa(c.port())) }

// String leaves out the login.
func (c Config) String() string { return c.Kind + "://" + c.address() + "/" + c.Database }

// Column describes a result's column, and how its values come.
type Column struct {
	Name string
	// Type is boolean, int, long, float, double, decimal, money, date, time, timetz,
	// timestamp, timestamptz, interval, bytes, bits, point, geometry, vector or text.
	Type string
	// Precision counts a decimal's digits or a bit string's bits, and is 0 if that varies.
	// A date or timestamp that is kept as text has sqlrows.Unbounded.
	Precision, Scale int
	// Array values are PostgreSQL's text of a list of Type. Binary values are in PostgreSQL's
	// binary form, or for bits and shapes in MySQL's. All others are text.
	Array, Binary bool
	// Offset is the seconds east of UTC of a timestamptz whose text has no zone.
	Offset int
}

// session is a connection in one server's dialect.
type session interface {
	quote(name string) string
	// instant spells a moment so that the server takes it as just that.
	instant(time.Time) string
	tables(ctx context.Context, everywhere bool) ([]*Table, error)
	inspect(ctx context.Context, t *Table) error
	// begin starts a read-only transaction here and in the others, all at one moment.
	// It says why not if only this session could be started.
	begin(ctx context.Context, tables []*Table, others []session) (alone string, err error)
	// describe gives a statement's columns. from, if not nil, is its only table.
	describe(ctx context.Context, statement string, from *Table) ([]Column, error)
	// scan runs a statement. Values are nil for null, and valid until row returns.
	// After an error the session is of no more use.
	scan(ctx context.Context, statement string, columns []Column, row func(values [][]byte) error) error
	// texts returns all rows of a small result, with null as "".
	texts(ctx context.Context, statement string, args ...string) ([][]string, error)
	close()
}

// Conn is a connection, for one goroutine at a time.
type Conn struct {
	config Config
	session
}

// Connect logs in.
func Connect(ctx context.Context, config Config) (*Conn, error) {
	s, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Conn{config, s}, nil
}

// Config returns the way by which the connection was made.
func (c *Conn) Config() Config { return c.config }

// Close may be called more than once.
func (c *Conn) Close() { c.close() }
