package batch

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"lakefeed/batch/objects"
	"lakefeed/checkpoint"
	"lakefeed/connectors/store/local"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

func table(parameters string) string {
	return step("iceberg", `"datasource": "files", "warehouse": "lake", "table": "shop.orders", `+parameters)
}

// fromCSV returns a reader of these rows, whose first is the header.
func (s *site) fromCSV(text string) string {
	s.put("in.csv", text)
	return files(`"object": "in.csv", "skipHeader": true`)
}

func (s *site) loadTable() (lake.Table, lake.State) {
	s.Helper()
	warehouse, err := local.Open(s.root + "/lake")
	s.must(err)
	orders := iceberg.NewWarehouse(warehouse).Table(lake.Name{Database: "shop", Table: "orders"})
	state, err := orders.Load(s.ctx)
	s.must(err)
	return orders, state
}

func (s *site) expectTable(snapshots int, want ...string) {
	s.Helper()
	orders, state := s.loadTable()
	var got []string
	for batch, err := range orders.Scan(s.ctx, state.Schema) {
		s.must(err)
		for row := range batch.Len {
			got = append(got, strings.ReplaceAll(string(rows.AppendJSON(nil, &batch, row)), `"`, ""))
		}
	}
	slices.Sort(got)
	s.equal(got, want)
	s.equal(len(orders.Describe().Snapshots), snapshots)
}

func TestTableModes(t *testing.T) {
	s := newSite(t)
	s.run(job(s.fromCSV("a,b\n1,x\n2,y\n1,z\n,k\n"), table(`"writeMode": "upsert", "key": ["id"], "partitionBy": ["name"], "column": [{"name": "id", "type": "long"}, "name"]`), anyDirtyRows))
	s.equal(s.dirtyLines(), "[in.csv:5]")
	s.expectTable(1, "{id:1,name:z}", "{id:2,name:y}")

	// Columns go by name and take the table's types.
	summary := s.run(job(s.fromCSV("Name,more,id\nw,m,2\nv,m,oops\n"), table(`"writeMode": "upsert"`), anyDirtyRows))
	s.equal([]any{s.dirtyLines(), s.notes, summary.Snapshot != ""}, `[[in.csv:3] [the table gains the columns "more"] true]`)
	s.expectTable(2, "{id:1,name:z,more:null}", "{id:2,name:w,more:m}")

	s.run(job(s.fromCSV("id\n9\n"), table(`"writeMode": "overwrite"`)))
	s.expectTable(3, "{id:9,name:null,more:null}")
	s.run(job(s.fromCSV("id\n"), table(`"writeMode": "append"`)))
	s.expectTable(3, "{id:9,name:null,more:null}")
	s.run(job(s.fromCSV(""), table(`"writeMode": "overwrite", "allowEmpty": true`)))
	s.expectTable(4)

	s.fails(job(s.fromCSV("name\nx\n"), table("")), `it requires the column "id"`)
	s.fails(job(s.fromCSV("p,q\n1,2\n"), table("")), "the job has none of them")
	s.fails(job(s.fromCSV("id,name\n1,2\n"), table(`"key": ["name"]`)), `its key is "id"`)
}

func TestAppendingToATableWithoutAKey(t *testing.T) {
	s := newSite(t)
	in := s.fromCSV("id\n1\n")
	s.fails(job(in, table(`"writeMode": "upsert"`)), "upsert needs a key")
	s.fails(job(in, table(`"partitionBy": "day"`)), `partitionBy names "day"`)
	s.fails(job(in, table(`"partitionBy": "day(id)"`)), "id")
	for i := range 2 {
		s.options.Shard = objects.Shard{Index: i, Count: 2}
		s.run(job(in, table("")))
		s.options.Shard = objects.Shard{}
		s.run(job(in, table("")))
	}
	orders, _ := s.loadTable()
	s.expectTable(len(orders.Describe().Snapshots), "{id:1}", "{id:1}", "{id:1}")
	s.fails(job(in, table(`"writeMode": "upsert", "key": "id"`)), "it has no key")
}

func TestABackfillLeavesOffsetsThatMoveMeanwhile(t *testing.T) {
	s := newSite(t)
	s.run(job(s.fromCSV("id\n1\n"), table(`"key": "id"`)))
	partition := checkpoint.Partition{Topic: "orders"}
	for i, mode := range []string{"append", "upsert", "overwrite"} {
		moved := false
		// The daemon commits after the job has read the table's state.
		s.hook = func(op, key string, call func() error) error {
			if op == "Create" && strings.Contains(key, "/data/") && !moved {
				moved = true
				orders, state := s.loadTable()
				writer, err := orders.NewWriter(s.ctx, lake.Layout{})
				s.must(err)
				s.must(writer.Commit(s.ctx, checkpoint.NewMove(state.Offsets, map[checkpoint.Partition]checkpoint.Position{partition: {Next: int64(10 + i)}})))
			}
			return call()
		}
		s.run(job(s.fromCSV("id\n2\n"), table(`"writeMode": "`+mode+`"`)))
		_, state := s.loadTable()
		s.equal([]any{state.Offsets[partition].Next, state.Lost}, []any{10 + i, nil})
	}
}

func TestAFailedBackfillCommitsAndLeavesNothing(t *testing.T) {
	s := newSite(t)
	s.run(job(s.fromCSV("id,text\n1,old\n"), table(`"column": [{"name": "id", "type": "long"}, "text"]`)))
	before := s.keys("lake")
	s.fails(job(s.fromCSV("id,text\n"+numberedRows(0, 400_000)+"x,y\n"), table(`"writeMode": "overwrite"`), `"errorLimit": {"record": 0}`), "line 400002")
	s.hook = func(op, _ string, call func() error) error {
		if op == "Commit" {
			return errors.New("the store broke")
		}
		return call()
	}
	s.fails(job(s.fromCSV("id,text\n2,new\n"), table(`"writeMode": "overwrite"`)), "the store broke")
	s.equal(s.keys("lake"), before)
	s.expectTable(1, "{id:1,text:old}")
}

// Through a catalog a job can reach a pipeline's table from a warehouse in which no daemon looks for jobs.
func TestAJobOutsideThePipelinesWarehouseUndoesNoChange(t *testing.T) {
	s := newSite(t)
	s.run(job(s.fromCSV("id,note\n1,old\n"), table(`"key": "id"`)))
	var once sync.Once
	s.hook = func(op, key string, call func() error) error {
		if op == "Create" && strings.Contains(key, "/data/") {
			once.Do(func() {
				orders, _ := s.loadTable()
				writer, err := orders.NewWriter(s.ctx, lake.Layout{})
				s.must(err)
				moved := map[checkpoint.Partition]checkpoint.Position{{Topic: "orders"}: {Next: 1}}
				s.must(writer.Commit(s.ctx, checkpoint.NewMove(nil, moved)))
			})
		}
		return call()
	}
	inCatalog := table(`"catalog": {"type": "rest", "uri": "http://127.0.0.1:1"}`)
	s.fails(job(s.fromCSV("id,note\n1,job\n"), inCatalog), "give the writer the pipeline's warehouse")
	s.expectTable(2, "{id:1,note:old}")
}
