package hudi

import (
	"archive/zip"
	"errors"
	"io/fs"
	"strings"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

// corpus unpacks a table that Hudi wrote.
func corpus(t *testing.T, name string) *fixture {
	f := newFixture(t, MergeOnRead)
	archive, err := zip.OpenReader("../../../shared/corpus/hudi/" + name)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the Hudi corpus is not at ../shared/corpus beside the repository")
	}
	must(t, err)
	defer archive.Close()
	for _, file := range archive.File {
		if top, path, _ := strings.Cut(file.Name, "/"); top != "__MACOSX" && !file.FileInfo().IsDir() {
			content, err := fs.ReadFile(archive, file.Name)
			must(t, err)
			must(t, f.store.Put(t.Context(), root+path, content))
		}
	}
	return f
}

func (f *fixture) open() error {
	table := f.Open(f.store).Table(laketest.Name)
	if _, err := table.Load(f.t.Context()); err != nil {
		return err
	}
	return table.Accepts(f.t.Context(), f.Layout)
}

func TestTablesThatSparkWroteAreRefused(t *testing.T) {
	expectError(t, corpus(t, "mor_avro_v6_trips_8i1u.zip").open(), "precombine field ts", "another writer's index")
	expectError(t, corpus(t, "cow_v6_complexkeygen_hivestyle.zip").open(), "another writer's index")
}

func TestARefusalNamesTheFeature(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	for property, feature := range map[string]string{
		"hoodie.table.version=8":                   "table version 8",
		"hoodie.table.metadata.partitions=files":   "a metadata table",
		"hoodie.table.base.file.format=ORC":        "base file format ORC",
		"hoodie.populate.meta.fields=false":        "virtual keys",
		"hoodie.table.cdc.enabled=true":            "change data capture",
		`hoodie.bootstrap.base.path=s3\://old`:     "bootstrapped",
		"hoodie.compaction.payload.class=a.Custom": "payload class a.Custom",
	} {
		must(t, f.store.Put(t.Context(), root+timelineFolder+propertiesName, []byte(property)))
		expectError(t, f.open(), feature)
	}
}

func TestAnotherEnginesWritesStopTheWriter(t *testing.T) {
	for name, words := range map[string]string{
		"29990101000000000.compaction.requested": "compaction at 29990101000000000",
		"29990101000000000.deltacommit":          "deltacommit",
		"29990101000000000.inflight":             "commit",
		"20000101000000000.restore":              "restore",
		"metadata/.hoodie/hoodie.properties":     "metadata table",
	} {
		f := newFixture(t, MergeOnRead)
		f.commit(order(1, "east", "a"))
		running := f.Start(t, f.store, 0).Put(order(2, "east", "b"))
		must(t, f.store.Put(t.Context(), root+timelineFolder+name, nil))
		expectError(t, running.TryCommit(2), words)
		expectError(t, f.open(), words)
	}
}

func TestATableWithoutItsRecordsIsNoFreshStart(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	f.commit(order(1, "east", "a"))
	must(t, store.DeleteAll(t.Context(), f.store, root+recordFolder))
	expectError(t, f.open(), "no offsets")
}

func TestAnInstantDeletedByHandStopsTheWriter(t *testing.T) {
	f := newFixture(t, CopyOnWrite)
	f.commit(order(1, "east", "a"))
	f.commit(order(1, "east", "b"))
	running := f.Start(t, f.store, 0)
	must(t, f.store.Delete(t.Context(), root+f.files("*.commit")[1]))
	expectError(t, running.TryCommit(3), "taken off its timeline")
}

func TestAnotherFormatsFolderIsRefused(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	must(t, f.store.Put(t.Context(), root+"metadata/v1.metadata.json", nil))
	expectError(t, f.open(), "no Hudi table")
}

func TestPartitionsThatCannotBeStoredAreRefused(t *testing.T) {
	for words, field := range map[string]lake.PartitionField{
		"too long":       byRegion,
		"no column gone": {Column: "gone", Transform: lake.Identity},
		"of type string": {Column: "note", Transform: lake.Day},
	} {
		f := newFixture(t, MergeOnRead, field)
		expectError(t, f.write(laketest.Orders, order(1, strings.Repeat("/", 90), "a")), words)
	}
}
