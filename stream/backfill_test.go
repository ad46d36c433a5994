package stream_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakefeed/batch"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/stream/admin"
)

// backfillJob loads a JSONL file into shop.orders of a world's warehouse.
type backfillJob struct {
	w    *world
	file string
	// hook stands between the job and both of its stores.
	hook  storetest.Hook
	notes string
}

func (w *world) newBackfill(lines ...string) *backfillJob {
	j := &backfillJob{w: w, file: filepath.Join(w.TempDir(), "export.jsonl")}
	w.must(os.WriteFile(j.file, []byte(strings.Join(lines, "\n")), 0o600))
	j.hook = func(_, _ string, call func() error) error { return call() }
	return j
}

// at has something happen once, just before the job's first request that matches.
func (j *backfillJob) at(matches func(op, key string) bool, happen func()) *backfillJob {
	var done atomic.Bool
	inner := j.hook
	j.hook = func(op, key string, call func() error) error {
		if matches(op, key) && !done.Swap(true) {
			happen()
		}
		return inner(op, key, call)
	}
	return j
}

// These three match a job that begins to read its source, that is about to write rows, and that commits.
func backfillReads(_, key string) bool { return key == "export.jsonl" }

func backfillWrites(op, key string) bool {
	return op == "PutIfAbsent" && strings.HasPrefix(key, "_lakefeed/")
}

func backfillCommits(op, key string) bool {
	return op == "PutIfAbsent" && strings.HasPrefix(key, "shop")
}

func (j *backfillJob) try(parameters string) error {
	w := j.w
	options := batch.Options{
		Datasources: map[string]configs.Datasource{"export": {Type: "local", Root: filepath.Dir(j.file)}},
		OpenStore: func(_ context.Context, d configs.Datasource) (store.Store, error) {
			if d.Root == "warehouse" {
				return storetest.Intercept(w.store, j.hook), nil
			}
			files, err := local.Open(d.Root)
			return storetest.Intercept(files, j.hook), err
		},
		OpenWarehouse: map[string]func(store.Store, configs.Lake) lake.Warehouse{
			w.tableFormat: func(on store.Store, _ configs.Lake) lake.Warehouse { return w.warehouse(on) },
		},
	}
	job, err := batch.Load("job.json", fmt.Appendf(nil, `{"steps": [
		{"stepType": "oss", "parameter": {"datasource": "export", "object": "export.jsonl", "fileFormat": "jsonl",
			"column": [{"name": "id", "type": "long"}, {"name": "note", "type": "string"}]}},
		{"stepType": %q, "parameter": {"warehouse": "warehouse", "table": "shop.orders", %s}}]}`,
		w.tableFormat, parameters), options)
	if err != nil {
		return err
	}
	summary, err := job.Run(w.Context(), batch.Streams{})
	j.notes = strings.Join(summary.Notes, "\n")
	return err
}

func (j *backfillJob) run(parameters string) {
	j.w.Helper()
	j.w.must(j.try(parameters))
	for object := range j.w.store.List(j.w.Context(), "_lakefeed/_backfills/running/") {
		j.w.Errorf("the job left %s", object.Key)
	}
}

func noted(id int, note string) string { return fmt.Sprintf(`{"id":%d,"note":%q}`, id, note) }

func notedRange(from, to int, note string) (rows []string) {
	for id := from; id < to; id++ {
		rows = append(rows, noted(id, note))
	}
	return rows
}

func putNote(id int, note string) string { return change("orders", "u", id, "null", noted(id, note)) }

func deleteNote(id int) string {
	return change("orders", "d", id, fmt.Sprintf(`{"id":%d}`, id), "null")
}

// streams returns a whole life of the daemon, with these records.
func (w *world) streams(texts ...string) func() {
	return func() {
		w.send(texts...)
		w.catchUp()
	}
}

const backfillUpsert = `"writeMode": "upsert", "key": ["id"]`

func TestTheStreamsChangesWinOverABackfill(t *testing.T) {
	for _, parameters := range []string{
		`"writeMode": "append"`, `"writeMode": "upsert"`, `"writeMode": "overwrite"`,
	} {
		inEachFormatBelow(t, parameters, func(w *world) {
			w.streams(putNote(1, "seed"), putNote(2, "seed"), putNote(3, "seed"), putNote(9, "seed"))()
			// The table has no row 4 or 5 yet, so their deletes leave no trace in it.
			w.newBackfill(notedRange(1, 7, "export")...).
				at(backfillReads, w.streams(putNote(1, "first"), deleteNote(2), deleteNote(4), putNote(7, "new"))).
				at(backfillWrites, w.streams(putNote(1, "second"), putNote(4, "back"), deleteNote(5))).
				run(parameters)
			want := []string{
				noted(1, "second"), noted(3, "export"), noted(4, "back"), noted(6, "export"), noted(7, "new"),
			}
			if !strings.Contains(parameters, "overwrite") {
				want = append(want, noted(9, "seed"))
			}
			w.expect("shop.orders", want...)

			// The daemon goes on from where it was.
			w.streams(deleteNote(1))()
			w.expect("shop.orders", want[1:]...)
		})
	}
}

// inEachFormatBelow is inEachFormat as a named subtest, for Debezium's events in one partition.
func inEachFormatBelow(t *testing.T, name string, test func(*world)) {
	t.Run(name, func(t *testing.T) { inEachFormat(t, "debezium", 1, test) })
}

func TestTheStreamTruncatesDuringABackfill(t *testing.T) {
	const truncate = `{"source":{"db":"shop","schema":"public","table":"orders"},"op":"t"}`
	for name, seed := range map[string][]string{"a table": {putNote(1, "seed")}, "no table yet": nil} {
		inEachFormatBelow(t, name, func(w *world) {
			w.streams(seed...)()
			w.newBackfill(notedRange(1, 4, "export")...).
				at(backfillWrites, w.streams(truncate, putNote(3, "after"))).
				run(backfillUpsert)
			w.expect("shop.orders", noted(3, "after"))
		})
	}
}

func TestTheStreamCreatesTheTableDuringABackfill(t *testing.T) {
	for name, moment := range map[string]func(op, key string) bool{
		"as the job writes": backfillWrites, "as the job commits": backfillCommits,
	} {
		inEachFormatBelow(t, name, func(w *world) {
			w.newBackfill(notedRange(1, 5, "export")...).
				at(moment, w.streams(deleteNote(1), putNote(2, "stream"), deleteNote(3))).
				run(backfillUpsert)
			w.expect("shop.orders", noted(2, "stream"), noted(4, "export"))
		})
	}
	inEachFormatBelow(t, "as the job reads", func(w *world) {
		w.newBackfill(notedRange(1, 4, "export")...).
			at(backfillReads, w.streams(putNote(2, "stream"), deleteNote(3))).
			run(backfillUpsert)
		w.expect("shop.orders", noted(1, "export"), noted(2, "stream"))
	})
}

// The daemon has opened the table before the job, and found that it has no columns.
func TestDeletesForATableThatOnlyABackfillHas(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.more, w.lake = "commit: {interval: 10ms}", "table: shop.orders"
		pipeline, stop := w.start()
		sent := int64(0)
		deletes := func(id int) {
			w.send(deleteNote(id))
			sent++
			w.await("the delete's commit", func() bool { return pipeline.Status().Records >= sent })
		}
		deletes(99)
		w.newBackfill(notedRange(1, 4, "export")...).at(backfillWrites, func() { deletes(1) }).run(backfillUpsert)
		w.expect("shop.orders", notedRange(2, 4, "export")...)
		w.must(stop())
	})
}

func TestDeletesAfterABackfillHasCreatedTheTable(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.more, w.lake = "commit: {interval: 10ms}", "table: shop.orders"
		pipeline, stop := w.start()
		w.send(deleteNote(99))
		w.await("the first commit", func() bool { return pipeline.Status().Records >= 1 })
		w.newBackfill(notedRange(1, 3, "export")...).run(backfillUpsert)
		w.send(deleteNote(1))
		w.await("the second commit", func() bool { return pipeline.Status().Records >= 2 })
		w.must(stop())
		w.expect("shop.orders", noted(2, "export"))
	})
}

func TestTheStreamAddsAColumnDuringABackfill(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.streams(putNote(1, "seed"))()
		wider := `{"id":2,"note":"wider","size":3}`
		job := w.newBackfill(notedRange(1, 4, "export")...).
			at(backfillWrites, w.streams(deleteNote(3), change("orders", "u", 2, "null", wider)))
		job.run(backfillUpsert)
		w.expect("shop.orders", `{"id":1,"note":"export","size":null}`, wider)
		if !strings.Contains(job.notes, "read its source again") {
			w.Errorf("the notes are %q", job.notes)
		}
	})
}

func TestAnOverwriteKeepsWhatALogGainsMeanwhile(t *testing.T) {
	for parameters, want := range map[string][]string{
		`"replace": "table"`:      {noted(3, "a"), noted(4, "a"), noted(5, "b")},
		`"replace": "partitions"`: {noted(2, "b"), noted(3, "a"), noted(4, "a"), noted(5, "b")},
	} {
		t.Run(parameters, func(t *testing.T) {
			inEachFormat(t, "json", 1, func(w *world) {
				w.lake = "table: shop.orders, partitionBy: [note]"
				w.streams(noted(1, "a"), noted(2, "b"))()
				w.newBackfill(noted(3, "a")).
					at(backfillWrites, w.streams(noted(4, "a"), noted(5, "b"))).
					run(`"writeMode": "overwrite", ` + parameters)
				w.expect("shop.orders", want...)
			})
		})
	}
}

// The journal has this commit, and the table does not.
func TestABackfillIgnoresACommitThatFailed(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.streams(putNote(1, "seed"))()
		w.newBackfill(notedRange(1, 3, "export")...).at(backfillWrites, func() {
			w.streams(putNote(1, "landed"))()
			w.hook = func(op, key string, call func() error) error {
				if backfillCommits(op, key) {
					return errors.New("the daemon died")
				}
				return call()
			}
			w.send(deleteNote(2))
			w.mustFail(w.run(), "the daemon died")
			w.hook = nil
		}).run(backfillUpsert)
		w.expect("shop.orders", noted(1, "landed"), noted(2, "export"))
		w.catchUp()
		w.expect("shop.orders", noted(1, "landed"))
	})
}

func TestABackfillFinishesBesideABusyDaemon(t *testing.T) {
	inEachFormat(t, "debezium", 2, func(w *world) {
		const keys = 50
		w.more = "commit: {interval: 10ms}"
		w.streams(putNote(0, "seed"))()
		_, stop := w.start()
		model, sent := notedRange(0, keys, "export"), 0
		job := w.newBackfill(model...)
		// Each try to commit gives the daemon new records, and time for many commits.
		job.hook = func(op, key string, call func() error) error {
			if backfillWrites(op, key) || backfillCommits(op, key) {
				for range 5 {
					id := sent % keys
					sent++
					model[id] = noted(id, fmt.Sprint(sent))
					w.sendTo(int32(id%2), putNote(id, fmt.Sprint(sent)))
					time.Sleep(50 * time.Millisecond)
				}
			}
			return call()
		}
		w.must(job.try(`"writeMode": "overwrite"`))
		w.must(stop())
		w.catchUp()
		w.expect("shop.orders", model...)
	})
}

func TestAnOldExportLeavesTheStreamsRows(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.streams(putNote(1, "stream"))()
		job := w.newBackfill(notedRange(1, 3, "export")...)
		yesterday := time.Now().Add(-24 * time.Hour)
		w.must(os.Chtimes(job.file, yesterday, yesterday))

		w.mustFail(job.try(`"writeMode": "overwrite"`), "export.jsonl is from", `"writeMode": "upsert"`)
		w.expect("shop.orders", noted(1, "stream"))
		job.run(backfillUpsert)
		w.expect("shop.orders", noted(1, "stream"), noted(2, "export"))
		if !strings.Contains(job.notes, "1 rows were left out") {
			w.Errorf("the notes are %q", job.notes)
		}

		w.newBackfill(noted(1, "fresh"), noted(3, "fresh")).run(backfillUpsert + `, "streamedRows": "keep"`)
		w.expect("shop.orders", noted(1, "stream"), noted(2, "export"), noted(3, "fresh"))
		job.run(`"writeMode": "overwrite", "streamedRows": "replace"`)
		w.expect("shop.orders", notedRange(1, 3, "export")...)
	})
}

func TestRewindingRemovesWhatAnOldExportBroughtBack(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.streams(putNote(1, "stream"), deleteNote(2))()
		w.newBackfill(notedRange(1, 4, "export")...).run(backfillUpsert)
		_, _, err := admin.Reset(w.Context(), w.connect(), admin.ResetRequest{Rewind: true})
		w.must(err)
		w.catchUp()
		w.expect("shop.orders", noted(1, "stream"), noted(3, "export"))
	})
}
