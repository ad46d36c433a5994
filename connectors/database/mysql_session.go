package database

import (
	"context"
	"database/sql/driver"
	"strconv"
	"strings"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
)

// MySQL has no settings that end with a transaction. So a connection opens a transaction before it sets anything,
// which makes a pooler keep the session for it alone, and puts every variable back before it ends that transaction.

// showChangedVariables must list every variable that this package sets. Servers have one or both of the two spellings
// of a transaction's characteristics.
const showChangedVariables = `SHOW SESSION VARIABLES WHERE variable_name IN (
	'character_set_client', 'character_set_results', 'collation_connection', 'time_zone', 'sql_select_limit',
	'net_write_timeout', 'wait_timeout', 'lock_wait_timeout', 'innodb_lock_wait_timeout', 'innodb_table_locks',
	'autocommit', 'transaction_isolation', 'transaction_read_only', 'tx_isolation', 'tx_read_only')`

func connectMySQL(ctx context.Context, c Config, dial dialFunc) (session, error) {
	config := mysqldriver.NewConfig()
	config.Net, config.Addr, config.DialFunc = "tcp", c.address(), dial
	config.DBName, config.User, config.Passwd = c.Database, c.Username, c.Password
	config.TLS, config.AllowFallbackToPlaintext = c.TLS, c.OptionalTLS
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
	_, offset := c.Now.Zone()
	m := &mysql{config: c, conn: conn, zone: time.FixedZone("", offset), offset: offset}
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
	variables, err := m.texts(ctx, showChangedVariables)
	if err != nil {
		return err
	}
	m.restore = setVariables(variables)
	return m.exec(ctx,
		"SET NAMES utf8mb4",
		"SET time_zone = '"+m.config.Now.Format("-07:00")+"', "+noRowLimit,
		// The server gives up on a reader that a slow writer or a rate limit holds back, and on one that is idle.
		"SET net_write_timeout = 86400, wait_timeout = 604800",
		// The whole session is read-only, because DDL in a query would end a transaction that is.
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
}

// setVariables spells the statement that gives variables the values that SHOW VARIABLES listed.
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

// close leaves the session as it was found. After a failure the transaction stays open, so a pooler discards it.
func (m *mysql) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if m.restore != "" && m.conn.(driver.Validator).IsValid() {
		_ = m.exec(ctx, m.restore, "UNLOCK TABLES", "ROLLBACK")
	}
	m.abandon()
}

// abandon closes the connection without a further statement, as it must in the middle of a result.
func (m *mysql) abandon() {
	m.restore = ""
	_ = m.conn.Close() // nothing was written
}
