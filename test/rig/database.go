//go:build linux

package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// The products that StartDatabase knows.
const (
	PostgreSQL = "postgresql"
	MariaDB    = "mariadb"
	MySQL      = "mysql"
)

// Every Database has this login, which can only read.
const (
	DatabaseUser     = "reader"
	DatabasePassword = "rig p@ss/word"
)

// server is what differs between the products.
type server interface {
	// Exec runs a script as the administrator, up to its first error.
	Exec(script string) error
	// Query returns rows as text, with PostgresNull for null.
	Query(statement string) ([]map[string]string, error)
	// Stop ends the server and removes its data.
	Stop() error
	debezium(parent string, kafka *Kafka, connectors ...Connector) (*Process, error)
}

// Database is a server with one database, for batch jobs to read.
type Database struct {
	server
	// Kind is the type of its datasources and steps.
	Kind, Name string
	Port       int
	// Files is a folder in which the server may read and write.
	Files string

	process *Process
}

// StartDatabase starts a new server that logs to dir. With a certificate and its key in one PEM, it offers TLS.
// An authority's certificate after them is trusted for those of clients.
func StartDatabase(product, dir, name string, keyPair []byte) (*Database, error) {
	if product != PostgreSQL {
		return startMySQL(product, dir, name, keyPair)
	}
	p, err := StartPostgres(dir, name)
	if err != nil {
		return nil, err
	}
	const access = "host all " + postgresUser + " 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
	script := fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s' IN ROLE pg_read_all_data;",
		DatabaseUser, DatabasePassword)
	err = os.WriteFile(filepath.Join(p.home, "data", "pg_hba.conf"), []byte(access), 0o600)
	path := filepath.Join(p.home, "server.pem")
	if keyPair != nil {
		script += fmt.Sprintf("ALTER SYSTEM SET ssl = on; ALTER SYSTEM SET ssl_cert_file = '%[1]s'; "+
			"ALTER SYSTEM SET ssl_key_file = '%[1]s';", path)
		script += fmt.Sprintf("ALTER SYSTEM SET ssl_ca_file = '%s';", path)
		err = errors.Join(err, os.WriteFile(path, keyPair, 0o600))
		if p.account != nil {
			err = errors.Join(err, os.Chown(path, int(p.account.Uid), int(p.account.Gid)))
		}
	}
	// The server handles the reload before it takes another connection.
	if err = errors.Join(err, p.Exec(script+"SELECT pg_reload_conf()")); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return &Database{server: p, Kind: PostgreSQL, Name: name, Port: p.port, Files: p.home, process: p.process}, nil
}

// Datasource returns the database as an entry of datasources, with any further keys.
func (d *Database) Datasource(password string, more ...string) string {
	keys := fmt.Sprintf("type: %s, host: 127.0.0.1, port: %d, database: %s, username: %s, password: %q",
		d.Kind, d.Port, d.Name, DatabaseUser, password)
	return "{" + strings.Join(append([]string{keys}, more...), ", ") + "}"
}

// Quote makes a name an identifier.
func (d *Database) Quote(name string) string {
	quote := `"`
	if d.Kind == MySQL {
		quote = "`"
	}
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}

// Capture starts Debezium without a snapshot of the rows, and waits until it follows the log.
// Its topics start with the database's name and a dot.
func (d *Database) Capture(dir string, kafka *Kafka) (*Process, error) {
	return d.debezium(dir, kafka, Connector{Name: d.Name, Settings: []string{"snapshot.mode=no_data"}})
}

// CPU is the time that the server has used, with that of its children that have ended.
func (d *Database) CPU() (total time.Duration, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", d.process.command.Process.Pid))
	if err != nil {
		return 0, err
	}
	// These are the fields utime to cstime of proc(5), in hundredths of a second.
	for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:15] {
		used, err := time.ParseDuration(field + "0ms")
		if err != nil {
			return 0, err
		}
		total += used
	}
	return total, nil
}
