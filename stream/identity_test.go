package stream_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/stream"
	"lakefeed/stream/admin"
)

// keyed returns a Debezium event of shop.t with the given Kafka key, which may be empty.
func keyed(key, op, before, after string) string {
	_, value, _ := strings.Cut(change("t", op, 0, before, after), " => ")
	if key == "" {
		return value
	}
	return key + " => " + value
}

func onServer(name, event string) string {
	return strings.Replace(event, `"source":{`, `"source":{"name":"`+name+`",`, 1)
}

func (w *world) remove(name string) {
	w.Helper()
	folder := strings.Replace(name, ".", "/", 1) + "/"
	if w.tableFormat == "paimon" {
		folder = strings.Replace(folder, "/", ".db/", 1)
	}
	w.must(store.DeleteAll(w.Context(), w.store, folder))
}

func TestServersStayApart(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		// The third is like the second, as the fast path would take it.
		w.send(onServer("eu", row("t", 1)), onServer("eu", row("t", 2)),
			onServer("us", insert(2, `{"id":2}`)), row("other", 1))
		for range 2 {
			w.mustFail(w.run(), "table shop.t stopped at offset 2", `"us/shop.public.t": "{server}_{database}.{table}"`)
			w.expect("shop.other", `{"id":1}`)
		}
		w.more = `tables: {rename: {"*": "shop.{table}"}}`
		w.mustFail(w.run(), "the servers eu and us")
		w.more = `tables: {rename: {"us/shop.public.t": "{server}_{database}.{table}"}}`
		w.catchUp()
		w.expect("shop.t", `{"id":1}`, `{"id":2}`)
		w.expect("us_shop.t", `{"id":2}`)
		w.expectDifferences()
	})
}

func TestServersMergeWhenToldTo(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.send(onServer("eu", row("t", 1)), onServer("us", row("t", 2)))
		w.mustFail(w.run(), `"*/shop.public.t": "shop.t"`)
		w.more = `tables: {rename: {"*/shop.public.t": "shop.t"}}`
		w.catchUp()
		w.expect("shop.t", `{"id":1}`, `{"id":2}`)
	})
}

func TestServersOfTwoPipelinesStayApart(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.send(onServer("eu", insert(1, `{"id":1,"v":"eu"}`)))
		w.catchUp()
		// Without its low mark, the pipeline knows no more of the table than another would.
		w.must(stream.Forget(w.Context(), w.store, "test"))
		w.broker.CreateTopic("us", 1)
		w.broker.Produce("us", 0, record(onServer("us", insert(1, `{"id":1,"v":"us"}`))))
		w.kafka = "topics: [us]"
		w.mustFail(w.run(), "the servers eu and us")
		w.expect("shop.t", `{"id":1,"v":"eu"}`)
	})
}

func TestKeyChangeBeforeTheFirstCommitHalts(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.send(insert(1, `{"id":1,"zone":"a"}`), insert(2, `{"id":2,"zone":"a"}`), insert(3, `{"id":3,"zone":"a"}`),
			update(2, `{"id":2,"zone":"c"}`), change("t", "d", 3, `{"id":3,"zone":""}`, "null"),
			keyed(`{"id":1,"zone":"b"}`, "c", "null", `{"id":1,"zone":"b"}`))
		w.mustFail(w.run(), "stopped at offset 5", "set key: [id, zone] and remove the table")
		w.lake = "key: [id, zone]"
		w.remove("shop.t")
		w.catchUp()
		w.expect("shop.t", `{"id":1,"zone":"a"}`, `{"id":1,"zone":"b"}`, `{"id":2,"zone":"c"}`)
		w.expectDifferences()
	})
}

func TestDroppedKeyHalts(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.send(insert(1, `{"id":1,"v":1}`), insert(2, `{"id":2,"v":1}`), keyed("", "c", "null", `{"id":1,"v":2}`))
		w.mustFail(w.run(), "stopped at offset 2", "no key any more", "mode: changeLog")
		w.expect("shop.t", `{"id":1,"v":1}`, `{"id":2,"v":1}`)
		w.more = "mode: changeLog"
		w.remove("shop.t")
		w.catchUp()
		w.expect("shop.t",
			`{"id":1,"v":1,"_op":"insert"}`, `{"id":2,"v":1,"_op":"insert"}`, `{"id":1,"v":2,"_op":"insert"}`)
	})
}

func TestDroppedKeyHaltsCanal(t *testing.T) {
	w := newWorld(t, "canal", 1)
	event := canal("INSERT", `"mysqlType":{"id":"int"},"data":[{"id":"1"}]`)
	w.send(event, strings.Replace(event, `["id"]`, "null", 1))
	w.mustFail(w.run(), "stopped at offset 1", "no key any more")
}

// The source's key is id and the table's is code. Events have PostgreSQL's default old rows.
func TestAnotherKeyThanTheSourcesFollowsItsRows(t *testing.T) {
	for _, mode := range []string{"mirror", "softDelete"} {
		t.Run(mode, func(t *testing.T) {
			inEachFormat(t, "debezium", 1, func(w *world) {
				w.lake, w.more = "key: [code]", "mode: "+mode
				random, codes, texts := rand.New(rand.NewPCG(1, 2)), map[int]int{}, map[int]string{}
				freeCode := func() int {
					for {
						code, taken := random.IntN(30), false
						for _, other := range codes {
							taken = taken || other == code
						}
						if !taken {
							return code
						}
					}
				}
				for step := range 240 {
					id := 1 + random.IntN(12)
					switch _, exists := codes[id]; {
					case !exists:
						codes[id], texts[id] = freeCode(), fmt.Sprint("text ", step)
						w.send(insert(id, fmt.Sprintf(`{"id":%d,"code":%d,"text":%q}`, id, codes[id], texts[id])))
					case random.IntN(3) == 0:
						delete(codes, id)
						w.send(change("t", "d", id, fmt.Sprintf(`{"id":%d,"code":0,"text":""}`, id), "null"),
							fmt.Sprintf(`{"id":%d} =>`, id))
					default:
						if random.IntN(2) == 0 {
							codes[id] = freeCode()
						}
						w.send(update(id, fmt.Sprintf(`{"id":%d,"code":%d,"text":%s}`, id, codes[id], unavailable)))
					}
					if step%40 == 39 {
						w.catchUp()
					}
				}
				live := 0
				for _, line := range w.rows("shop.t") {
					if strings.HasSuffix(line, `"_deleted":true}`) {
						continue
					}
					live++
					var id int
					_, err := fmt.Sscanf(line, `{"id":%d`, &id)
					w.must(err)
					want := fmt.Sprintf(`{"id":%d,"code":%d,"text":%q`, id, codes[id], texts[id])
					if !strings.HasPrefix(line, want) {
						w.Errorf("got %s, want %s", line, want)
					}
				}
				if live != len(codes) {
					w.Errorf("the table has %d rows, want %d", live, len(codes))
				}
				w.expectDifferences()
			})
		})
	}
}

func TestRowsMaySwapTheTablesKey(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.lake = "key: [code]"
		w.send(insert(1, `{"id":1,"code":"x"}`), insert(2, `{"id":2,"code":"y"}`))
		w.catchUp()
		w.send(update(1, `{"id":1,"code":"y"}`), update(2, `{"id":2,"code":"x"}`))
		w.catchUp()
		w.expect("shop.t", `{"id":1,"code":"y"}`, `{"id":2,"code":"x"}`)
	})
}

func TestMergedShardsKeepTheirRows(t *testing.T) {
	shard := func(name string) string { return `{"id":1,"__dbz__physicalTableIdentifier":"` + name + `"}` }
	inEachFormat(t, "debezium", 1, func(w *world) {
		for _, name := range []string{"a", "b", "c", "d"} {
			w.send(keyed(shard(name), "c", "null", `{"id":1,"v":1}`))
		}
		w.catchUp()
		w.send(keyed(shard("a"), "u", "null", `{"id":1,"v":2}`),
			keyed(shard("c"), "d", `{"id":1}`, "null"), shard("d")+" =>")
		w.catchUp()
		w.expect("shop.t",
			`{"id":1,"v":2,"__dbz__physicalTableIdentifier":"a"}`,
			`{"id":1,"v":1,"__dbz__physicalTableIdentifier":"b"}`)
		w.expectDifferences()
	})
}

func TestTableWithoutAShardColumnTakesOnlyItsOwnShard(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.send(insert(1, `{"id":1}`),
		keyed(`{"id":2,"__dbz__physicalTableIdentifier":"eu.public.t"}`, "c", "null", `{"id":2}`),
		keyed(`{"id":2,"__dbz__physicalTableIdentifier":"second"}`, "c", "null", `{"id":2}`))
	w.mustFail(w.run(), "stopped at offset 2", "merges shards")
	w.expect("shop.t", `{"id":1}`, `{"id":2}`)
}

func TestLoneTombstoneDeletesAfterARestart(t *testing.T) {
	inEachFormat(t, "debezium", 2, func(w *world) {
		w.send(row("t", 1), row("t", 2))
		w.sendTo(1, row("t", 3))
		w.catchUp()
		w.send(`{"id":1} =>`)
		w.sendTo(1, `{"id":3} =>`)
		w.catchUp()
		w.expect("shop.t", `{"id":2}`)
		w.expectDifferences()
	})
}

func TestTombstoneOfAnotherTableDeletesNothing(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.more = "tables: {exclude: [shop.other]}"
	w.send(row("t", 1), change("other", "d", 1, `{"id":1}`, "null"))
	w.catchUp()
	w.send(`{"id":1} =>`)
	w.catchUp()
	w.expect("shop.t", `{"id":1}`)
	w.expectDead()
}

func TestGoldenGateWithoutKeyNames(t *testing.T) {
	event := func(key, op, image string) string {
		return key + ` => {"table":"shop.t","op_type":"` + op + `",` + image + "}"
	}
	inEachFormat(t, "ogg", 1, func(w *world) {
		w.send(event("x_y_1", "I", `"after":{"n":1,"zone":"x_y","v":5}`),
			event("x_y_2", "I", `"after":{"n":2,"zone":"x_y","v":2}`))
		w.catchUp()
		w.send(event("x_y_1", "U", `"after":{"n":1,"zone":"x_y","v":6}`),
			event("x_y_2", "D", `"before":{"n":2,"zone":"x_y"}`))
		w.catchUp()
		w.expect("shop.t", `{"n":1,"zone":"x_y","v":6}`)

		w.send(strings.Replace(event("1", "I", `"after":{"id":1,"count":1}`), "shop.t", "shop.unclear", 1))
		w.mustFail(w.run(), "table shop.unclear stopped", "lake.key")
		w.more = "tables: {overrides: [{match: shop.unclear, key: [id]}]}"
		w.catchUp()
		w.expect("shop.unclear", `{"id":1,"count":1}`)
	})
}

func TestTableIsNotBuiltAgainFromAPartOfItsRecords(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.send(row("t", 1), row("t", 2), row("other", 1))
		w.catchUp()
		w.broker.DeleteRecords(topic, 0, 1)
		w.remove("shop.t")
		for id := 2; id <= 3; id++ {
			w.send(row("t", id+1), row("other", id))
			w.mustFail(w.run(), "table shop.t is gone", "offsets 0-0",
				"lakefeed offsets reset -c test.yaml --pipeline test --to earliest")
			w.expect("shop.t")
			w.expect("shop.other", numbered(1, id+1)...)
		}
		_, _, err := admin.Reset(w.Context(), w.connect(), admin.ResetRequest{})
		w.must(err)
		w.catchUp()
		w.expect("shop.t", numbered(2, 5)...)
		w.expect("shop.other", numbered(1, 4)...)
	})
}

func TestOnlyTableIsNotBuiltAgainFromAPartOfItsRecords(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.lake = "table: shop.t"
	w.send(numbered(0, 3)...)
	w.catchUp()
	w.broker.DeleteRecords(topic, 0, 2)
	w.remove("shop.t")
	w.mustFail(w.run(), "table shop.t is gone")
	w.lake = "table: shop.renamed"
	for range 2 {
		w.mustFail(w.run(), "table shop.renamed", "offsets 0-1")
	}
	_, _, err := admin.Reset(w.Context(), w.connect(), admin.ResetRequest{})
	w.must(err)
	w.catchUp()
	w.expect("shop.renamed", `{"id":2}`)
}

func TestRemovedTableThatIsExcludedIsForgotten(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.send(row("t", 1), row("other", 1))
	w.catchUp()
	w.broker.DeleteRecords(topic, 0, 1)
	w.remove("shop.t")
	w.more = "tables: {exclude: [shop.t]}"
	w.catchUp()
	w.expect("shop.other", `{"id":1}`)
}
