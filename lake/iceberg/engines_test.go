package iceberg_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

const metadataFolder = "shop/orders/metadata/"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hinted reads the table as other engines do, by its hint.
func hinted(t *testing.T, s store.Store) (int, table.Metadata) {
	t.Helper()
	hint, err := s.Get(t.Context(), metadataFolder+"version-hint.text")
	must(t, err)
	number, err := strconv.Atoi(string(hint))
	must(t, err)
	text, err := s.Get(t.Context(), fmt.Sprintf("%sv%d.metadata.json", metadataFolder, number))
	must(t, err)
	metadata, err := table.ParseMetadataBytes(text)
	must(t, err)
	return number, metadata
}

// alter commits as another engine would.
func alter(t *testing.T, s store.Store, change func(table.Metadata, *table.MetadataBuilder) error) {
	t.Helper()
	number, metadata := hinted(t, s)
	url := s.URL(fmt.Sprintf("%sv%d.metadata.json", metadataFolder, number))
	builder, err := table.MetadataBuilderFromBase(metadata, url)
	must(t, err)
	must(t, change(metadata, builder))
	next, err := builder.Build()
	must(t, err)
	text, err := json.Marshal(next)
	must(t, err)
	must(t, s.PutIfAbsent(t.Context(), fmt.Sprintf("%sv%d.metadata.json", metadataFolder, number+1), text))
	must(t, s.Put(t.Context(), metadataFolder+"version-hint.text", []byte(strconv.Itoa(number+1))))
}

// foreignSnapshot adds a snapshot of the same files that knows nothing of offsets.
func foreignSnapshot(metadata table.Metadata, b *table.MetadataBuilder) error {
	parent := metadata.CurrentSnapshot()
	next := *parent
	next.SequenceNumber, next.ParentSnapshotID = metadata.LastSequenceNumber()+1, &parent.SnapshotID
	next.SnapshotID = next.SequenceNumber
	next.TimestampMs = metadata.LastUpdatedMillis()
	next.Summary = &table.Summary{Operation: table.OpReplace}
	if err := b.AddSnapshot(&next); err != nil {
		return err
	}
	return b.SetSnapshotRef(table.MainBranch, next.SnapshotID, table.BranchRef)
}

func expireOlder(metadata table.Metadata, b *table.MetadataBuilder) error {
	var older []int64
	for _, s := range metadata.Snapshots() {
		if s.SnapshotID != metadata.CurrentSnapshot().SnapshotID {
			older = append(older, s.SnapshotID)
		}
	}
	return b.RemoveSnapshots(older, false)
}

func rollBack(metadata table.Metadata, b *table.MetadataBuilder) error {
	return b.SetSnapshotRef(table.MainBranch, *metadata.CurrentSnapshot().ParentSnapshotID, table.BranchRef)
}

func TestOffsetsFollowTheRowsThroughOtherEngines(t *testing.T) {
	one, two := laketest.Order(1, "east", "a"), laketest.Order(2, "east", "b")
	type steps = []func(table.Metadata, *table.MetadataBuilder) error
	for name, test := range map[string]struct {
		steps  steps
		offset int64
		rows   []string
	}{
		"expiry": {steps{foreignSnapshot, expireOlder}, 2, []string{one, two}},
		"repeated expiry": {
			steps{foreignSnapshot, foreignSnapshot, expireOlder, foreignSnapshot, expireOlder}, 2, []string{one, two},
		},
		"rollback":              {steps{rollBack}, 1, []string{one}},
		"rollback, then expiry": {steps{rollBack, foreignSnapshot, foreignSnapshot, expireOlder}, 1, []string{one}},
	} {
		t.Run(name, func(t *testing.T) {
			f, s := format(lake.Layout{}), laketest.NewStore(t)
			p := f.Start(t, s, 0)
			p.Put(one).CommitAt(1)
			p.Put(two).CommitAt(2)
			for _, step := range test.steps {
				alter(t, s, step)
			}
			f.Expect(t, s, []int64{test.offset}, test.rows...)

			// The writer that ran all along goes on only if its offset still stands.
			changed := laketest.Order(1, "west", "c")
			if err := p.Put(changed).TryCommit(3); (err == nil) != (test.offset == 2) {
				t.Fatalf("commit from offset 2: %v", err)
			} else if err != nil {
				f.Start(t, s, 0).Put(two, changed).CommitAt(3)
			}
			f.Expect(t, s, []int64{3}, changed, two)
		})
	}
}

func TestRowsWithoutOffsetsAreNoFreshStart(t *testing.T) {
	f, s := format(lake.Layout{}), laketest.NewStore(t)
	f.Start(t, s, 0).Put(laketest.Order(1, "east", "a")).CommitAt(1)
	alter(t, s, foreignSnapshot)
	alter(t, s, expireOlder)
	alter(t, s, func(_ table.Metadata, b *table.MetadataBuilder) error {
		return b.RemoveProperties([]string{"lakefeed.offsets"})
	})
	if state, _ := laketest.Rows(t, f.Open(s).Table(laketest.Name)); state.Lost == nil {
		t.Fatal("the offsets are not reported lost")
	}
	err := f.Start(t, s, 0).Put(laketest.Order(1, "east", "a")).TryCommit(1)
	if err == nil || !strings.Contains(err.Error(), "no offsets") {
		t.Fatalf("got %v, want a refusal", err)
	}
}

func TestHintIsMendedAndOldVersionsGo(t *testing.T) {
	f, s := format(lake.Layout{}), laketest.NewStore(t)
	f.Start(t, s, 0).Put(laketest.Order(1, "east", "a")).CommitAt(1)
	alter(t, s, func(_ table.Metadata, b *table.MetadataBuilder) error {
		return b.SetProperties(iceberg.Properties{table.MetadataPreviousVersionsMaxKey: "2"})
	})
	p := f.Start(t, s, 0)
	for offset := range int64(4) {
		p.CommitAt(offset + 2)
	}
	must(t, s.Put(t.Context(), metadataFolder+"version-hint.text", []byte("5")))
	f.Start(t, s, 0)
	if number, _ := hinted(t, s); number != 6 {
		t.Errorf("the hint says %d, want 6", number)
	}
	var kept []string
	for object, err := range s.List(t.Context(), metadataFolder+"v") {
		must(t, err)
		kept = append(kept, strings.TrimPrefix(object.Key, metadataFolder))
	}
	want := []string{"v4.metadata.json", "v5.metadata.json", "v6.metadata.json", "version-hint.text"}
	if !slices.Equal(kept, want) {
		t.Errorf("got %v, want %v", kept, want)
	}
}

func TestAChangeReplacesEveryRowOfADoubledKey(t *testing.T) {
	f, s := format(lake.Layout{}), laketest.NewStore(t)
	twice, other := laketest.Order(1, "east", "a"), laketest.Order(2, "east", "b")
	p := f.Start(t, s, 0)
	log := laketest.Orders.Project([]int{1, 2, 3})
	must(t, p.Write(t.Context(), []rows.Batch{laketest.Batch(t, log, twice, twice, other, other)}))
	p.CommitAt(1)
	p.Put(laketest.Order(1, "west", "c")).CommitAt(2)
	f.Expect(t, s, []int64{2}, laketest.Order(1, "west", "c"), other, other)
}

// scanOutside counts the rows that iceberg-go's own reader finds, pruning by partition and statistics.
func scanOutside(t *testing.T, s store.Store, filter iceberg.BooleanExpression) int64 {
	t.Helper()
	_, metadata := hinted(t, s)
	outside := table.New([]string{"shop", "orders"}, metadata, "", icebergio.LoadFSFunc(nil, metadata.Location()), nil)
	result, err := outside.Scan(table.WithRowFilter(filter)).ToArrowTable(t.Context())
	must(t, err)
	return result.NumRows()
}

func TestAnOutsideReaderFindsEachRowThroughEveryTransform(t *testing.T) {
	schema := &rows.Schema{Key: []int{1}, LastID: 5, Fields: []rows.Field{
		{ID: 1, Name: "id", Type: rows.Type{Kind: rows.Long}, Required: true},
		{ID: 2, Name: "名 字", Type: rows.Type{Kind: rows.String}},
		{ID: 3, Name: "at", Type: rows.Type{Kind: rows.TimestampTZ}},
		{ID: 4, Name: "on", Type: rows.Type{Kind: rows.Date}},
		{ID: 5, Name: "price", Type: rows.Type{Kind: rows.Decimal, Precision: 9, Scale: 2}},
	}}
	long := strings.Repeat("é", 70)
	values := [][]string{
		{"-11", "", "1969-12-31T23:59:59.999999Z", "1969-12-31", "-0.01"},
		{"-10", "éa", "1970-01-01T00:00:00Z", "1970-01-01", "0.00"},
		{"-1", long + "a", "2026-02-28T23:30:00Z", "2026-02-28", "12.34"},
		{"9", long + "z", "2026-03-01T00:30:00Z", "2026-03-01", "-12.34"},
	}
	objects := []string{`{"id":100}`, `{"id":101}`}
	for _, v := range values {
		objects = append(objects, fmt.Sprintf(`{"id":%s,"名 字":%q,"at":%q,"on":%q,"price":%q}`,
			v[0], v[1], v[2], v[3], v[4]))
	}
	for _, text := range []string{
		"名 字", "at", "on", "price", "hour(at)", "day(at)", "month(at)", "year(on)", "days(on)",
		"bucket(3, id)", "bucket(名 字, 3)",
		"bucket(3, at)", "bucket(3, price)", "truncate(10, id)", "truncate(1, 名 字)", "truncate(50, price)",
	} {
		t.Run(text, func(t *testing.T) {
			t.Parallel()
			field, err := lake.ParsePartitionField(text)
			must(t, err)
			s := laketest.NewStore(t)
			for offset := range int64(2) {
				p := format(lake.Layout{PartitionBy: []lake.PartitionField{field}}).Start(t, s, 0)
				must(t, p.Write(t.Context(), []rows.Batch{laketest.Batch(t, schema, objects...)}))
				p.CommitAt(offset + 1)
			}
			if got := scanOutside(t, s, iceberg.IsNull(iceberg.Reference("at"))); got != 2 {
				t.Errorf("%d rows have nulls, want 2", got)
			}
			column := slices.IndexFunc(schema.Fields, func(f rows.Field) bool { return f.Name == field.Column })
			for _, v := range values {
				if got := scanOutside(t, s, iceberg.EqualTo(iceberg.Reference(field.Column), v[column])); got != 1 {
					t.Errorf("%s = %s finds %d rows, want 1", field.Column, v[column], got)
				}
			}
		})
	}
}

func TestAHudiTablesFolderIsRefused(t *testing.T) {
	s := laketest.NewStore(t)
	must(t, s.Put(t.Context(), "shop/orders/.hoodie/hoodie.properties", nil))
	err := format(lake.Layout{}).Open(s).Table(laketest.Name).Accepts(t.Context(), lake.Layout{})
	if err == nil || !strings.Contains(err.Error(), "Hudi") {
		t.Fatalf("got %v", err)
	}
}
