package iceberg_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

var briefly = lake.Policy{Retention: time.Nanosecond, KeepSnapshots: 2}

func maintain(t *testing.T, s store.Store, policy lake.Policy) (lake.MaintenanceReport, error) {
	return format(lake.Layout{}).Open(s).Table(laketest.Name).Maintain(t.Context(), policy)
}

func mustMaintain(t *testing.T, s store.Store, policy lake.Policy) lake.MaintenanceReport {
	t.Helper()
	done, err := maintain(t, s, policy)
	must(t, err)
	return done
}

func objects(t *testing.T, s store.Store, suffix string) (keys []string) {
	for object, err := range s.List(t.Context(), "") {
		must(t, err)
		if strings.HasSuffix(object.Key, suffix) {
			keys = append(keys, object.Key)
		}
	}
	return keys
}

func order(id int, note any) string { return laketest.Order(id, "east", fmt.Sprint(note)) }

func TestOneRowCommitsStayBounded(t *testing.T) {
	t.Parallel()
	f, s := format(lake.Layout{}), storetest.NewMemory()
	p, want := f.Start(t, s, 0), make([]string, 300)
	for i := range 1000 {
		want[i%300] = order(i%300, i)
		p.Put(want[i%300]).CommitAt(int64(i + 1))
		if i%16 == 15 {
			mustMaintain(t, s, briefly)
		}
	}
	f.Expect(t, s, []int64{1000}, want...)
	_, metadata := hinted(t, s)
	data := len(objects(t, s, ".parquet"))
	manifests := len(objects(t, s, ".avro"))
	snapshots := len(metadata.Snapshots())
	if data > 80 || manifests > 80 || snapshots > 10 {
		t.Errorf("%d Parquet files, %d manifests and lists, %d snapshots", data, manifests, snapshots)
	}
}

func TestUpsertsDuringASlowCompaction(t *testing.T) {
	for _, deletes := range []lake.DeleteMode{lake.DeletePositions, lake.DeleteVectors} {
		f, s := format(lake.Layout{Deletes: deletes}), laketest.NewStore(t)
		p, want, offset := f.Start(t, s, 0), map[int]string{}, int64(0)
		change := func(objects ...string) { offset++; p.Put(objects...).CommitAt(offset) }
		for i := range 10 {
			want[i], want[100+i] = order(i, "first"), order(100+i, "first")
			change(want[i], want[100+i], `-{"id":100}`)
		}
		delete(want, 100)
		// Each time that the compaction is about to finish a file or commit, a row has changed again.
		turns := 0
		done := mustMaintain(t, storetest.Intercept(s, func(op, _ string, call func() error) error {
			if (op == "Commit" || op == "PutIfAbsent") && turns < 4 {
				turns++
				want[1] = order(1, turns)
				delete(want, 100+turns)
				change(want[1], fmt.Sprintf(`-{"id":%d}`, 100+turns))
			}
			return call()
		}), lake.Policy{Retention: time.Hour})
		want[2] = order(2, "after")
		change(want[2])
		f.Expect(t, s, []int64{offset}, slices.Collect(maps.Values(want))...)
		if outside := scanOutside(t, s, iceberg.AlwaysTrue{}); done.FilesCompacted < 10 || outside != int64(len(want)) {
			t.Errorf("%s: %+v, and an outside reader finds %d rows of %d", deletes, done, outside, len(want))
		}
	}
}

func TestExpiryKeepsWhatATagNeeds(t *testing.T) {
	f, s := format(lake.Layout{}), laketest.NewStore(t)
	p := f.Start(t, s, 0)
	var tagged int64
	for i := range 12 {
		p.Put(order(1, i)).CommitAt(int64(i + 1))
		if i == 3 {
			alter(t, s, func(m table.Metadata, b *table.MetadataBuilder) error {
				tagged = m.CurrentSnapshot().SnapshotID
				return b.SetSnapshotRef("audit", tagged, table.TagRef)
			})
		}
	}
	before := objects(t, s, "")
	dry := briefly
	dry.DryRun = true
	done := mustMaintain(t, s, dry)
	if done.FilesCompacted == 0 || done.SnapshotsExpired == 0 || !slices.Equal(objects(t, s, ""), before) {
		t.Fatalf("a dry run gave %+v, or changed the table", done)
	}
	mustMaintain(t, s, briefly)
	time.Sleep(2 * time.Millisecond)
	if done := mustMaintain(t, s, lake.Policy{Retention: time.Nanosecond}); done.FilesDeleted < 10 {
		t.Errorf("got %+v", done)
	}
	f.Expect(t, s, []int64{12}, order(1, 11))
	alter(t, s, func(_ table.Metadata, b *table.MetadataBuilder) error {
		return b.SetSnapshotRef(table.MainBranch, tagged, table.BranchRef)
	})
	f.Expect(t, s, []int64{4}, order(1, 3))
}

func TestAnotherToolsTableIsLeftAlone(t *testing.T) {
	s := laketest.NewStore(t)
	format(lake.Layout{}).Start(t, s, 0).Put(order(1, "a")).CommitAt(1)
	alter(t, s, func(_ table.Metadata, b *table.MetadataBuilder) error {
		return b.RemoveProperties([]string{"lakefeed.created"})
	})
	if _, err := maintain(t, s, briefly); !errors.Is(err, lake.ErrForeign) {
		t.Fatalf("got %v", err)
	}
	mustMaintain(t, s, lake.Policy{Adopt: true})
}
