//go:build realsystem && linux

package system

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"lakefeed/test/rig"
)

// catalogUnderTest is a running catalog.
type catalogUnderTest struct {
	*rig.Catalog
	warehouse *rig.Warehouse
	// commitMark is text that identifies the request that commits to an existing table.
	commitMark string
	// whileFrozen is what happens to a catalog when a writer stops in the middle of a commit.
	whileFrozen rig.Request
}

func startCatalog(t *testing.T, start func(dir string) (*rig.Catalog, error)) *rig.Catalog {
	t.Helper()
	dir, err := os.MkdirTemp(env.Dir, "catalog-")
	check(t, err)
	catalog, err := start(dir)
	check(t, err)
	t.Cleanup(func() { check(t, catalog.Stop()) })
	return catalog
}

func TestRESTCatalog(t *testing.T) {
	t.Parallel()
	// The server's tables are outside the pipelines' warehouse.
	catalog := startCatalog(t, func(dir string) (*rig.Catalog, error) { return env.StartRESTCatalog(dir, "served") })
	c := catalogUnderTest{Catalog: catalog, warehouse: env.OnS3, commitMark: `"assert-ref-snapshot-id"`}
	c.run(t)
	t.Run("login and vended credentials", c.vendedCredentials)
	t.Run("a server that does not stage", c.withoutStaging)
}

func TestSQLCatalog(t *testing.T) {
	onlyInFullRun(t)
	t.Parallel()
	c := catalogUnderTest{
		Catalog: startCatalog(t, env.StartSQLCatalog), warehouse: env.OnS3, commitMark: "UPDATE iceberg_tables",
	}
	c.run(t)
	t.Run("registered table", c.registeredTable)
}

func TestGlueCatalog(t *testing.T) {
	onlyInFullRun(t)
	t.Parallel()
	catalogUnderTest{Catalog: startCatalog(t, env.StartGlue), warehouse: env.OnS3, commitMark: `"SkipArchive"`}.run(t)
}

func TestHiveCatalog(t *testing.T) {
	onlyInFullRun(t)
	t.Parallel()
	catalog := startCatalog(t, func(dir string) (*rig.Catalog, error) { return env.StartHiveMetastore(dir, true) })
	catalogUnderTest{catalog, env.OnDisk, "expected_parameter_value", rig.Request{"action": "expireLocks"}}.run(t)
}

func TestOldHiveCatalogNeedsLockOnly(t *testing.T) {
	onlyInFullRun(t)
	t.Parallel()
	catalog := startCatalog(t, func(dir string) (*rig.Catalog, error) { return env.StartHiveMetastore(dir, false) })
	m := catalogUnderTest{Catalog: catalog, warehouse: env.OnDisk}.mirror(t, setup{})
	m.sendIDs(1)
	m.catchUp()
	m.sendIDs(2)
	m.expectFailure(m.launch(nil, "stream", "--until-caught-up"), "ignores the condition", "lockOnly")
	m.Lake["catalog"].(rig.Section)["lockOnly"] = true
	m.catchUp()
	m.expectIDs(catalog, "", []int64{1, 2})
}

func (c catalogUnderTest) run(t *testing.T) {
	t.Run("stale writer", c.staleWriter)
	t.Run("lost reply", c.lostReply)
	t.Run("commands", c.commands)
	t.Run("new columns", c.newColumns)
	t.Run("another engine's table", c.foreignTable)
	t.Run("dropped table", c.droppedTable)
}

func (c catalogUnderTest) mirror(t *testing.T, s setup) *mirror {
	s.warehouse = c.warehouse
	m := newMirror(t, s)
	m.Lake["catalog"] = c.Config(c.Address)
	m.readers = []rig.Reader{c}
	return m
}

// relayed returns the mirror as it is through a relay.
func (c catalogUnderTest) relayed(m *mirror) (*mirror, *rig.Relay) {
	relay, err := rig.StartRelay(c.Address)
	check(m.t, err)
	m.t.Cleanup(func() { _ = relay.Close() })
	through := *m
	pipeline := *m.Pipeline
	pipeline.Lake = maps.Clone(m.Lake)
	pipeline.Kafka = maps.Clone(m.Kafka)
	pipeline.Lake["catalog"] = c.Config(relay.Addr().String())
	through.Pipeline = &pipeline
	return &through, relay
}

func (c catalogUnderTest) isCommit(request []byte) bool {
	return bytes.Contains(request, []byte(c.commitMark)) && !bytes.Contains(request, []byte("lakefeed-probe"))
}

func (m *mirror) snapshotIDs() (ids []string) {
	m.t.Helper()
	var shown struct{ Snapshots []struct{ ID string } }
	check(m.t, json.Unmarshal([]byte(m.run("table", "show", m.table.Name, "--json")), &shown))
	for _, snapshot := range shown.Snapshots {
		ids = append(ids, snapshot.ID)
	}
	return ids
}

// staleWriter delays a commit in the network, after the writer has last read the table.
// Only the server can then refuse it.
func (c catalogUnderTest) staleWriter(t *testing.T) {
	m := c.mirror(t, setup{})
	m.generate(100)
	m.catchUp()
	m.generate(100)
	stale, relay := c.relayed(m)
	stale.Kafka["group"] = m.Name + "-stale"
	thaw := make(chan struct{})
	relay.Trap(c.isCommit, func() bool {
		<-thaw
		return false
	})
	frozen := stale.launch(nil, "stream", "--until-caught-up")
	check(t, rig.Eventually(waitLimit, func() error {
		if !relay.Triggered() {
			return errors.New("no commit yet")
		}
		return nil
	}, frozen))
	if c.whileFrozen != nil {
		check(t, c.Do(c.whileFrozen))
	}
	m.generate(100)
	m.catchUp()
	want := m.snapshotIDs()
	close(thaw)
	m.expectExit(frozen, 0)
	got := m.snapshotIDs()
	if !slices.Equal(got, want) || !strings.Contains(frozen.Log(), "another writer has moved the offsets") {
		t.Errorf("want a refusal and the snapshots %v, got %v; %s", want, got, frozen)
	}
	m.expectModel(c)
}

// lostReply drops the reply to a commit. The table has no key, so a repeated commit would show as duplicate rows.
// A batch job must recognise its own commit without offsets.
func (c catalogUnderTest) lostReply(t *testing.T) {
	m, relay := c.relayed(c.mirror(t, setup{}))
	j := newJobs(t)
	j.run(j.orders(m.stream, 100), m.backfill("append"))
	for _, write := range []func(){
		func() {
			m.generate(100)
			m.catchUp()
		},
		func() { j.run(j.orders(m.stream, 100), m.backfill("append")) },
	} {
		relay.Trap(c.isCommit, func() bool { return true })
		write()
		if !relay.Triggered() {
			t.Fatal("no reply was lost")
		}
	}
	m.expectModel(c)
}

func (c catalogUnderTest) commands(t *testing.T) {
	onlyInFullRun(t)
	m := c.mirror(t, setup{format: "debezium", partitions: 2})
	m.Lake["key"] = []string{"id"}
	m.Lake["partitionBy"] = []string{"bucket(2, id)"}
	m.Lake["iceberg"] = rig.Section{"deletes": "vectors"}
	m.Commit["interval"] = "10ms"
	m.Maintenance = rig.Section{"enabled": false}
	expect := func(want string, args ...string) {
		t.Helper()
		if got := m.run(args...); !strings.Contains(got, want) {
			t.Errorf("%s gave no %q:\n%s", args, want, got)
		}
	}
	expect(" catalog ", "check")
	daemon := m.start()
	for range 12 {
		m.generate(50)
		m.awaitCommitted(daemon)
	}
	m.terminate(daemon)
	expect(m.table.Name, "table", "ls")
	expect(`"id":`, "table", "cat", m.table.Name, "--json", "-n", "1")
	expect("are no differences", "verify")

	var shown struct{ Location string }
	check(t, json.Unmarshal([]byte(m.run("table", "show", m.table.Name, "--json")), &shown))
	files := leaveOrphan(t, shown.Location)
	m.Maintenance = rig.Section{"retention": "1ms", "orphanAge": "1ms"}
	var passes []struct{ FilesCompacted, SnapshotsExpired, OrphansDeleted int }
	check(t, json.Unmarshal([]byte(m.run("maintain", "--json")), &passes))
	if len(passes) != 1 || passes[0].FilesCompacted == 0 || passes[0].SnapshotsExpired == 0 ||
		passes[0].OrphansDeleted == 0 ||
		slices.ContainsFunc(files(), func(file string) bool { return strings.Contains(file, orphanMark) }) {
		t.Errorf("maintenance did %+v, and left %v", passes, files())
	}
	if lag := m.tableLag(); lag != 0 {
		t.Errorf("the table's offsets lag by %d", lag)
	}
	m.Maintenance = nil
	m.generate(50)
	m.catchUp()
	m.expectModel(c)
}

const orphanMark = "-orphan"

// leaveOrphan adds a file whose name starts like one of the table's own, and returns a function that lists the table's
// files.
func leaveOrphan(t *testing.T, location string) (files func() []string) {
	folder, onDisk := strings.CutPrefix(location+"/metadata/", "file://")
	if !onDisk {
		folder = strings.TrimPrefix(folder, "s3://"+rig.S3Bucket+"/")
	}
	files = func() (names []string) {
		if !onDisk {
			sizes, err := env.S3.List(folder)
			check(t, err)
			return slices.Collect(maps.Keys(sizes))
		}
		entries, err := os.ReadDir(folder)
		check(t, err)
		for _, entry := range entries {
			names = append(names, folder+entry.Name())
		}
		return names
	}
	all := files()
	isManifest := func(file string) bool { return strings.HasSuffix(file, ".avro") }
	orphan := all[slices.IndexFunc(all, isManifest)] + orphanMark
	if onDisk {
		check(t, os.WriteFile(orphan, []byte("orphan"), 0o600))
	} else {
		check(t, env.S3.Put(orphan, "orphan"))
	}
	return files
}

func (c catalogUnderTest) newColumns(t *testing.T) {
	onlyInFullRun(t)
	m := c.mirror(t, setup{})
	m.Lake["key"] = []string{"id"}
	m.send(`{"id":1,"at":{"x":1},"n":1}`, `{"id":2,"at":{"x":2},"n":2}`)
	m.catchUp()
	m.send(`{"id":1,"at":{"x":3,"y z":"a"},"n":3,"北京":true}`)
	m.catchUp()
	m.expectRows(`{"id":1,"at":{"x":3,"y z":"a"},"n":3,"北京":true}`, `{"id":2,"at":{"x":2,"y z":null},"n":2,"北京":null}`)
}

func (c catalogUnderTest) foreignTable(t *testing.T) {
	onlyInFullRun(t)
	m := c.mirror(t, setup{})
	check(t, c.Do(rig.Request{
		"action": "create", "table": m.table.Name, "location": c.warehouse.URL + "-elsewhere/" + m.Name,
	}))
	for _, id := range []int64{1, 3} {
		m.sendIDs(id)
		m.catchUp()
		check(t, c.Do(rig.Request{"action": "append", "table": m.table.Name, "id": fmt.Sprint(id + 1)}))
	}
	m.catchUp()
	m.expectIDs(c, "", idRange(1, 5))
}

func (c catalogUnderTest) droppedTable(t *testing.T) {
	onlyInFullRun(t)
	m := c.mirror(t, setup{})
	m.sendIDs(1)
	m.catchUp()
	check(t, c.Do(rig.Request{"action": "drop", "table": m.table.Name}))
	m.sendIDs(2)
	m.catchUp()
	m.expectIDs(c, "", []int64{1, 2})
}

func (c catalogUnderTest) registeredTable(t *testing.T) {
	m := newMirror(t, setup{warehouse: c.warehouse})
	m.sendIDs(1)
	m.catchUp()
	m.sendIDs(2)
	m.Lake["catalog"] = c.Config(c.Address)
	m.expectFailure(m.launch(nil, "stream", "--until-caught-up"), `register \S+/v1.metadata.json`)
	check(t, c.Do(rig.Request{
		"action": "register", "table": m.table.Name, "file": m.table.Location() + "/metadata/v1.metadata.json",
	}))
	m.catchUp()
	m.expectIDs(c, "", []int64{1, 2})
}
