// Package database reads tables of PostgreSQL, MySQL and MariaDB, consistently and in parallel. Start at Connect.
// A read takes four steps:
//
//  1. A Conn finds the tables.
//  2. Conn.Snapshot opens connections that all see the database at one moment.
//  3. Snapshot.Plan turns a Selection of rows and columns into a Plan: statements that each read one range of a key.
//  4. Lease.Scan runs one statement on one connection, and passes its rows on as the server's bytes.
//
// What differs between the servers is behind the session interface, in postgres*.go and mysql*.go.
package database

import (
	"context"
	"crypto/tls"
	"errors"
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

// Config says how to connect to a database.
type Config struct {
	Kind, Host string
	// Port is 0 for the kind's usual one.
	Port                         int
	Database, Username, Password string
	// TLS is nil for plain text.
	TLS *tls.Config
	// OptionalTLS falls back to plain text if the server has no TLS.
	OptionalTLS bool
	// VerifyIfPublic requires TLS and checks the certificate, unless the server's address is loopback or private.
	VerifyIfPublic bool
	// SearchPath replaces PostgreSQL's own, if set.
	SearchPath string
	// Now is the job's time. Its zone becomes the session's time zone, in which the server reads times in SQL.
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

// String names the database, without the user or the password.
func (c Config) String() string { return c.Kind + "://" + c.address() + "/" + c.Database }

// Column describes a column of a result, and how its values are encoded.
type Column struct {
	Name string
	// Type is boolean, int, long, float, double, decimal, money, date, time, timetz,
	// timestamp, timestamptz, interval, bytes, bits, point, geometry, vector or text.
	Type string
	// Precision counts a decimal's digits or a bit string's bits, and is 0 if that varies.
	// A date or timestamp that is kept as text has sqlrows.Unbounded.
	Precision, Scale int
	// Array says that each value is a list of Type, in PostgreSQL's text form.
	Array bool
	// Binary says that values are in PostgreSQL's binary form or, for MySQL's bits and geometries, in MySQL's.
	// Otherwise they are text.
	Binary bool
	// Offset is the zone, in seconds east of UTC, of a timestamptz whose text names none.
	Offset int
}

// rowFunc takes one row of a result. A value is nil for null, and valid only during the call.
type rowFunc = func(values [][]byte) error

// session is a connection to one kind of server.
type session interface {
	// quote returns a name as a quoted identifier.
	quote(name string) string
	// formatInstant returns the text of a literal that the session reads as exactly this moment.
	formatInstant(time.Time) string
	// listTables lists tables and views. includeAll adds PostgreSQL's system schemas, or MySQL's other databases.
	listTables(ctx context.Context, includeAll bool) ([]*Table, error)
	// inspect fills in a table's Columns and Key.
	inspect(ctx context.Context, t *Table) error
	// beginSnapshot starts read-only transactions in this session and the others, which all see one moment.
	// If the others cannot share that moment, it starts only this one, and says why.
	beginSnapshot(ctx context.Context, tables []*Table, others []session) (whyAlone string, err error)
	// describe returns a statement's columns without reading its rows. from is the statement's only table, or nil.
	describe(ctx context.Context, statement string, from *Table) ([]Column, error)
	// scan runs a statement whose columns describe has given. After an error the session can only be closed.
	scan(ctx context.Context, statement string, columns []Column, row rowFunc) error
	// queryStrings returns all rows of a small result, with null as "".
	queryStrings(ctx context.Context, statement string, args ...string) ([][]string, error)
	close()
}

var errColumnsChanged = errors.New("its columns changed while the job ran; run it again")

func toStrings(values [][]byte) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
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

// Config returns the settings that the connection was made with.
func (c *Conn) Config() Config { return c.config }

// Close may be called more than once.
func (c *Conn) Close() { c.close() }
