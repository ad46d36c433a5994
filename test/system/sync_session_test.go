//go:build realsystem && linux

package system

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"lakefeed/test/rig"
)

// declare adds a datasource to the configuration of the test's jobs.
func (d *databaseJobs) declare(name, datasource string) {
	d.t.Helper()
	config, err := os.ReadFile(filepath.Join(d.dir, "config.yaml"))
	check(d.t, err)
	d.put("config.yaml", fmt.Sprintf("%s  %s: %s\n", config, name, datasource))
}

func (d *databaseJobs) testClientCertificate() {
	if d.Kind == rig.MySQL {
		d.exec("ALTER USER reader@'127.0.0.1' REQUIRE X509")
		defer d.exec("ALTER USER reader@'127.0.0.1' REQUIRE NONE")
	} else {
		path := filepath.Join(d.Files, "data", "pg_hba.conf")
		usual, err := os.ReadFile(path)
		check(d.t, err)
		allow := func(rules string) {
			check(d.t, os.WriteFile(path, []byte(rules), 0o600))
			d.exec("SELECT pg_reload_conf()")
		}
		allow("hostssl all reader 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n" + string(usual))
		defer allow(string(usual))
	}
	files := fmt.Sprintf("tls: {caFile: %[1]s/ca.pem, certFile: %[1]s/client.pem, keyFile: %[1]s/client.key}", d.dir)
	d.declare("certified", d.Datasource(rig.DatabasePassword, files))
	reader := func(datasource string) string {
		return step(d.Kind, fmt.Sprintf(`"datasource": %q, "querySql": "SELECT 1 AS one"`, datasource))
	}
	d.expectLines(reader("certified"), strict, "one", "1")
	d.finish(d.start(reader("verified"), step("stream", ""), strict), 1, "connecting to")
}

func (d *databaseJobs) testSharedSession() {
	spread := func(row int) int64 { return int64(row) * 1000 }
	d.create(syncTable{name: "pooled", rows: 30, id: spread})
	if d.Kind == rig.MySQL {
		d.testReusedSession()
	} else {
		d.testPgBouncer()
	}
}

func (d *databaseJobs) throughPgBouncer(name string, sessions int) *rig.Database {
	pooler, err := d.StartPgBouncer(d.dir, sessions)
	check(d.t, err)
	d.t.Cleanup(func() { check(d.t, pooler.Stop()) })
	d.declare(name, pooler.Datasource(""))
	return pooler
}

func (d *databaseJobs) testPgBouncer() {
	// With one session, the application gets the very one that the job had.
	application := d.throughPgBouncer("narrow", 1)
	state := func() []textRow {
		rows, err := application.Query(`SELECT name, setting FROM pg_settings
			UNION ALL SELECT 'process', pg_backend_pid()::text
			UNION ALL SELECT 'prepared', count(*)::text FROM pg_prepared_statements ORDER BY 1`)
		check(d.t, err)
		return rows
	}
	before := state()
	for parameters, status := range map[string]int{
		`"table": "pooled"`:  0,
		`"table": "missing"`: 1,
		`"querySql": "SELECT set_config('work_mem', '77MB', false)"`: 0,
		`"querySql": "SELECT no_such_column FROM pooled"`:            1,
	} {
		reader := step(d.Kind, `"datasource": "narrow", `+parameters)
		d.finish(d.start(reader, step("stream", ""), strict, "--timezone", "Asia/Kathmandu"), status)
		check(d.t, application.Exec("UPDATE pooled SET note = 'written'"))
		for i, row := range state() {
			if !reflect.DeepEqual(row, before[i]) {
				d.t.Errorf("after %s the session has %v, and had %v", parameters, row, before[i])
			}
		}
	}

	slow := d.start(step(d.Kind, `"datasource": "narrow", "table": "pooled"`), step("stream", ""),
		`"speed": {"record": 1}`)
	check(d.t, rig.Eventually(waitLimit, func() error {
		locks, err := d.Query("SELECT pid FROM pg_locks WHERE relation = 'pooled'::regclass")
		if err == nil && len(locks) == 0 {
			return fmt.Errorf("the job has not begun")
		}
		return err
	}, slow))
	killRunning(d.t, slow)
	check(d.t, application.Exec("UPDATE pooled SET note = 'after a kill'"))

	d.throughPgBouncer("wide", 3)
	ids := []string{"id"}
	for row := range 30 {
		ids = append(ids, fmt.Sprint(row*1000))
	}
	d.expectLines(step(d.Kind, `"datasource": "wide", "table": "pooled", "column": ["id"], "splitPk": "id"`),
		parallel, ids...)
}

// testReusedSession stands in for a MySQL pooler that resets nothing, since none is packaged.
func (d *databaseJobs) testReusedSession() {
	const changed = `CONCAT_WS(',', @@time_zone = @@global.time_zone, @@sql_select_limit = @@global.sql_select_limit,
		@@wait_timeout = @@global.wait_timeout, @@net_write_timeout = @@global.net_write_timeout,
		@@lock_wait_timeout = @@global.lock_wait_timeout, @@autocommit = 1)`
	d.exec("CREATE TABLE handed_on (same text); GRANT INSERT ON shop.handed_on TO reader@'127.0.0.1'")
	listener, err := net.Listen("tcp", rig.Loopback(0))
	check(d.t, err)
	defer listener.Close()
	front := *d.Database
	front.Port = listener.Addr().(*net.TCPAddr).Port
	d.declare("front", front.Datasource(rig.DatabasePassword, "tls: false"))

	const sessions = 4 // three read, and one locks
	kept := make(chan net.Conn, sessions)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { kept <- keepMySQLSession(client, rig.Loopback(d.Port)) }()
		}
	}()
	reader := step(d.Kind, `"datasource": "front", "table": "pooled", "splitPk": "id"`)
	d.finish(d.start(reader, step("stream", ""), parallel, "--timezone", "Asia/Kathmandu"), 0)
	for range sessions {
		select {
		case session := <-kept:
			askMySQL(d.t, session, "INSERT INTO handed_on SELECT "+changed)
			check(d.t, session.Close())
		case <-time.After(waitLimit):
			d.t.Fatalf("the job used fewer than %d sessions", sessions)
		}
	}
	// An insert into an open transaction is not seen here.
	got, err := d.Query("SELECT same, count(*) AS n FROM handed_on GROUP BY same")
	if want := []textRow{{"same": "1,1,1,1,1,1", "n": "4"}}; err != nil || !reflect.DeepEqual(got, want) {
		d.t.Errorf("the next clients wrote %v, want %v (%v)", got, want, err)
	}
}

func readMySQLPacket(from io.Reader) ([]byte, error) {
	packet := make([]byte, 4)
	if _, err := io.ReadFull(from, packet); err != nil {
		return nil, err
	}
	packet = append(packet, make([]byte, binary.LittleEndian.Uint32(packet)&0xffffff)...)
	_, err := io.ReadFull(from, packet[4:])
	return packet, err
}

// keepMySQLSession relays all but the client's goodbye, and returns the server's side still logged in.
func keepMySQLSession(client net.Conn, address string) net.Conn {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return client // closed, so that the test fails at its first use
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		_, _ = io.Copy(client, server) // ended by the deadline below
	}()
	quit := []byte{1, 0, 0, 0, 1}
	for {
		packet, err := readMySQLPacket(client)
		if err != nil || bytes.Equal(packet, quit) {
			break
		}
		_, _ = server.Write(packet) // the client notices a failure
	}
	_ = server.SetReadDeadline(time.Now())
	<-answered
	return server
}

func askMySQL(t *testing.T, session net.Conn, statement string) {
	t.Helper()
	const query, ok = "\x03", 0
	check(t, session.SetDeadline(time.Now().Add(waitLimit)))
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(query+statement)))
	_, err := session.Write(append(header, query+statement...))
	check(t, err)
	if reply, err := readMySQLPacket(session); err != nil || reply[4] != ok {
		t.Errorf("the next client's write gets %q (%v)", reply, err)
	}
}
