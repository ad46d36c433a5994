package table_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"lakefeed/batch/flow"
	. "lakefeed/batch/internal/batchtest"
	"lakefeed/checkpoint"
	"lakefeed/connectors/store/local"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

func table(parameters string) string {
	return Step("iceberg", `"datasource": "files", "warehouse": "lake", "table": "shop.orders", `+parameters)
}

// fromCSV returns a reader of these rows, whose first is the header.
func fromCSV(s *Site, text string) string {
	s.Put("in.csv", text)
	return Files(`"object": "in.csv", "skipHeader": true`)
}

func loadTable(s *Site) (lake.Table, lake.State) {
	s.Helper()
	warehouse, err := local.Open(s.Root + "/lake")
	s.Must(err)
	orders := iceberg.NewWarehouse(warehouse).Table(lake.Name{Database: "shop", Table: "orders"})
	state, err := orders.Load(s.Ctx)
	s.Must(err)
	return orders, state
}

func expectTable(s *Site, snapshots int, want ...string) {
	s.Helper()
	orders, state := loadTable(s)
	var got []string
	for batch, err := range orders.Scan(s.Ctx, state.Schema) {
		s.Must(err)
		for row := range batch.Len {
			got = append(got, strings.ReplaceAll(string(rows.AppendJSON(nil, &batch, row)), `"`, ""))
		}
	}
	slices.Sort(got)
	s.Equal(got, want)
	s.Equal(len(orders.Describe().Snapshots), snapshots)
}

func TestTableModes(t *testing.T) {
	s := NewSite(t)
	s.Run(Job(fromCSV(s, "a,b\n1,x\n2,y\n1,z\n,k\n"),
		table(`"writeMode": "upsert", "key": ["id"], "partitionBy": ["name"], `+
			`"column": [{"name": "id", "type": "long"}, "name"]`), AnyDirtyRows))
	s.Equal(s.DirtyLines(), "[in.csv:5]")
	expectTable(s, 1, "{id:1,name:z}", "{id:2,name:y}")

	// Columns go by name and take the table's types.
	summary := s.Run(Job(fromCSV(s, "Name,more,id\nw,m,2\nv,m,oops\n"), table(`"writeMode": "upsert"`), AnyDirtyRows))
	s.Equal([]any{s.DirtyLines(), s.Notes, summary.Snapshot != ""},
		`[[in.csv:3] [the table gains the columns "more"] true]`)
	expectTable(s, 2, "{id:1,name:z,more:null}", "{id:2,name:w,more:m}")

	s.Run(Job(fromCSV(s, "id\n9\n"), table(`"writeMode": "overwrite"`)))
	expectTable(s, 3, "{id:9,name:null,more:null}")
	s.Run(Job(fromCSV(s, "id\n"), table(`"writeMode": "append"`)))
	expectTable(s, 3, "{id:9,name:null,more:null}")
	s.Run(Job(fromCSV(s, ""), table(`"writeMode": "overwrite", "allowEmpty": true`)))
	expectTable(s, 4)

	s.Fails(Job(fromCSV(s, "name\nx\n"), table("")), `it requires the column "id"`)
	s.Fails(Job(fromCSV(s, "p,q\n1,2\n"), table("")), "the job has none of them")
	s.Fails(Job(fromCSV(s, "id,name\n1,2\n"), table(`"key": ["name"]`)), `its key is "id"`)
}

func TestAppendingToATableWithoutAKey(t *testing.T) {
	s := NewSite(t)
	in := fromCSV(s, "id\n1\n")
	s.Fails(Job(in, table(`"writeMode": "upsert"`)), "upsert needs a key")
	s.Fails(Job(in, table(`"partitionBy": "day"`)), `partitionBy names "day"`)
	s.Fails(Job(in, table(`"partitionBy": "day(id)"`)), "id")
	for i := range 2 {
		s.Options.Shard = flow.Shard{Index: i, Count: 2}
		s.Run(Job(in, table("")))
		s.Options.Shard = flow.Shard{}
		s.Run(Job(in, table("")))
	}
	orders, _ := loadTable(s)
	expectTable(s, len(orders.Describe().Snapshots), "{id:1}", "{id:1}", "{id:1}")
	s.Fails(Job(in, table(`"writeMode": "upsert", "key": "id"`)), "it has no key")
}

func TestABackfillLeavesOffsetsThatMoveMeanwhile(t *testing.T) {
	s := NewSite(t)
	s.Run(Job(fromCSV(s, "id\n1\n"), table(`"key": "id"`)))
	partition := checkpoint.Partition{Topic: "orders"}
	for i, mode := range []string{"append", "upsert", "overwrite"} {
		moved := false
		// The daemon commits after the job has read the table's state.
		s.Hook = func(op, key string, call func() error) error {
			if op == "Create" && strings.Contains(key, "/data/") && !moved {
				moved = true
				orders, state := loadTable(s)
				writer, err := orders.NewWriter(s.Ctx, lake.Layout{})
				s.Must(err)
				s.Must(writer.Commit(s.Ctx, checkpoint.NewMove(state.Offsets,
					map[checkpoint.Partition]checkpoint.Position{partition: {Next: int64(10 + i)}})))
			}
			return call()
		}
		s.Run(Job(fromCSV(s, "id\n2\n"), table(`"writeMode": "`+mode+`"`)))
		_, state := loadTable(s)
		s.Equal([]any{state.Offsets[partition].Next, state.Lost}, []any{10 + i, nil})
	}
}

func TestAFailedBackfillCommitsAndLeavesNothing(t *testing.T) {
	s := NewSite(t)
	s.Run(Job(fromCSV(s, "id,text\n1,old\n"), table(`"column": [{"name": "id", "type": "long"}, "text"]`)))
	before := s.Keys("lake")
	s.Fails(Job(fromCSV(s, "id,text\n"+NumberedRows(0, 400_000)+"x,y\n"), table(`"writeMode": "overwrite"`),
		`"errorLimit": {"record": 0}`), "line 400002")
	s.Hook = func(op, _ string, call func() error) error {
		if op == "Commit" {
			return errors.New("the store broke")
		}
		return call()
	}
	s.Fails(Job(fromCSV(s, "id,text\n2,new\n"), table(`"writeMode": "overwrite"`)), "the store broke")
	s.Equal(s.Keys("lake"), before)
	expectTable(s, 1, "{id:1,text:old}")
}

// Through a catalog a job can reach a pipeline's table from a warehouse in which no daemon looks for jobs.
func TestAJobOutsideThePipelinesWarehouseUndoesNoChange(t *testing.T) {
	s := NewSite(t)
	s.Run(Job(fromCSV(s, "id,note\n1,old\n"), table(`"key": "id"`)))
	var once sync.Once
	s.Hook = func(op, key string, call func() error) error {
		if op == "Create" && strings.Contains(key, "/data/") {
			once.Do(func() {
				orders, _ := loadTable(s)
				writer, err := orders.NewWriter(s.Ctx, lake.Layout{})
				s.Must(err)
				moved := map[checkpoint.Partition]checkpoint.Position{{Topic: "orders"}: {Next: 1}}
				s.Must(writer.Commit(s.Ctx, checkpoint.NewMove(nil, moved)))
			})
		}
		return call()
	}
	inCatalog := table(`"catalog": {"type": "rest", "uri": "http://127.0.0.1:1"}`)
	s.Fails(Job(fromCSV(s, "id,note\n1,job\n"), inCatalog), "give the writer the pipeline's warehouse")
	expectTable(s, 2, "{id:1,note:old}")
}
