package paimon

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/lake/laketest"
)

func TestExpiryLeavesOnlyWhatTheLastSnapshotUses(t *testing.T) {
	s := newSite(t, keepOne)
	s.Layout.Options["manifest.merge-min-count"] = "4"
	for id := range 21 {
		s.commit(order(id%5, "", fmt.Sprint(id)))
	}
	table := s.load()
	equal(t, "the last commit", table.head.Kind, compactCommit)
	want, err := table.latestSchema.pathsOf(table.files.all()...)
	must(t, err)
	for _, m := range table.files.manifests {
		want = append(want, manifestFolder+m.Name)
	}
	want = append(want, manifestFolder+table.head.BaseList, manifestFolder+table.head.DeltaList,
		numberedPath(snapshotPrefix, table.head.ID), numberedPath(schemaPrefix, 0),
		latestHint, earliestHint, offsetsCopyPath)
	equal(t, "files", s.paths(""), slices.Sorted(slices.Values(want)))
	if len(table.files.manifests) > 4 {
		t.Fatalf("%d manifests were not merged", len(table.files.manifests))
	}
}

func TestExpiryWaitsForConsumersBranchesAndAge(t *testing.T) {
	for name, c := range map[string]struct {
		options  map[string]string
		path     string
		earliest int
	}{
		"nothing":  {keepOne, "other", 4},
		"consumer": {keepOne, consumerPrefix + "flink", 2},
		"branch":   {keepOne, "branch/branch-b/schema/schema-0", 1},
		"age": {
			map[string]string{"snapshot.num-retained.min": "1", "num-sorted-run.compaction-trigger": "3"},
			"other", 1,
		},
	} {
		s := newSite(t, c.options)
		s.commit(order(1, "", ""))
		s.put(c.path, []byte(`{"nextSnapshot":2}`))
		s.commit(order(2, "", ""))
		s.commit(order(3, "", ""))
		equal(t, name, s.paths(snapshotPrefix)[0], fmt.Sprint(snapshotPrefix, c.earliest))
	}
}

func TestACommitIsPinnedUntilItsOffsetsAreCopied(t *testing.T) {
	s := newSite(t, nil)
	s.commit(order(1, "", ""))
	crashed := errors.New("crashed")
	p := s.Start(t, storetest.Intercept(s.store, func(op, key string, call func() error) error {
		if op == "Put" && strings.HasSuffix(key, offsetsCopyPath) {
			return crashed
		}
		return call()
	}), 0)
	expectError(t, p.Put(order(2, "", "")).TryCommit(2), "crashed")
	p.Discard()
	var pin consumer
	must(t, s.load().getJSON(t.Context(), s.paths(consumerPrefix)[0], &pin))
	equal(t, "pinned snapshot", pin.NextSnapshot, 2)

	s.start()
	equal(t, "consumers after the repair", s.paths(consumerPrefix), []string{})
	s.foreignCommit()
	s.remove(numberedPath(snapshotPrefix, 1), numberedPath(snapshotPrefix, 2))
	s.offset = 2
	s.expect(order(1, "", ""), order(2, "", ""))
}

func TestASnapshotOnAnExpiredNumberGivesNoOffsets(t *testing.T) {
	s := newSite(t, nil)
	s.commit(order(1, "", ""))
	frozen := s.Start(t, storetest.Intercept(s.store, func(op, _ string, call func() error) error {
		if op != "PutIfAbsent" {
			return call()
		}
		s.foreignCommit()
		s.foreignCommit()
		s.remove(numberedPath(snapshotPrefix, 1), numberedPath(snapshotPrefix, 2))
		s.put(earliestHint, []byte("3"))
		return errors.Join(call(), errors.New("crashed"))
	}), 0)
	expectError(t, frozen.Put(order(2, "", "")).TryCommit(2), "crashed")
	s.expect(order(1, "", ""))
}

func TestARollbackPastAllOffsetsLosesThem(t *testing.T) {
	s := newSite(t, nil)
	s.commit(order(1, "", ""))
	s.foreignCommit()
	s.commit(order(2, "", ""))
	s.remove(numberedPath(snapshotPrefix, 1), numberedPath(snapshotPrefix, 3))
	expectError(t, s.load().lost, "rolled back")
}

func TestCompactionRunsBesideWriting(t *testing.T) {
	s := newSite(t, map[string]string{"num-sorted-run.stop-trigger": "100"})
	release := make(chan bool)
	p := s.Start(t, storetest.Intercept(s.store, func(op, _ string, call func() error) error {
		if op == "ReadAt" {
			<-release
		}
		return call()
	}), 0)
	var want []string
	for id := range 2*maxFanIn + 8 {
		p.Put(order(id, "", ""), fmt.Sprintf(`-{"id":%d}`, id/2))
		want = append(want, order(id, "", ""))
		if id >= 2*maxFanIn+5 {
			s.offset++
			p.CommitAt(s.offset)
		}
	}
	want = want[maxFanIn+4:]
	s.expect(want...)
	close(release)
	<-p.Writer.(*writer).compaction.done
	s.offset++
	p.CommitAt(s.offset)
	s.expect(want...)
	var levels []int32
	for _, r := range runsOf(s.load().files.all()) {
		levels = append(levels, r.level())
	}
	equal(t, "levels", levels, []int32{0, 0, 5})
}

func TestACompactionThatARivalOvertookIsDropped(t *testing.T) {
	s := newSite(t, map[string]string{"num-sorted-run.stop-trigger": "100"})
	p := s.start()
	for id := range 5 {
		p.Put(order(id, "", ""))
	}
	p.CommitAt(1)
	c := p.Writer.(*writer).compaction
	<-c.done
	outputs, err := c.current.pathsOf(c.rewrites[0].added...)
	must(t, err)
	rival := s.Start(t, s.store, 1)
	rival.Truncate()
	rival.Put(order(9, "", "")).CommitAt(1)
	s.offset = 2
	p.CommitAt(2)
	s.expect(order(9, "", ""))
	if _, err := s.load().get(t.Context(), outputs[0]); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("the dropped compaction left its file: %v", err)
	}
}

func TestAnAppendTablesSmallFilesAreJoined(t *testing.T) {
	s := newSite(t, nil)
	var want []string
	for id := range minSmallFiles {
		want = append(want, order(id, "", ""))
		s.commitAs(laketest.Orders.Project([]int{1, 2, 3}), want[id])
	}
	files := s.load().files.all()
	equal(t, "files", len(files), 1)
	equal(t, "rows", s.records(files[0]), want)
}

func TestLevelsStayInOrderAtAnyFileSize(t *testing.T) {
	s := newSite(t, map[string]string{"target-file-size": "1b", "num-sorted-run.compaction-trigger": "2"})
	// Records of this size fill a row group, and so a file, after one batch of the merge.
	note := strings.Repeat("x", rowGroupBytes/mergeBatchRows)
	var want []string
	for id := range 2*mergeBatchRows + 1 {
		want = append(want, order(id, "", note))
	}
	s.commit(want[1:]...)
	s.commit(want[0])
	if files := s.load().files.all(); len(files) < 2 {
		t.Fatalf("the merge wrote %d files", len(files))
	}
	want[mergeBatchRows+1] = order(mergeBatchRows+1, "", "new")
	s.commit(want[mergeBatchRows+1])
	s.expect(want...)
}

func TestALargeWriteEndsInTheBackground(t *testing.T) {
	s := newSite(t, nil)
	large := order(1, "", strings.Repeat("x", minAsyncFlushBytes))
	p := s.start().Put(large)
	if open := p.Usage().Open; open < minAsyncFlushBytes {
		t.Fatalf("the writer owns up to %d bytes", open)
	}
	key := laketest.Batch(t, laketest.Orders, `{"id":1}`)
	_, found, err := laketest.Lookup(t.Context(), p.Writer, key, laketest.Orders.Project([]int{1}))
	must(t, err)
	equal(t, "found", found, []bool{true})
	p.Put(large).Discard()
	equal(t, "files after a discard", s.paths(""), []string{})

	p = s.Start(t, storetest.Intercept(s.store, func(op, _ string, call func() error) error {
		if op == "Commit" {
			return errors.New("the upload broke")
		}
		return call()
	}), 0)
	expectError(t, p.Put(large).TryCommit(1), "the upload broke")
}
