package datafile_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake/datafile"
)

var (
	errBroken = errors.New("broken")
	schema    = &rows.Schema{Fields: []rows.Field{{ID: 1, Name: "n", Type: rows.Type{Kind: rows.Long}}}}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

// numbers returns rows that do not compress.
func numbers(count int) rows.Batch {
	batch := rows.Batch{Schema: schema, Len: count}
	column := &columns.New(schema.Fields)[0]
	for i := range count {
		column.AppendInt(int64(uint64(i) * 0x9e3779b97f4a7c15))
	}
	batch.Columns = append(batch.Columns, column.Array(schema.Fields[0].Type))
	return batch
}

// fixture has an open file for each partition, under the partition's name as its key.
type fixture struct {
	t           *testing.T
	store       store.Store
	open        datafile.OpenFiles[string, *datafile.Writer]
	unpublished datafile.Unpublished
	// finished has the key and the row count of each described file.
	finished []string
}

func newFixture(t *testing.T) *fixture { return &fixture{t: t, store: storetest.NewMemory()} }

func (f *fixture) create(keys ...string) (*datafile.Writer, error) {
	return datafile.Create(f.t.Context(), datafile.Spec{
		Store:       f.store,
		Keys:        keys,
		Schema:      schema,
		Unpublished: &f.unpublished,
		Describe: func(summary parquet.Summary) error {
			f.finished = append(f.finished, fmt.Sprint(keys[0], ":", summary.Rows))
			return nil
		},
	})
}

func (f *fixture) write(partition string, count int) *datafile.Writer {
	file, err := f.open.Get(partition, func() (*datafile.Writer, error) { return f.create(partition) })
	must(f.t, err)
	must(f.t, file.WriteRowGroup([]rows.Batch{numbers(count)}))
	return file
}

func (f *fixture) stored() (keys []string) {
	for object, err := range f.store.List(f.t.Context(), "") {
		must(f.t, err)
		keys = append(keys, object.Key)
	}
	return keys
}

func TestAFileAndItsCopyCanBeReadBack(t *testing.T) {
	f := newFixture(t)
	file, err := f.create("a", "copy")
	must(t, err)
	group := datafile.RowGroupBuffer{Limit: 1000, Write: file.WriteRowGroup}
	for _, count := range []int{1, 1000, 2} {
		must(t, group.Add(numbers(count)))
	}
	must(t, group.Flush())
	expectList(t, "stored while open", f.stored())
	must(t, file.Finish())
	for _, key := range []string{"a", "copy"} {
		reader, err := datafile.Open(key, store.ReaderAt(t.Context(), f.store, key), file.Size())
		must(t, err)
		if got, want := reader.RowGroups(), []int64{1001, 2}; !slices.Equal(got, want) {
			t.Errorf("%s has row groups of %v, want %v", key, got, want)
		}
	}
}

func TestAReadErrorNamesTheFile(t *testing.T) {
	var last error
	for _, err := range datafile.Read("orders.parquet", strings.NewReader("not a Parquet file"), 18, schema) {
		last = err
	}
	if last == nil || !strings.HasPrefix(last.Error(), "read orders.parquet: ") {
		t.Errorf("got %v", last)
	}
}

func TestAFileRollsAtItsTargetSize(t *testing.T) {
	f := newFixture(t)
	for range 3 {
		f.write("a", 1000)
		must(t, f.open.Roll("a", 12_000))
	}
	expectList(t, "finished by size", f.finished, "a:2000")
	must(t, f.open.Shrink(0))
	expectList(t, "finished in all", f.finished, "a:2000", "a:1000")
}

func TestShrinkFinishesTheLargestFiles(t *testing.T) {
	f := newFixture(t)
	f.write("large", 2000)
	small := f.write("small", 10)
	f.write("medium", 1000)
	must(t, f.open.Shrink(small.Memory()))
	expectList(t, "stored", f.stored(), "large", "medium")
	if memory, written := f.open.Usage(); memory != small.Memory() || written != small.Size() {
		t.Errorf("%d bytes of memory and %d written, want those of the small file", memory, written)
	}
}

func TestTooManyOpenFilesAreHalvedInOneOrder(t *testing.T) {
	f := newFixture(t)
	var want []string
	for i := range 257 {
		f.write(fmt.Sprint(i), 1)
		if i >= 128 && i < 256 {
			want = append(want, fmt.Sprint(i, ":1"))
		}
	}
	expectList(t, "finished", f.finished, want...)
}

func TestDiscardLeavesNothingEvenAfterALostReply(t *testing.T) {
	f := newFixture(t)
	f.store = storetest.Intercept(f.store, func(op, key string, call func() error) error {
		if op == "Commit" && strings.HasSuffix(key, "lost") {
			return errors.Join(call(), errBroken)
		}
		return call()
	})
	f.write("stored", 1)
	f.write("lost", 1)
	uploads := datafile.NewUploads()
	must(t, f.open.FinishAllIn(uploads))
	expectList(t, "described before the wait", f.finished, "stored:1", "lost:1")
	if err := uploads.Wait(); !errors.Is(err, errBroken) {
		t.Fatalf("got %v, want the store's error", err)
	}
	f.write("open", 1)
	expectList(t, "stored", f.stored(), "lost", "stored")
	f.open.Abort()
	f.unpublished.Delete()
	expectList(t, "left", f.stored())
}
