//go:build realsystem && linux

package system

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

// sharedTable is one of many tables whose events share a topic.
type sharedTable struct {
	rig.Table
	stream *workload.Stream
	// source is how the table's events name it.
	source []byte
}

func (m *mirror) sharedTables(prefix string, count int, firstSeed uint64) (tables []sharedTable) {
	for i := range count {
		name := fmt.Sprintf("%s_%03d", prefix, i)
		// Each table has the same ids with other values, so that a row in the wrong table shows.
		tables = append(tables, sharedTable{
			m.tableOf(name), workload.Upsert(firstSeed + uint64(i)), sourceFields(m.Name, name),
		})
	}
	return tables
}

func sourceFields(database, table string) []byte {
	return fmt.Appendf(nil, `"db":%q,"schema":"public","table":%q`, database, table)
}

// generateFor produces events for the tables in turn.
func (m *mirror) generateFor(tables []sharedTable, each int) {
	m.t.Helper()
	original := sourceFields("shop", "orders")
	sent := 0
	check(m.t, m.topic.Generate(each*len(tables), func() (key, value []byte) {
		table := tables[sent%len(tables)]
		sent++
		key, value = table.stream.Next()
		return key, bytes.Replace(value, original, table.source, 1)
	}))
}

func (m *mirror) expectModels(tables []sharedTable) {
	m.t.Helper()
	m.expectNoDeadLetters()
	for _, table := range tables {
		if err := table.stream.Compare(env.PyIceberg.Scan(table.Table, "")); err != nil {
			m.t.Errorf("%s: %v", table.Name, err)
		}
	}
}

func TestManyTablesStayWithinTheBudget(t *testing.T) {
	m := newDatabaseMirror(t, 4)
	m.Memory = "512MiB"
	m.Commit["interval"] = "10s" // the default, so that rows pile up as they would for a user
	tables := m.sharedTables("table", 200, *seed*1000)
	// The first run has a backlog larger than the budget. The second must index the keys of every table again.
	for _, each := range []int{5000, 10} {
		m.generateFor(tables, each)
		daemon := m.start()
		m.awaitBacklog(daemon)
		peak, err := daemon.PeakRSS()
		check(t, err)
		t.Logf("%d events: peak RSS %d MiB", each*len(tables), peak>>20)
		if peak > 512<<20 {
			t.Errorf("the daemon went over its budget of %s", m.Memory)
		}
		killRunning(t, daemon)
	}
	m.expectModels(tables)
}

// A new table is at risk when every table that exists has committed beyond its records, and it has no commit yet.
func TestTableFirstSeenBeforeAKillLosesNothing(t *testing.T) {
	m := newDatabaseMirror(t, 2)
	old := m.sharedTables("old", 1, *seed*1000)
	m.table = old[0].Table
	m.generateFor(old, 100)
	m.catchUp()

	fresh := m.sharedTables("unseen", 40, *seed*1000+1)
	m.generateFor(fresh, 10)
	m.generateFor(old, 100)
	before := m.snapshot()
	store := m.Lake["store"].(rig.Section)
	store["endpoint"] = holdCommits(t, "/unseen")
	daemon := m.start()
	m.awaitNewSnapshot(daemon, before)
	killRunning(t, daemon)
	store["endpoint"] = env.S3.Endpoint
	if !slices.ContainsFunc(fresh, func(table sharedTable) bool { return snapshotOf(table.Table) == 0 }) {
		t.Fatal("no kill landed between the commits of the old table and of a new one")
	}

	// The new tables get no more events: nothing but the records from before the kill can create them.
	m.generateFor(old, 100)
	m.catchUp()
	m.expectModels(append(old, fresh...))
}

// holdCommits returns the address of a proxy before the S3 server that never passes on some tables' commits.
func holdCommits(t *testing.T, pathPart string) string {
	server, err := url.Parse(env.S3.Endpoint)
	check(t, err)
	forward := httputil.NewSingleHostReverseProxy(server)
	forward.ErrorLog = log.New(io.Discard, "", 0) // the daemon is killed amid its requests
	proxy := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		isCommit := r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".metadata.json")
		if isCommit && strings.Contains(r.URL.Path, pathPart) {
			// The server notices that its client is gone only once the body is read.
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		}
		forward.ServeHTTP(reply, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// awaitBacklog is awaitCommitted for more work than a slow machine does within waitLimit, which it gives each commit.
func (m *mirror) awaitBacklog(daemon *rig.Process) {
	m.t.Helper()
	for last := int64(math.MaxInt64); last > 0; {
		check(m.t, rig.Eventually(waitLimit, func() error {
			lag, err := m.topic.Lag("lakefeed-" + m.Name)
			if err != nil || lag >= last {
				return errors.Join(err, fmt.Errorf("the group still lags by %d; see %s", last, daemon.LogPath))
			}
			last = lag
			return nil
		}, daemon))
	}
}
