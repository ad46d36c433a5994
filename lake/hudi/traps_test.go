package hudi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

// These tests cover the ten ways in which a table that lakefeed reads well can mislead Hudi's own readers.

// frozenAt runs meanwhile before the first request that matches.
func frozenAt(s store.Store, op, suffix string, meanwhile func()) store.Store {
	var done atomic.Bool
	return storetest.Intercept(s, func(called, key string, call func() error) error {
		if called == op && strings.HasSuffix(key, suffix) && !done.Swap(true) {
			meanwhile()
		}
		return call()
	})
}

// storedRows reads columns of Orders, as JSON, from a base file or a log block's content.
func storedRows(t *testing.T, content []byte, ids ...int) (lines []string) {
	schema := newStoredSchema(laketest.Orders, &spec{}).file
	whole := block{span: span{Size: int64(len(content))}}
	from := blockReader{block: whole, content: bytes.NewReader(content), avro: schema.Fields}
	if !bytes.HasPrefix(content, []byte("PAR1")) {
		from.AvroFields = len(schema.Fields)
	}
	for batch, err := range from.read(schema.Project(ids)) {
		must(t, err)
		for row := range batch.Len {
			lines = append(lines, string(rows.AppendJSON(nil, &batch, row)))
		}
	}
	return lines
}

func TestTrapUncommittedFilesAreNeverAmongTheTables(t *testing.T) {
	for _, kind := range []Type{MergeOnRead, CopyOnWrite} {
		f := newFixture(t, kind, byRegion)
		f.commit(order(1, "east", "a"))
		// It wakes only when its instant would pass for an archived one.
		zombie := f.Start(t, frozenAt(f.store, "Put", "-0", func() {
			for range minInstants + 2 {
				f.commit(order(1, "east", "b"))
			}
		}), 0).Put(order(1, "east", "zombie"), order(2, "west", "zombie"))
		if err := zombie.TryCommit(99); !errors.Is(err, checkpoint.ErrFenced) {
			t.Fatalf("got %v, want to be fenced", err)
		}
		for _, name := range f.files("*_0-0-0*") {
			contents := [][]byte{f.get(name)}
			if strings.Contains(name, ".log.") {
				contents[0] = splitLog(t, contents[0])[0].content
			}
			if notes := storedRows(t, contents[0], 3); slices.Contains(notes, `{"note":"zombie"}`) {
				t.Errorf("%s holds an uncommitted row", name)
			}
		}
		f.expect(order(1, "east", "b"))
	}
}

func TestTrapTheTimelineHasNoGap(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	f.commit(order(1, "east", "a"))
	var all []string
	expectNoGap := func() {
		t.Helper()
		active := f.instants()
		all = slices.Compact(slices.Sorted(slices.Values(append(all, active...))))
		if !slices.Equal(active, all[len(all)-len(active):]) {
			t.Fatalf("the timeline %v is not the end of %v", active, all)
		}
	}
	// Its commit is decided. Others publish it, and trim it, before it wakes and publishes it again.
	f.offset++
	f.Start(t, frozenAt(f.store, "Put", ".deltacommit", func() {
		for range 3 * minInstants {
			f.commit(order(1, "east", "b"))
			expectNoGap()
		}
	}), 0).Put(order(2, "east", "slow")).CommitAt(2)
	expectNoGap()
	f.expect(order(1, "east", "b"), order(2, "east", "slow"))
}

func TestTrapLogBlocksHaveBothLengthsRight(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	f.commit(order(1, "east", "a"))
	f.Start(t, f.store, 0).Put(order(1, "east", "b")).Put(order(1, "east", "c")).CommitAt(2)
	blocks := splitLog(t, f.get(f.files(".*.log.*")[0]))
	if len(blocks) != 2 || blocks[1].kind != avroBlockType ||
		!slices.Equal(storedRows(t, blocks[1].content, 3), []string{`{"note":"c"}`}) {
		t.Errorf("the log has %d blocks, or not the rows that were written", len(blocks))
	}
}

func TestSplitLogReadsALogThatHudiWrote(t *testing.T) {
	theirs := corpus(t, "mor_avro_v6_trips_8i1u.zip")
	blocks := splitLog(t, theirs.get(theirs.files(".*.log.*[0-9]")[0]))
	if len(blocks) != 1 || blocks[0].instant != "20250331030645735" {
		t.Errorf("Hudi's own log has %d blocks, or another instant", len(blocks))
	}
}

func TestTrapLogsAreNamedAfterTheirSlice(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	f.commit(order(1, "east", "a"))
	f.commit(order(1, "east", "b"))
	fileID, _, _ := strings.Cut(f.files("*.parquet")[0], "_")
	got, want := f.files(".*.log.*"), fmt.Sprintf(".%s_%s.log.1_0-0-0", fileID, f.instants()[0])
	if !slices.Equal(got, []string{want}) {
		t.Errorf("got %v, want %s", got, want)
	}
}

// overtake has a writer that began first commit last.
func overtake(t *testing.T) (*fixture, []loggedBlock) {
	f := newFixture(t, MergeOnRead)
	f.commit(order(1, "east", "a"))
	slow := f.Start(t, f.store, 1).Put(order(1, "east", "d")).Put(order(1, "east", "e"))
	f.commit(order(1, "east", "b"))
	f.commit(order(1, "east", "c"))
	slow.CommitAt(1)
	var blocks []loggedBlock
	for _, name := range f.files(".*.log.*") {
		blocks = append(blocks, splitLog(t, f.get(name))...)
	}
	return f, blocks
}

func TestTrapLogNumbersFollowInstants(t *testing.T) {
	f, blocks := overtake(t)
	var instants []string
	for _, b := range blocks {
		instants = append(instants, b.instant)
	}
	if want := f.instants()[1:]; !slices.Equal(slices.Compact(instants), want) {
		t.Errorf("the logs have the instants %v, and the timeline %v", instants, want)
	}
}

func TestTrapPartitionsHaveTheirMetadata(t *testing.T) {
	for want, partitionBy := range map[string][]lake.PartitionField{
		"": nil, "region=a%2Fb/id_truncate=10/": {byRegion, {Column: "id", Transform: lake.Truncate, Width: 10}},
	} {
		f := newFixture(t, CopyOnWrite, partitionBy...)
		f.commit(order(1, "east", "a"))
		f.commit(order(12, "a/b", "a"))
		properties := parseProperties(string(f.get(want + partitionMetadataName)))
		if properties["partitionDepth"] != fmt.Sprint(len(partitionBy)) ||
			!slices.Contains(f.instants(), properties["commitTime"]) {
			t.Errorf("partition %q has the metadata %v", want, properties)
		}
	}
}

func TestTrapPrecombineValuesRise(t *testing.T) {
	f, blocks := overtake(t)
	contents := [][]byte{f.get(f.files("*.parquet")[0])}
	for _, b := range blocks {
		contents = append(contents, b.content)
	}
	var last int64
	notes := ""
	for _, content := range contents {
		var row struct {
			Order int64 `json:"_lakefeed_order"`
			Note  string
		}
		must(t, json.Unmarshal([]byte(storedRows(t, content, orderID, 3)[0]), &row))
		if row.Order <= last {
			t.Errorf("row %s has the value %d, after %d", row.Note, row.Order, last)
		}
		last, notes = row.Order, notes+row.Note
	}
	if notes != "abcde" {
		t.Errorf("the rows are in the order %s", notes)
	}
}

func TestTrapBaseFilesHoldNoTombstones(t *testing.T) {
	for _, kind := range []Type{MergeOnRead, CopyOnWrite} {
		f := newFixture(t, kind)
		f.commit(order(1, "east", "a"), `-{"id":2}`)
		if got := storedRows(t, f.get(f.files("*.parquet")[0]), 1); !slices.Equal(got, []string{`{"id":1}`}) {
			t.Errorf("%s: the first base file has %v", kind, got)
		}
		for range minLogs + 1 {
			f.commit(`-{"id":1}`)
		}
		bases := f.files("*.parquet")
		if got := storedRows(t, f.get(bases[len(bases)-1]), 1); len(got) > 0 {
			t.Errorf("%s: the emptied group's base file has %v", kind, got)
		}
	}
}

func TestTrapAKeyHasOneRow(t *testing.T) {
	f := newFixture(t, MergeOnRead, byRegion)
	f.commit(order(1, "east", "a"))
	f.commit(order(1, "west", "b"))
	old := splitLog(t, f.get(f.files(".*.log.*")[0]))[0].content
	got, want := storedRows(t, old, recordKeyID, partitionPathID, deletedID),
		`{"_hoodie_record_key":"1","_hoodie_partition_path":"region=east","_hoodie_is_deleted":true}`
	if !slices.Equal(got, []string{want}) {
		t.Errorf("the old partition got %v, want %s", got, want)
	}
	f.expect(order(1, "west", "b"))

	for word, options := range map[string]Options{
		"buckets": {Buckets: 2},
		"type":    {Type: CopyOnWrite},
		"version": {Version: 6},
	} {
		table := NewWarehouse(f.store, options).Table(laketest.Name)
		_, err := table.Load(t.Context())
		must(t, err)
		expectError(t, table.Accepts(t.Context(), lake.Layout{}), "lake.hudi."+word)
	}
	rekeyed := &rows.Schema{Fields: laketest.Orders.Fields, Key: []int{2, 3}, LastID: 3}
	batch := laketest.Batch(t, rekeyed, order(1, "a", "b"))
	expectError(t, f.Start(t, f.store, 0).Write(t.Context(), []rows.Batch{batch}), "another key")

	alike := []string{
		order(1, "a,note:b", "c"), order(2, "a", "b,note:c"),
		order(3, "a", ""), order(4, "a", emptyKey), order(5, "a", nullKey),
		`{"id":6,"region":"a","note":null}`,
	}
	f = newFixture(t, MergeOnRead)
	p := f.Start(t, f.store, 0)
	for _, row := range alike {
		must(t, p.Write(t.Context(), []rows.Batch{laketest.Batch(t, rekeyed, row)}))
	}
	f.offset++
	p.CommitAt(1)
	f.expect(alike...)
}

func TestTrapTheNewestCommitHasTheSchemaAndAllOffsets(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	f.commit(order(1, "east", "a"))
	stale, p := f.Start(t, f.store, 2), f.Start(t, f.store, 1)
	size := rows.Field{ID: 4, Name: "size", Type: stringType}
	wider := &rows.Schema{Key: []int{1}, LastID: 4, Fields: append(slices.Clone(laketest.Orders.Fields), size)}
	must(t, p.Write(t.Context(), []rows.Batch{laketest.Batch(t, wider, order(2, "east", "b"))}))
	p.CommitAt(7)
	if err := stale.TryCommit(1); !errors.Is(err, lake.ErrConflict) {
		t.Errorf("a commit of the old schema got %v, want a conflict", err)
	}
	f.Start(t, f.store, 2).CommitAt(9)

	extra := f.newestCommit().ExtraMetadata
	var offsets checkpoint.Offsets
	must(t, json.Unmarshal([]byte(extra[offsetsKey]), &offsets))
	for id, want := range []int64{1, 7, 9} {
		if got := offsets[checkpoint.Partition{Topic: "orders", ID: int32(id)}].Next; got != want {
			t.Errorf("partition %d is at %d, want %d", id, got, want)
		}
	}
	if !strings.Contains(extra["schema"], `"size"`) || strings.Contains(extra["schema"], "_hoodie_commit_time") {
		t.Errorf("the schema is %s", extra["schema"])
	}
}

func TestInstantsRiseWhenTheClockFallsBehind(t *testing.T) {
	for kind, c := range map[Type][2]string{
		CopyOnWrite: {"20261231235959999", "20270101000000000"},
		MergeOnRead: {"20261231235959", "20270101000000"},
	} {
		s, last := &spec{Type: kind}, &record{Number: 1, Timeline: []instant{{Time: c[0]}}}
		if got := s.formatInstant(s.nextInstant(last, time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC))); got != c[1] {
			t.Errorf("%s: got %s, want %s", kind, got, c[1])
		}
	}
}
