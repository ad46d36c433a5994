package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"strconv"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
)

// MySQL has no settings that end with a transaction. So a connection opens a transaction before it sets anything,
// which makes a connection pooler reserve the server's session. It restores every variable before the transaction ends.

const (
	// noRowLimit overrides the server's sql_select_limit, which would cut results short without an error.
	noRowLimit = "sql_select_limit = 18446744073709551615"
	// lockSeconds limits the wait for the tables' writers to finish, during which new writers wait too.
	lockSeconds = "3"
)

// showChangedVariables must list every variable that this package sets. Depending on its version, a server has
// the transaction_ or the tx_ names, or both.
const showChangedVariables = `SHOW SESSION VARIABLES WHERE variable_name IN (
	'character_set_client', 'character_set_results', 'collation_connection', 'time_zone', 'sql_select_limit',
	'net_write_timeout', 'wait_timeout', 'lock_wait_timeout', 'innodb_lock_wait_timeout', 'innodb_table_locks',
	'autocommit', 'transaction_isolation', 'transaction_read_only', 'tx_isolation', 'tx_read_only')`

func connectMySQL(ctx context.Context, c Config, dial dialFunc) (session, error) {
	config := mysqldriver.NewConfig()
	config.Net = "tcp"
	config.Addr = c.address()
	config.DialFunc = dial
	config.DBName = c.Database
	config.User, config.Passwd = c.Username, c.Password
	config.TLS = c.TLS
	config.AllowFallbackToPlaintext = c.OptionalTLS
	config.Logger = &mysqldriver.NopLogger{}
	if err := config.Apply(mysqldriver.TinyInt1IsBool(false)); err != nil {
		return nil, err
	}
	connector, err := mysqldriver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	_, utcOffset := c.Now.Zone()
	m := &mysql{config: c, conn: conn, utcOffset: utcOffset}
	if err := m.configure(ctx); err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m *mysql) configure(ctx context.Context) error {
	// The snapshot's transaction may inherit this one's isolation level, or take the session's, so both are set.
	err := m.exec(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY")
	if err != nil {
		return err
	}
	variables, err := m.queryStrings(ctx, showChangedVariables)
	if err != nil {
		return err
	}
	m.restoreVariables = setVariables(variables)
	return m.exec(ctx,
		"SET NAMES utf8mb4",
		"SET time_zone = '"+m.config.Now.Format("-07:00")+"', "+noRowLimit,
		// By default the server drops a connection that a slow writer or a rate limit holds back, or that is idle.
		"SET net_write_timeout = 86400, wait_timeout = 604800",
		// The whole session is read-only, because DDL in a user's query would end a read-only transaction and run.
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
}

// setVariables returns the statement that gives variables the values that SHOW VARIABLES listed.
func setVariables(variables [][]string) string {
	assignments := make([]string, len(variables))
	for i, variable := range variables {
		name, value := variable[0], variable[1]
		if value == "" {
			value = "NULL"
		} else if _, err := strconv.ParseUint(value, 10, 64); err != nil {
			value = enclose(value, "'")
		}
		assignments[i] = "SESSION " + name + " = " + value
	}
	return "SET " + strings.Join(assignments, ", ")
}

// beginSnapshot locks the tables against writers while the transactions start, because MySQL's sessions cannot
// share a snapshot.
func (m *mysql) beginSnapshot(ctx context.Context, tables []*Table, others []session) (whyAlone string, err error) {
	if len(others) == 0 {
		return "", m.startTransaction(ctx)
	}
	var locks []string
	for _, t := range tables {
		if !t.outsideSnapshots {
			locks = append(locks, qualified(m, t)+" READ")
		}
	}
	if len(locks) == 0 {
		return "only tables with transactions can be split", m.startTransaction(ctx)
	}

	// Starting a transaction would release a session's own locks, so another session holds them.
	locker, err := connect(ctx, m.config)
	if err != nil {
		return "", err
	}
	defer locker.close()
	err = locker.(*mysql).lockTables(ctx, locks)
	if refusal, refused := errors.AsType[*mysqldriver.MySQLError](err); refused {
		whyAlone = "more would need LOCK TABLES for a moment, and the server answers: " + refusal.Message
		return whyAlone, m.startTransaction(ctx)
	}
	if err != nil {
		return "", err
	}
	for _, s := range append([]session{m}, others...) {
		if err := s.(*mysql).startTransaction(ctx); err != nil {
			return "", err
		}
	}
	return "", nil
}

func (m *mysql) lockTables(ctx context.Context, locks []string) error {
	return m.exec(ctx,
		// Only without autocommit does the lock reach InnoDB, and wait for open transactions.
		"SET autocommit = 0, innodb_table_locks = 1, "+
			"lock_wait_timeout = "+lockSeconds+", innodb_lock_wait_timeout = "+lockSeconds,
		"LOCK TABLES "+strings.Join(locks, ", "))
}

func (m *mysql) startTransaction(ctx context.Context) error {
	return m.exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
}

// close leaves the session as it was found. If that fails, the transaction stays open, so a pooler discards the
// session.
func (m *mysql) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if m.restoreVariables != "" && m.conn.(driver.Validator).IsValid() {
		_ = m.exec(ctx, m.restoreVariables, "UNLOCK TABLES", "ROLLBACK")
	}
	m.disconnect()
}

// disconnect closes the connection without a further statement, as it must in the middle of a result.
func (m *mysql) disconnect() {
	m.restoreVariables = ""
	_ = m.conn.Close() // nothing was written
}
