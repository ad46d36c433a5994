package hudi

import (
	"encoding/binary"
	"encoding/json"
	"path"
	"strings"
	"testing"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

const root = "shop/orders/"

var (
	order    = laketest.Order
	byRegion = lake.PartitionField{Column: "region", Transform: lake.Identity}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want an error with %q", err, word)
		}
	}
}

func formatOf(options Options, partitionBy ...lake.PartitionField) laketest.Format {
	return laketest.Format{
		Open:   func(s store.Store) lake.Warehouse { return NewWarehouse(s, options) },
		Layout: lake.Layout{PartitionBy: partitionBy},
	}
}

// fixture is a table of one bucket that cleans as early as it may, seen as other engines see it: by its files.
type fixture struct {
	laketest.Format
	t      *testing.T
	store  store.Store
	offset int64
}

func newFixture(t *testing.T, kind Type, partitionBy ...lake.PartitionField) *fixture {
	options := Options{Type: kind, Buckets: 1, Retain: time.Nanosecond}
	return &fixture{Format: formatOf(options, partitionBy...), t: t, store: storetest.NewMemory()}
}

// commit writes as a new process would.
func (f *fixture) commit(objects ...string) {
	f.t.Helper()
	f.offset++
	f.Start(f.t, f.store, 0).Put(objects...).CommitAt(f.offset)
}

func (f *fixture) expect(want ...string) {
	f.t.Helper()
	f.Expect(f.t, f.store, []int64{f.offset}, want...)
}

// files returns the paths whose names match a pattern.
func (f *fixture) files(pattern string) (paths []string) {
	for object, err := range f.store.List(f.t.Context(), root) {
		must(f.t, err)
		if matches, _ := path.Match(pattern, path.Base(object.Key)); matches {
			paths = append(paths, strings.TrimPrefix(object.Key, root))
		}
	}
	return paths
}

func (f *fixture) instants() (instants []string) {
	for _, name := range f.files("*commit") {
		at, _, _ := splitInstantName(path.Base(name))
		instants = append(instants, at)
	}
	return instants
}

func (f *fixture) get(path string) []byte {
	content, err := f.store.Get(f.t.Context(), root+path)
	must(f.t, err)
	return content
}

func (f *fixture) newestCommit() (commit struct{ ExtraMetadata map[string]string }) {
	names := f.files("*commit")
	must(f.t, json.Unmarshal(f.get(names[len(names)-1]), &commit))
	return commit
}

type loggedBlock struct {
	instant string
	kind    uint32
	content []byte
}

// splitLog reads a log file by the rules of Hudi's reader, which skips a block whose two lengths disagree.
func splitLog(t *testing.T, log []byte) (blocks []loggedBlock) {
	big := binary.BigEndian
	for len(log) > 0 {
		end := 14 + int(big.Uint64(log[6:]))
		if string(log[:6]) != "#HUDI#" || end > len(log) || int(big.Uint64(log[end-8:]))-6 != end-14 {
			t.Fatalf("block %d is corrupt", len(blocks))
		}
		b, rest := loggedBlock{kind: big.Uint32(log[18:])}, log[26:end]
		for range big.Uint32(log[22:]) {
			size := big.Uint32(rest[4:])
			if big.Uint32(rest) == 0 {
				b.instant = string(rest[8 : 8+size])
			}
			rest = rest[8+size:]
		}
		b.content = rest[8 : 8+big.Uint64(rest)]
		if len(rest) != 8+len(b.content)+4+8 {
			t.Fatalf("block %d has %d bytes after its content", len(blocks), len(rest)-8-len(b.content))
		}
		blocks, log = append(blocks, b), log[end:]
	}
	return blocks
}

// write is commit for any schema.
func (f *fixture) write(schema *rows.Schema, objects ...string) error {
	p := f.Start(f.t, f.store, 0)
	if err := p.Write(f.t.Context(), []rows.Batch{laketest.Batch(f.t, schema, objects...)}); err != nil {
		return err
	}
	f.offset++
	return p.TryCommit(f.offset)
}
