package database

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A connection pooler may give the server's session to another client between transactions. So a connection is in a
// read-only transaction from its first statement to its last, every setting is local to that transaction, and the
// start-up message has no setting at all.

// postgresSettings fix the text of values and of literals, and lift limits that a long read would meet.
const postgresSettings = `SET LOCAL application_name = lakefeed; SET LOCAL client_encoding = 'UTF8';
SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3;
SET LOCAL bytea_output = hex; SET LOCAL standard_conforming_strings = on;
SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = '60s'`

func connectPostgres(ctx context.Context, c Config, dial dialFunc) (session, error) {
	config, err := pgconn.ParseConfig("sslmode=disable sslnegotiation=postgres target_session_attrs=any user=lakefeed")
	if err != nil {
		return nil, err
	}
	config.Host, config.Port = c.Host, uint16(c.port())
	config.Database = c.Database
	config.User, config.Password = c.Username, c.Password
	config.TLSConfig = c.TLS
	// ParseConfig also reads the PG* environment variables, which must not reach the start-up message.
	config.RuntimeParams = nil
	config.Fallbacks = nil
	if c.OptionalTLS {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port}}
	}
	// dial already knows which address to use, so the driver must not look the name up again.
	config.DialFunc = dial
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }

	conn, err := pgconn.ConnectConfig(ctx, config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, refusal // without the driver's wrapping, which repeats the user and the host
	}
	if err != nil {
		return nil, err
	}
	p := &postgres{config: c, conn: conn, types: map[postgresType]Column{}}
	err = p.exec(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;"+postgresSettings)
	if err == nil {
		err = p.setZoneAndPath(ctx)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// setZoneAndPath sets the time zone and the search path. It is a query, so it fixes the transaction's snapshot if
// nothing has yet.
func (p *postgres) setZoneAndPath(ctx context.Context) error {
	const statement = `SELECT set_config('TimeZone', $1, true),
		set_config('search_path', coalesce(nullif($2, ''), current_setting('search_path')), true)`
	_, err := p.queryStrings(ctx, statement, postgresZone(p.config.Now), p.config.SearchPath)
	return err
}

// postgresZone names a time's zone. One that has no name such as Europe/Oslo is given as a POSIX offset, which
// counts hours west of UTC.
func postgresZone(now time.Time) string {
	// A name that starts with a slash is the path of the host's zone file.
	if name := now.Location().String(); strings.Index(name, "/") > 0 {
		return name
	}
	_, offset := now.Zone()
	return "UTC" + now.In(time.FixedZone("", -offset)).Format("-07:00")
}

// beginSnapshot locks before it takes the snapshot, because a table that is truncated or rewritten
// later would look empty. Each session takes its own locks at once: a later request would
// queue behind a waiting ALTER TABLE, which in turn waits for the first session.
func (p *postgres) beginSnapshot(ctx context.Context, tables []*Table, others []session) (whyAlone string, err error) {
	var names []string
	for _, t := range tables {
		if t.lockable {
			names = append(names, qualified(p, t))
		}
	}
	var lock string
	if len(names) > 0 {
		lock = "LOCK TABLE " + strings.Join(names, ", ") + " IN ACCESS SHARE MODE;"
	}
	if err := p.restartTransaction(ctx, lock); err != nil || len(others) == 0 {
		return "", err
	}
	exported, err := p.queryStrings(ctx, "SELECT pg_export_snapshot()")
	if err != nil {
		return "", err
	}
	importSnapshot := "SET TRANSACTION SNAPSHOT " + enclose(exported[0][0], "'")
	for _, other := range others {
		if err := other.(*postgres).restartTransaction(ctx, lock+importSnapshot); err != nil {
			return "", err
		}
	}
	return "", nil
}

// restartTransaction replaces the open transaction by one with REPEATABLE READ. It runs the SQL in prelude before the
// new transaction has a snapshot.
func (p *postgres) restartTransaction(ctx context.Context, prelude string) error {
	// In one message, so that a pooler never sees the session idle.
	if err := p.exec(ctx, "ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"+postgresSettings); err != nil {
		return err
	}
	if err := p.exec(ctx, prelude); err != nil {
		return err
	}
	return p.setZoneAndPath(ctx)
}

// close rolls back, which also undoes whatever a user's query has set. No ROLLBACK can be sent in the middle of a
// result, but a pooler discards a session whose client disconnects at that point.
func (p *postgres) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = p.exec(ctx, "ROLLBACK")
	_ = p.conn.Close(ctx) // nothing was written
}
