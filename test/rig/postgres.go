//go:build linux

package rig

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	postgresUser = "postgres"
	// PostgresNull is how Query spells a null.
	PostgresNull = "<null>"
)

// Postgres is a PostgreSQL server with logical replication and one database.
type Postgres struct {
	Database string

	port int
	// home holds the data. It is outside the rig's folder, which the server's account may not be able to enter.
	home, programs string
	account        *syscall.Credential
	process        *Process
}

// StartPostgres starts a new server that logs to dir, and creates the database.
func StartPostgres(dir, database string) (*Postgres, error) {
	programs, err := Tool("postgresql")
	if err != nil {
		return nil, err
	}
	// For root this is a link, from a folder that the server's account cannot enter.
	programs, err = filepath.EvalSymlinks(programs)
	if err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp("", "lakefeed-postgres-")
	if err != nil {
		return nil, err
	}
	p := &Postgres{Database: "postgres", port: FreePort(), home: home, programs: programs}
	if err := p.start(dir); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	if err := p.Exec("CREATE DATABASE " + database); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	p.Database = database
	return p, nil
}

func (p *Postgres) start(dir string) error {
	if os.Geteuid() == 0 { // PostgreSQL does not run as root
		const nobody = 65534
		p.account = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(p.home, nobody, nobody); err != nil {
			return err
		}
	}
	initdb, err := p.launch(dir, "initdb", "--username", postgresUser, "--auth", "trust", "--encoding",
		"UTF8", "--no-locale", "--no-sync")
	if err != nil {
		return err
	}
	if status, err := initdb.Wait(2 * time.Minute); err != nil || status != 0 {
		return fmt.Errorf("create PostgreSQL's storage: %s", initdb)
	}
	p.process, err = p.launch(dir, "postgres", "--port="+strconv.Itoa(p.port), "--listen_addresses=127.0.0.1",
		"--unix_socket_directories=", "--wal_level=logical", "--fsync=off", "--timezone=GMT")
	if err != nil {
		return err
	}
	return Eventually(time.Minute, func() error { return p.Exec("SELECT") }, p.process)
}

func (p *Postgres) launch(dir, program string, args ...string) (*Process, error) {
	command := exec.Command(filepath.Join(p.programs, "bin", program),
		append([]string{"-D", filepath.Join(p.home, "data")}, args...)...)
	command.Dir = p.home
	command.SysProcAttr = &syscall.SysProcAttr{Credential: p.account}
	return Start(dir, program, command)
}

// Stop ends the server and removes its data.
func (p *Postgres) Stop() error {
	var err error
	if p.process != nil && p.process.Running() {
		// Unlike a kill, this ends the backends, which have their own process groups, and frees the shared memory.
		err = p.process.Signal(syscall.SIGQUIT)
		_, waitErr := p.process.Wait(time.Minute)
		err = errors.Join(err, waitErr)
	}
	return errors.Join(err, os.RemoveAll(p.home))
}

// Exec runs a script, up to its first error.
func (p *Postgres) Exec(script string) error {
	_, err := p.psql(script)
	return err
}

// Query returns the rows of a statement, with each value in PostgreSQL's text form.
func (p *Postgres) Query(statement string) ([]map[string]string, error) {
	output, err := p.psql(statement)
	if err != nil {
		return nil, err
	}
	lines, err := csv.NewReader(bytes.NewReader(output)).ReadAll()
	if err != nil || len(lines) == 0 {
		return nil, err
	}
	var rows []map[string]string
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (p *Postgres) psql(script string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, filepath.Join(p.programs, "bin", "psql"),
		"--no-psqlrc", "--quiet", "--csv", "--pset", "null="+PostgresNull, "--set", "ON_ERROR_STOP=1",
		fmt.Sprintf("postgresql://%s@%s/%s", postgresUser, Loopback(p.port), p.Database))
	command.Env = []string{"PGCLIENTENCODING=UTF8"} // and none of the developer's PG variables
	command.Stdin = strings.NewReader(script)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("psql: %w: %.2000s", err, stderr.String())
	}
	return output, nil
}
