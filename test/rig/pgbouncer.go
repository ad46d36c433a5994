//go:build linux

package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Every client becomes the administrator, so that a test's statements and a job's share one pool.
const pgBouncerSettings = `[databases]
%[1]s = host=127.0.0.1 port=%[2]d user=%[3]s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %[4]d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = %[5]d
`

// StartPgBouncer puts a pooler in transaction mode before a PostgreSQL database, and returns the database as its
// clients see it. They all share that many sessions of the administrator. Stop ends only the pooler.
func (d *Database) StartPgBouncer(dir string, sessions int) (*Database, error) {
	tool, err := Tool("pgbouncer")
	if err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp("", "lakefeed-pgbouncer-")
	if err != nil {
		return nil, err
	}
	behind := d.server.(*Postgres)
	p := &Postgres{Database: d.Name, port: FreePort(), home: home, programs: behind.programs, account: behind.account}
	settings := fmt.Sprintf(pgBouncerSettings, d.Name, d.Port, postgresUser, p.port, sessions)
	if err := p.startPgBouncer(tool, dir, settings); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return &Database{server: p, Kind: PostgreSQL, Name: d.Name, Port: p.port, process: p.process}, nil
}

func (p *Postgres) startPgBouncer(tool, dir, settings string) (err error) {
	// PgBouncer does not run as root either, and the other account may not be able to enter the tools' folder.
	if output, err := exec.Command("cp", "-R", filepath.Join(tool, "usr"), p.home).CombinedOutput(); err != nil {
		return fmt.Errorf("copy PgBouncer: %w: %s", err, output)
	}
	path := filepath.Join(p.home, "pgbouncer.ini")
	if err := errors.Join(os.WriteFile(path, []byte(settings), 0o644), os.Chmod(p.home, 0o755)); err != nil {
		return err
	}
	libraries, _ := filepath.Glob(filepath.Join(p.home, "usr", "lib", "*-linux-gnu"))
	command := exec.Command(filepath.Join(p.home, "usr", "sbin", "pgbouncer"), path)
	command.Dir = p.home
	command.Env = []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: p.account}
	p.process, err = Start(dir, "pgbouncer", command)
	if err != nil {
		return err
	}
	return Eventually(time.Minute, func() error { return p.Exec("SELECT") }, p.process)
}
