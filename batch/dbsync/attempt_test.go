package dbsync_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"lakefeed/batch/flow"
	. "lakefeed/batch/internal/batchtest"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

var tableFormats = []string{"iceberg", "paimon", "hudi"}

func appending(format, more string) string {
	return Step(format, `"datasource": "files", "writeMode": "append", `+more)
}

// appendTwoRows is another job, which adds as many rows to shop.orders as syncOrders does. It returns its snapshot.
func appendTwoRows(s *Site, format string) string {
	s.Helper()
	return s.Run(Job(Step("stream", TwoRows), appending(format, `"table": "shop.orders"`))).Snapshot
}

// syncUntilKilled leaves the record of an attempt, as a process does that dies just before or just after its commit.
func syncUntilKilled(s *Site, writer string, afterCommit bool) {
	s.Helper()
	errKilled := errors.New("killed")
	hasAttempt := false
	s.Hook = func(op, key string, call func() error) error {
		if op != "Put" || !strings.Contains(key, flow.SyncFolder) {
			return call()
		}
		if hasAttempt {
			return errKilled
		}
		hasAttempt = true
		if err := call(); err != nil || afterCommit {
			return err
		}
		return errKilled
	}
	if err := syncOrders(s, writer); !errors.Is(err, errKilled) {
		s.Fatalf("got %v", err)
	}
	s.Hook = nil
}

func TestAnotherJobsCommitIsNotTakenForTheAttempt(t *testing.T) {
	for _, format := range tableFormats {
		for _, afterCommit := range []bool{false, true} {
			s := newDatabaseSite(t)
			appendTwoRows(s, format)
			syncUntilKilled(s, appending(format, ""), afterCommit)
			appendTwoRows(s, format)
			s.Must(syncOrders(s, appending(format, "")))
			s.Equal([]any{format, afterCommit, countRows(s, format)}, []any{format, afterCommit, 6})
		}
	}
}

func TestAnAttemptIsLookedForInTheJobsCatalog(t *testing.T) {
	s := newDatabaseSite(t)
	// As with a real catalog, its tables cannot be found from the warehouse's folder.
	cataloged, err := local.Open(t.TempDir())
	s.Must(err)
	s.Options.OpenWarehouse["iceberg"] = func(home store.Store, config configs.Lake) lake.Warehouse {
		if config.Catalog != nil {
			return iceberg.NewWarehouse(cataloged)
		}
		return iceberg.NewWarehouse(home)
	}
	writer := appending("iceberg", `"catalog": {"type": "rest", "uri": "http://127.0.0.1:1"}`)
	syncUntilKilled(s, writer, true)
	s.Must(syncOrders(s, writer))
	s.Equal(countRowsOf(s, openOrders(s, "iceberg", configs.Lake{Catalog: &configs.Catalog{}})), 2)
}

// expiredWarehouse has tables that show only their newest snapshot.
type expiredWarehouse struct{ lake.Warehouse }

type expiredTable struct{ lake.Table }

func (w expiredWarehouse) Table(name lake.Name) lake.Table {
	return expiredTable{w.Warehouse.Table(name)}
}

func (t expiredTable) Describe() lake.Description {
	description := t.Table.Describe()
	description.Snapshots = description.Snapshots[max(0, len(description.Snapshots)-1):]
	return description
}

func TestAnAttemptThatMayHaveExpiredIsNotRepeated(t *testing.T) {
	for _, isNewTable := range []bool{false, true} {
		s := newDatabaseSite(t)
		if !isNewTable {
			appendTwoRows(s, "iceberg")
		}
		syncUntilKilled(s, appending("iceberg", ""), true)
		threeRows := Step("stream", strings.Replace(TwoRows, "2", "3", 1))
		s.Run(Job(threeRows, appending("iceberg", `"table": "shop.orders"`)))
		before := countRows(s, "iceberg")
		s.Options.OpenWarehouse["iceberg"] = func(home store.Store, _ configs.Lake) lake.Warehouse {
			return expiredWarehouse{iceberg.NewWarehouse(home)}
		}
		if err := syncOrders(s, appending("iceberg", "")); err == nil || !strings.Contains(err.Error(), "exclude") {
			t.Errorf("got %v", err)
		}
		s.Equal(countRows(s, "iceberg"), before)
	}
}

func TestACommitThatWasRefusedLeavesNoAttempt(t *testing.T) {
	s := newDatabaseSite(t)
	// Another job creates the table, with other columns, between each attempt's record and its commit.
	attempts := 0
	s.Hook = func(op, key string, call func() error) error {
		err := call()
		if op == "Put" && strings.Contains(key, flow.SyncFolder) && strings.Contains(s.Get(key), `"attempt"`) {
			attempts++
			columns := fmt.Sprintf(`"column": [{"type": "long", "value": 1}, {"name": "new%d", "value": ""}]`, attempts)
			s.Run(Job(Step("stream", `"sliceRecordCount": 1, `+columns),
				appending("iceberg", `"table": "shop.orders"`)))
		}
		return err
	}
	if err := syncOrders(s, appending("iceberg", "")); !errors.Is(err, flow.ErrTableChanged) {
		t.Fatalf("got %v", err)
	}
	s.Hook = nil
	if record := s.Only(strings.TrimSuffix(flow.SyncFolder, "/")); strings.Contains(record, `"attempt"`) {
		t.Errorf("the record is %s", record)
	}
	s.Must(syncOrders(s, appending("iceberg", "")))
	s.Equal(countRows(s, "iceberg"), attempts+2)
}

// The name and the content are those that a release without commit IDs stored.
func TestAnAttemptWithoutACommitIDResumes(t *testing.T) {
	const record = `{"version":1,"started":"2025-03-01T02:00:00Z","scheduled":"2025-03-01T02:00:00Z","tables":{
		"shop.orders":{"source":"orders","finished":false,
		"attempt":{"rows":%d,"at":"2025-03-01T02:00:01Z","after":%q}}}}`
	// Two rows were committed after the attempt began. An attempt of three has not landed.
	for attemptRows, want := range map[int]int{2: 4, 3: 6} {
		s := newDatabaseSite(t)
		after := appendTwoRows(s, "iceberg")
		appendTwoRows(s, "iceberg")
		s.Put(flow.SyncFolder+"9c50973213c2186f.json", fmt.Sprintf(record, attemptRows, after))
		s.Must(syncOrders(s, appending("iceberg", "")))
		s.Equal(countRows(s, "iceberg"), want)
	}
}
