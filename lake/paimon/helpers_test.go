package paimon

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

var order = laketest.Order

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want an error with %q", err, part)
	}
}

// site is a table of one bucket that compacts in the foreground, unless its options say otherwise.
type site struct {
	*testing.T
	laketest.Format
	store  store.Store
	offset int64
}

func newSite(t *testing.T, options map[string]string) *site {
	all := map[string]string{"bucket": "1", "num-sorted-run.stop-trigger": "1"}
	maps.Copy(all, options)
	return &site{T: t, Format: format(lake.Layout{Options: all}), store: storetest.NewMemory()}
}

func (s *site) start() *laketest.Process { return s.Start(s.T, s.store, 0) }

// commit writes orders as a new process.
func (s *site) commit(orders ...string) {
	s.Helper()
	s.commitAs(laketest.Orders, orders...)
}

func (s *site) commitAs(schema *rows.Schema, objects ...string) {
	s.Helper()
	p := s.start()
	must(s.T, p.Write(s.Context(), []rows.Batch{laketest.Batch(s.T, schema, objects...)}))
	s.offset++
	p.CommitAt(s.offset)
	must(s.T, p.Writer.(*writer).inline.Err())
}

func (s *site) expect(want ...string) {
	s.Helper()
	s.Expect(s.T, s.store, []int64{s.offset}, want...)
}

func (s *site) load() *Table {
	s.Helper()
	t := s.Open(s.store).Table(laketest.Name).(*Table)
	_, err := t.Load(s.Context())
	must(s.T, err)
	must(s.T, t.refreshFiles(s.Context()))
	return t
}

func (s *site) paths(prefix string) []string {
	paths, err := s.load().list(s.Context(), prefix)
	must(s.T, err)
	return paths
}

// records returns what a file holds, as JSON.
func (s *site) records(e *entry) (records []string) {
	t := s.load()
	r := reader{folder: t.folder, current: t.latestSchema}
	for b, err := range r.concatenated(s.Context(), []*entry{e}, t.latestSchema.stored) {
		must(s.T, err)
		for row := range b.Len {
			records = append(records, string(rows.AppendJSON(nil, &b, row)))
		}
	}
	return records
}

func (s *site) decoded(ids []int, encoded ...[]byte) (values []string) {
	b, err := s.load().latestSchema.decodeRows(ids, encoded...)
	must(s.T, err)
	for row := range b.Len {
		values = append(values, string(rows.AppendJSON(nil, &b, row)))
	}
	return values
}

// foreignSnapshot returns what another writer's commit of no rows after base would store.
func (s *site) foreignSnapshot(base *snapshot) (path string, text []byte) {
	t, next := s.load(), *base
	manifests, err := t.readLists(s.Context(), base.BaseList, base.DeltaList)
	must(s.T, err)
	stage := &manifestStage{}
	next.ID, next.User, next.Properties, next.ChangelogList = base.ID+1, "java", nil, ""
	next.BaseList, _ = stage.list(manifests)
	next.DeltaList, _ = stage.list(nil)
	for i, path := range stage.paths {
		must(s.T, t.put(s.Context(), path, stage.contents[i]))
	}
	text, err = json.Marshal(&next)
	must(s.T, err)
	return numberedPath(snapshotPrefix, next.ID), text
}

func (s *site) put(path string, text []byte) { must(s.T, s.load().put(s.Context(), path, text)) }

func (s *site) foreignCommit() { s.put(s.foreignSnapshot(s.load().head)) }

func (s *site) remove(paths ...string) { must(s.T, s.load().remove(s.Context(), paths)) }

func keyedBy(types ...rows.Type) *rows.Schema {
	schema := &rows.Schema{LastID: len(types)}
	for i, t := range types {
		field := rows.Field{ID: i + 1, Name: string(rune('a' + i)), Type: t, Required: true}
		schema.Fields = append(schema.Fields, field)
		schema.Key = append(schema.Key, i+1)
	}
	return schema
}
