//go:build linux

package rig

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
)

const mysqlLogins = `CREATE DATABASE %[1]s CHARACTER SET utf8mb4;
CREATE USER admin@'127.0.0.1';
GRANT ALL ON *.* TO admin@'127.0.0.1' WITH GRANT OPTION;
CREATE USER %[2]s@'127.0.0.1' IDENTIFIED BY '%[3]s';
GRANT SELECT, LOCK TABLES ON %[1]s.* TO %[2]s@'127.0.0.1';
`

const mysqlConnector = `name=%[4]s
connector.class=io.debezium.connector.mysql.MySqlConnector
database.hostname=127.0.0.1
database.port=%[2]d
database.user=admin
database.password=
database.server.id=%[5]d
database.include.list=%[1]s
include.schema.changes=false
schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory
schema.history.internal.file.filename=%[3]s/%[4]s.history
bigint.unsigned.handling.mode=precise
enable.time.adjuster=false
topic.prefix=%[4]s
topic.creation.default.partitions=1
topic.creation.default.replication.factor=1
`

// mysqlServer is MySQL or MariaDB.
type mysqlServer struct {
	name, home string
	port       int
	process    *Process
	admin      *sql.DB
}

func startMySQL(product, dir, name string, keyPair []byte) (_ *Database, err error) {
	m := &mysqlServer{name: name, port: FreePort()}
	m.home, err = os.MkdirTemp("", "lakefeed-"+product+"-")
	if err != nil {
		return nil, err
	}
	config := mysqldriver.NewConfig()
	config.Net = "tcp"
	config.Addr = Loopback(m.port)
	config.User = "admin"
	config.DBName = name
	config.MultiStatements = true
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	config.Logger = &mysqldriver.NopLogger{}
	connector, err := mysqldriver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	m.admin = sql.OpenDB(connector)
	// No script's settings reach the next one.
	m.admin.SetMaxIdleConns(0)
	if err := m.start(product, dir, keyPair); err != nil {
		return nil, errors.Join(err, m.Stop())
	}
	return &Database{server: m, Kind: MySQL, Name: name, Port: m.port, Files: m.home, process: m.process}, nil
}

func (m *mysqlServer) start(product, dir string, keyPair []byte) error {
	tool, err := Tool(product)
	if err != nil {
		return err
	}
	account, err := user.Current()
	if err != nil {
		return err
	}
	program := filepath.Join(tool, "bin", "mysqld")
	messages := filepath.Join(tool, "usr", "share", "mysql")
	common := []string{
		"--no-defaults", "--user=" + account.Username, "--datadir=" + m.home + "/data", "--tmpdir=" + m.home,
		"--innodb-flush-log-at-trx-commit=0",
	}
	if product == MariaDB {
		program = filepath.Join(tool, "usr", "sbin", "mariadbd")
		common = append(common, "--lc-messages-dir="+messages)
	}
	libraries, _ := filepath.Glob(filepath.Join(tool, "usr", "lib", "*-linux-gnu"))
	command := func(args ...string) *exec.Cmd {
		c := exec.Command(program, append(common[:len(common):len(common)], args...)...)
		c.Dir = m.home
		c.Env = []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}
		return c
	}

	initialise := command("--initialize-insecure")
	if product == MariaDB {
		tables, err := os.ReadFile(filepath.Join(messages, "mysql_system_tables.sql"))
		if err != nil {
			return err
		}
		initialise = command("--bootstrap")
		initialise.Stdin = strings.NewReader("CREATE DATABASE mysql;\nUSE mysql;\n" + string(tables))
	}
	if err := errors.Join(
		os.Mkdir(m.home+"/data", 0o700), os.WriteFile(m.home+"/server.pem", keyPair, 0o600),
		os.WriteFile(m.home+"/logins.sql",
			fmt.Appendf(nil, mysqlLogins, m.name, DatabaseUser, DatabasePassword), 0o600),
	); err != nil {
		return err
	}
	first, err := Start(dir, product+"-initialise", initialise)
	if err != nil {
		return err
	}
	if status, err := first.Wait(5 * time.Minute); err != nil || status != 0 {
		return fmt.Errorf("create the server's storage: %s", first)
	}

	serve := command(fmt.Sprint("--port=", m.port), "--bind-address=127.0.0.1", "--skip-name-resolve",
		"--socket="+m.home+"/socket",
		"--loose-mysqlx=OFF", "--secure-file-priv="+m.home, "--init-file="+m.home+"/logins.sql",
		"--default-time-zone=-03:00")
	if keyPair != nil {
		path := m.home + "/server.pem"
		serve.Args = append(serve.Args, "--ssl-cert="+path, "--ssl-key="+path, "--ssl-ca="+path)
	}
	m.process, err = Start(dir, product, serve)
	if err != nil {
		return err
	}
	return Eventually(2*time.Minute, m.admin.Ping, m.process)
}

func (m *mysqlServer) Stop() error {
	if m.process != nil {
		m.process.Kill()
	}
	return errors.Join(m.admin.Close(), os.RemoveAll(m.home))
}

func (m *mysqlServer) Exec(script string) error {
	_, err := m.admin.Exec(script)
	return err
}

func (m *mysqlServer) Query(statement string) (all []map[string]string, err error) {
	result, err := m.admin.Query(statement)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, result.Err(), result.Close()) }()
	names, err := result.Columns()
	values := make([]any, len(names))
	for i := range values {
		values[i] = new(sql.NullString)
	}
	for err == nil && result.Next() {
		err = result.Scan(values...)
		row := map[string]string{}
		for i, name := range names {
			row[name] = PostgresNull
			if value := values[i].(*sql.NullString); value.Valid {
				row[name] = value.String
			}
		}
		all = append(all, row)
	}
	return all, err
}

func (m *mysqlServer) debezium(parent string, kafka *Kafka, connectors ...Connector) (*Process, error) {
	var settings []string
	for i, c := range connectors {
		usual := fmt.Sprintf(mysqlConnector, m.name, m.port, m.home, c.Name, 2+i)
		settings = append(settings, usual+strings.Join(c.Settings, "\n"))
	}
	const following = "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"
	return startWorker(parent, kafka, "debezium-mysql", settings, m, following)
}
