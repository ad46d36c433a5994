package stream_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"lakefeed/stream/admin"

	"github.com/twmb/franz-go/pkg/kgo"
)

const unavailable = `"__debezium_unavailable_value"`

func insert(id int, row string) string { return change("t", "c", id, "null", row) }

func update(id int, row string) string { return change("t", "u", id, "null", row) }

// typed wraps an insert in Connect's schema, with one field after the key.
func typed(id int, field, value string) string {
	row := `{"type":"struct","field":"after","fields":[{"type":"int32","field":"id"},{"field":"v",` + field + `}]}`
	key, payload, _ := strings.Cut(insert(id, fmt.Sprintf(`{"id":%d,"v":%s}`, id, value)), " => ")
	return key + ` => {"schema":{"type":"struct","fields":[` + row + `]},"payload":` + payload + "}"
}

func canal(kind, rest string) string {
	return `{"database":"shop","table":"t","pkNames":["id"],"type":"` + kind + `",` + rest + "}"
}

const chosenLetters = "onError: deadLetter"

// restart stands between records that two lives of the daemon read.
const restart = "restart"

func TestChanges(t *testing.T) {
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	atPosition := func(event string) string { return strings.Replace(event, `"db"`, `"lsn":77,"db"`, 1) }
	for name, c := range map[string]struct {
		format, lake, more string
		records            []string
		want, dead         []string
	}{
		"a delete has only the key": {
			lake: "partitionBy: [day(at)]",
			records: []string{
				insert(1, `{"id":1,"at":"2026-01-05T10:00:00Z"}`), restart,
				change("t", "d", 1, `{"id":1}`, "null"),
			},
		},
		"an update moves the partition": {
			lake:    "partitionBy: [region]",
			records: []string{insert(1, `{"id":1,"region":"east"}`), restart, update(1, `{"id":1,"region":"west"}`)},
			want:    []string{`{"id":1,"region":"west"}`},
		},
		"an update changes the key": {
			records: []string{insert(1, `{"id":1}`), restart, change("t", "u", 2, `{"id":1}`, `{"id":2}`)},
			want:    []string{`{"id":2}`},
		},
		"long text is left out": {
			records: []string{
				insert(1, `{"id":1,"text":"long","n":1}`), restart,
				update(1, `{"id":1,"text":`+unavailable+`,"n":2}`), restart,
				update(1, `{"id":1,"text":`+unavailable+`,"n":3}`),
			},
			want: []string{`{"id":1,"text":"long","n":3}`},
		},
		"long text follows a new key": {
			records: []string{
				insert(1, `{"id":1,"text":"long"}`), restart,
				atPosition(change("t", "d", 1, `{"id":1}`, "null")), `{"id":1} =>`,
				atPosition(insert(2, `{"id":2,"text":`+unavailable+`}`)),
			},
			want: []string{`{"id":2,"text":"long"}`},
		},
		"long text has no stored row": {
			more:    chosenLetters,
			records: []string{insert(1, `{"id":1,"text":"a"}`), update(2, `{"id":2,"text":`+unavailable+`}`)},
			want:    []string{`{"id":1,"text":"a"}`}, dead: []string{"leaves its value out"},
		},
		"a tombstone follows a delete": {
			records: []string{
				insert(1, `{"id":1}`), restart,
				change("t", "d", 1, "null", "null"), restart, `{"id":1} =>`,
			},
		},
		"a tombstone deletes plain JSON": {
			format: "json", lake: "table: shop.t, key: [id]",
			records: []string{`1 => {"id":1}`, `{"id":2} => {"id":2}`, `{"id":3}`, restart, `1 =>`, `{"id":2} =>`},
			want:    []string{`{"id":3}`},
		},
		"a truncate": {
			records: []string{
				insert(1, `{"id":1}`), restart,
				insert(2, `{"id":2}`), change("t", "t", 0, "null", "null"), restart,
				insert(3, `{"id":3}`),
			},
			want: []string{`{"id":3}`},
		},
		"null is not the default": {
			records: []string{typed(1, `"type":"string","optional":true,"default":"x"`, "null")},
			want:    []string{`{"id":1,"v":null}`},
		},
		"decimals": {
			records: []string{typed(1, decimal, `"BNI="`), typed(2, decimal, `"+y4="`)},
			want:    []string{`{"id":1,"v":12.34}`, `{"id":2,"v":-12.34}`},
		},
		"microseconds": {
			records: []string{typed(1, `"type":"int64","name":"io.debezium.time.MicroTimestamp"`, "1700000000123456")},
			want:    []string{`{"id":1,"v":"2023-11-14T22:13:20.123456"}`},
		},
		"a time": {
			records: []string{typed(1, `"type":"int64","name":"io.debezium.time.MicroTime"`, "1000")},
			want:    []string{`{"id":1,"v":"00:00:00.001"}`},
		},
		"a column widens": {
			records: []string{typed(1, `"type":"int32"`, "1"), restart, typed(2, `"type":"int64"`, "5000000000")},
			want:    []string{`{"id":1,"v":1}`, `{"id":2,"v":5000000000}`},
		},
		"a column is renamed": {
			format: "canal",
			records: []string{
				canal("INSERT", `"mysqlType":{"id":"int","a":"int"},"data":[{"id":"1","a":"1"}]`), restart,
				canal("ALTER", "\"isDdl\":true,\"sql\":\"ALTER TABLE `shop`.`t` CHANGE `a` `b` int\""), restart,
				canal("INSERT", `"mysqlType":{"id":"int","b":"int"},"data":[{"id":"2","b":"2"}]`),
			},
			want: []string{`{"id":1,"b":1}`, `{"id":2,"b":2}`},
		},
		"a dropped column keeps its history": {
			records: []string{insert(1, `{"id":1,"old":1}`), restart, insert(2, `{"id":2}`)},
			want:    []string{`{"id":1,"old":1}`, `{"id":2,"old":null}`},
		},
		"names differ in case": {
			more:    chosenLetters,
			records: []string{insert(1, `{"id":1}`), restart, insert(2, `{"ID":2}`), insert(3, `{"id":3,"ID":4}`)},
			want:    []string{`{"id":1}`, `{"id":2}`}, dead: []string{"has it twice"},
		},
		"null comes first": {
			records: []string{insert(1, `{"id":1,"n":null}`), restart, insert(2, `{"id":2,"n":5}`)},
			want:    []string{`{"id":1,"n":null}`, `{"id":2,"n":5}`},
		},
		"soft deletes": {
			more: "mode: softDelete",
			records: []string{
				insert(1, `{"id":1,"n":5}`), restart,
				change("t", "d", 1, "null", "null"), change("t", "d", 9, "null", "null"),
			},
			want: []string{`{"id":1,"n":5,"_deleted":true}`},
		},
		"a change log": {
			more: "mode: changeLog, columns: {metadata: [offset], drop: [secret]}",
			records: []string{
				insert(1, `{"id":1,"secret":5}`), restart,
				change("t", "d", 1, "null", "null"), `{"id":1} =>`,
			},
			want: []string{`{"id":1,"_kafka_offset":0,"_op":"insert"}`, `{"id":1,"_kafka_offset":1,"_op":"delete"}`},
		},
		"GoldenGate sends only what changed": {
			format: "ogg",
			records: []string{
				`{"table":"shop.t","op_type":"I","primary_keys":["id"],"after":{"id":1,"a":1,"b":1}}`, restart,
				`{"table":"shop.t","op_type":"U","primary_keys":["id"],"before":{"id":1},"after":{"id":2,"b":null}}`,
			},
			want: []string{`{"id":2,"a":1,"b":null}`},
		},
	} {
		for _, variant := range []string{"position", "vectors", "rewrite", "paimon", "hudi", "one life"} {
			t.Run(name+"/"+variant, func(t *testing.T) {
				w := newWorld(t, "debezium", 1)
				w.lake = c.lake
				w.more = c.more
				if c.format != "" {
					w.format = c.format
				}
				if variant == "paimon" {
					// It has no partition transforms.
					w.tableFormat, w.lake = variant, strings.Replace(w.lake, "day(at)", "at", 1)
				} else if variant == "hudi" {
					w.tableFormat = variant
				} else if variant != "one life" {
					w.lake = strings.TrimPrefix(w.lake+", iceberg: {deletes: "+variant+"}", ", ")
				}
				for _, text := range c.records {
					if text != restart {
						w.send(text)
					} else if variant != "one life" {
						w.catchUp()
					}
				}
				w.catchUp()
				w.expect("shop.t", c.want...)
				w.expectDead(c.dead...)
				w.expectDifferences()
				if offsets, err := admin.Offsets(t.Context(), w.connect()); err != nil || offsets[0].Lag != 0 {
					t.Errorf("got %+v, %v", offsets, err)
				}
			})
		}
	}
}

func TestBadRecordIsOneDeadLetterThroughACrash(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.send(`{"n":1}`, `{"n":"abc"}`, `{"n":3}`)
	w.crash(isCommit)
	w.expectDead(`"offset":1`)
	w.catchUp()
	w.expect(plainTable, `{"n":1}`, `{"n":3}`)
	w.expectDead(`"offset":1,"reason":"column n: \"abc\" does not fit the type long`)
}

func TestTruncateAcrossPartitionsStops(t *testing.T) {
	w := newWorld(t, "debezium", 2)
	w.sendTo(1, insert(1, `{"id":1}`))
	w.catchUp()
	w.send(change("t", "t", 0, "null", "null"), insert(3, `{"id":3}`))
	w.mustFail(w.run(), "several partitions", "truncates: apply")
	w.expect("shop.t", `{"id":1}`)
	w.more = "truncates: apply"
	w.catchUp()
	w.expect("shop.t", `{"id":3}`)
}

func TestIncompatibleChangeStopsOnlyItsTable(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.send(typed(1, `"type":"int32"`, "1"), typed(2, `"type":"string"`, `"2"`),
			change("other", "c", 1, "null", `{"id":1}`))
		for range 2 {
			w.mustFail(w.run(), "table shop.t stopped at offset 1", `declare it as "int"`)
			w.expect("shop.t", `{"id":1,"v":1}`)
			w.expect("shop.other", `{"id":1}`)
		}
		w.more = "columns: {types: {v: int}}"
		w.catchUp()
		w.expect("shop.t", `{"id":1,"v":1}`, `{"id":2,"v":2}`)
		w.expect("shop.other", `{"id":1}`)
	})
}

func TestAvroWaitsForItsRegistry(t *testing.T) {
	w := newWorld(t, "avro", 1)
	var requests atomic.Int32
	registry := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/schemas/ids/7":
			http.Error(reply, `{"error_code":40403}`, http.StatusNotFound)
		case requests.Add(1) < 4:
			reply.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprintf(reply, `{"schema":%q}`, `{"type":"record","name":"R","fields":[{"name":"id","type":"int"}]}`)
		}
	}))
	defer registry.Close()
	w.more = fmt.Sprintf("schemaRegistry: {url: %q}", registry.URL)
	w.send("\x00\x00\x00\x00\x07\x02", "\x00\x00\x00\x00\x08\x02")
	w.catchUp()
	w.expect(plainTable, `{"id":1}`)
	w.expectDead("schema 8")
}

func TestKeyChangeWaitsForItsInsert(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.more = "commit: {interval: 10ms}"
	w.send(insert(1, `{"id":1,"text":"long"}`))
	for _, half := range records(change("t", "d", 1, `{"id":1}`, "null"), `{"id":1} =>`) {
		half.Headers = []kgo.RecordHeader{
			{Key: "other", Value: []byte("x")},
			{Key: "__debezium.newkey", Value: []byte(`{"id":2}`)},
		}
		w.broker.Produce(topic, 0, half)
		w.catchUp()
		w.expect("shop.t", `{"id":1,"text":"long"}`)
	}
	pipeline, stop := w.start()
	w.await("the delete to be read", func() bool { return pipeline.Status().Commits > 0 })
	w.send(insert(2, `{"id":2,"text":`+unavailable+`}`))
	w.await("the insert", func() bool { return pipeline.Status().Records == 3 })
	w.must(stop())
	w.expect("shop.t", `{"id":2,"text":"long"}`)
	w.expectDead()
}
