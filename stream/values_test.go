package stream_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefeed/stream/deadletter"
)

func leavesOutText(id, n int) string {
	return update(id, fmt.Sprintf(`{"id":%d,"text":%s,"n":%d}`, id, unavailable, n))
}

// misfit sets the text, and cannot be applied until the column n is dropped.
func misfit(id int) string { return update(id, fmt.Sprintf(`{"id":%d,"text":"new","n":"x"}`, id)) }

func first(id int) string { return insert(id, fmt.Sprintf(`{"id":%d,"text":"old","n":0}`, id)) }

func TestMisfitHaltsAKeyedTable(t *testing.T) {
	for name, bad := range map[string]string{
		"type":  misfit(1),
		"size":  update(1, `{"id":1,"text":"`+strings.Repeat("long ", 1000)+`"}`),
		"depth": update(1, `{"id":1,"deep":`+strings.Repeat("[", 70)+strings.Repeat("]", 70)+`}`),
	} {
		t.Run(name, func(t *testing.T) {
			inEachFormat(t, "debezium", 1, func(w *world) {
				w.more = "maxRecordSize: 2KiB"
				w.send(first(1), "garbage", bad, leavesOutText(1, 2))
				w.mustFail(w.run(), "table shop.t stopped at offset 2", "onError: deadLetter")
				w.expect("shop.t", `{"id":1,"text":"old","n":0}`)
				w.expectDead(`"offset":1`)
			})
		})
	}
}

func TestMisfitHaltsKeyedJSON(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.lake = "key: [id]"
	w.send(`{"id":1,"n":1}`, `{"n":2}`, `{"id":1,"n":"x"}`)
	w.mustFail(w.run(), "stopped at offset 2")
	w.expectDead("key column id is missing")
}

func TestNoGapIsFilledAcrossADeadLetter(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint("restarts ", restarts), func(t *testing.T) {
			inEachFormat(t, "debezium", 1, func(w *world) {
				w.more = chosenLetters
				for _, texts := range [][]string{
					{first(1), first(2), first(3)},
					{misfit(1), misfit(2)},
					{update(2, `{"id":2,"text":"whole","n":1}`)},
					{leavesOutText(1, 2), leavesOutText(2, 2), leavesOutText(3, 2)},
				} {
					w.send(texts...)
					if restarts {
						w.catchUp()
					}
				}
				w.catchUp()
				w.expect("shop.t",
					`{"id":1,"text":"old","n":0}`, `{"id":2,"text":"whole","n":2}`, `{"id":3,"text":"old","n":2}`)
				w.expectDead(`"offset":3`, `"offset":4`, "change at offset 3 is a dead letter")
				w.expectReplay("[kept kept kept]")

				w.more = "columns: {drop: [n]}"
				w.expectReplay("[applied superseded applied]")
				w.expect("shop.t",
					`{"id":1,"text":"new","n":null}`, `{"id":2,"text":"whole","n":2}`, `{"id":3,"text":"old","n":2}`)
			})
		})
	}
}

func TestGarbageOfARowHaltsItsNextGap(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.send(first(1), `{"id":1} => {"after":{"id":1,"text":"ne`, leavesOutText(1, 2))
	w.mustFail(w.run(), "stopped at offset 2", "change at offset 1 is a dead letter")
	w.expect("shop.t", `{"id":1,"text":"old","n":0}`)
}

func TestGapWithoutAStoredValueWaitsForIt(t *testing.T) {
	inEachFormat(t, "debezium", 2, func(w *world) {
		w.lake, w.more = "table: shop.t", "commit: {interval: 20ms}"
		w.send(first(1), leavesOutText(1, 1), leavesOutText(2, 1), first(3))
		w.mustFail(w.run(), "stopped at offset 2", "no earlier value", "batch job")
		w.expect("shop.t", `{"id":1,"text":"old","n":1}`)
		w.expectDead()

		pipeline, stop := w.start()
		w.await("the halt", func() bool { return len(pipeline.Status().Halted) > 0 })
		w.tamper("shop.t", true, false, `{"id":2,"text":"loaded","n":0}`)
		w.await("the table to go on", func() bool { return len(w.rows("shop.t")) == 3 })
		w.must(stop())
		w.expect("shop.t",
			`{"id":1,"text":"old","n":1}`, `{"id":2,"text":"loaded","n":1}`, `{"id":3,"text":"old","n":0}`)
	})
}

func TestGapIsNeverFilledWithNull(t *testing.T) {
	for name, stored := range map[string]string{"no column": `{"id":1,"n":0}`, "null": `{"id":1,"n":0,"text":null}`} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "debezium", 1)
			if name == "null" {
				w.send(first(2))
			}
			w.send(insert(1, stored))
			w.catchUp()
			w.send(leavesOutText(1, 1))
			w.mustFail(w.run(), "column text", "no earlier value")
		})
	}
}

func TestGapThatALaterChangeMakesUpForHaltsNothing(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.send(first(1), leavesOutText(2, 1), change("t", "d", 2, `{"id":2}`, "null"), leavesOutText(3, 1), first(3))
	w.catchUp()
	w.expect("shop.t", `{"id":1,"text":"old","n":0}`, `{"id":3,"text":"old","n":0}`)
}

func TestUpdateOfARowThatWasDeletedBeforeTheBackfillHaltsNothing(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	// Each chunk is flushed by itself, and these are several.
	w.more = "commit: {size: 1KiB}"
	w.send(first(1), leavesOutText(2, 1))
	for range 5 {
		w.send(update(1, `{"id":1,"text":"`+strings.Repeat("long ", 150_000)+`"}`))
	}
	w.send(change("t", "d", 2, `{"id":2}`, "null"), first(1))
	w.catchUp()
	w.expect("shop.t", `{"id":1,"text":"old","n":0}`)
}

func TestKeyChangeThatTheTableAlreadyHasKeepsItsValues(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.send(first(9))
		w.catchUp()
		// A backfill saw the row under its third key, and another row under its first.
		w.tamper("shop.t", true, false, `{"id":3,"text":"moved","n":0}`, `{"id":1,"text":"other","n":0}`)
		move := func(from, to int) []string {
			return []string{
				change("t", "d", from, fmt.Sprintf(`{"id":%d}`, from), "null"),
				insert(to, fmt.Sprintf(`{"id":%d,"text":%s,"n":0}`, to, unavailable)),
			}
		}
		w.send(slices.Concat(move(1, 2), move(2, 3), []string{insert(1, `{"id":1,"text":"other","n":0}`)})...)
		w.catchUp()
		w.expect("shop.t",
			`{"id":1,"text":"other","n":0}`, `{"id":3,"text":"moved","n":0}`, `{"id":9,"text":"old","n":0}`)
	})
}

// The values are more than a row group, so rows are written while others are still being looked up.
func TestManyLongValuesAreFilled(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		const count = 300
		text := func(id int) string { return strings.Repeat(fmt.Sprint(id, " "), 12_000) }
		atPosition := func(event string) string { return strings.Replace(event, `"db"`, `"lsn":7,"db"`, 1) }
		for id := range count {
			w.send(insert(id, fmt.Sprintf(`{"id":%d,"text":%q}`, id, text(id))))
		}
		w.catchUp()
		// Each row moves to the key that the one after it had.
		var events, want []string
		for id := count - 1; id >= 0; id-- {
			events = append(events, atPosition(change("t", "d", id, fmt.Sprintf(`{"id":%d}`, id), "null")),
				atPosition(insert(id+1, fmt.Sprintf(`{"id":%d,"text":%s}`, id+1, unavailable))))
			want = append(want, fmt.Sprintf(`{"id":%d,"text":%q}`, id+1, text(id)))
		}
		w.send(events...)
		w.catchUp()
		w.expect("shop.t", want...)
	})
}

func TestUnwrappedEvents(t *testing.T) {
	unwrapped := func(id int, text, deleted string) string {
		return fmt.Sprintf(`{"id":%d} => {"id":%d,"text":%s,"__deleted":%q}`, id, id, text, deleted)
	}
	for _, key := range []string{"", "key: [id]"} {
		t.Run(key, func(t *testing.T) {
			inEachFormat(t, "json", 1, func(w *world) {
				w.lake = key
				w.send(unwrapped(1, `"long"`, "false"), unwrapped(2, `"b"`, "false"), unwrapped(3, `"c"`, "false"))
				w.catchUp()
				w.send(unwrapped(4, `"d"`, "false"), unwrapped(5, `"e"`, "false"), unwrapped(2, `""`, "true"),
					unwrapped(1, unavailable, "false"), unwrapped(5, `"f"`, "false"),
					unwrapped(4, unavailable, "false"), `{"id":3} =>`)
				w.catchUp()
				w.expect(plainTable,
					`{"id":1,"text":"long","__deleted":"false"}`,
					`{"id":4,"text":"d","__deleted":"false"}`,
					`{"id":5,"text":"f","__deleted":"false"}`)
				w.expectDifferences()
			})
		})
	}
}

func TestLogNamesTheValuesThatAnEventLeavesOut(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.more = "mode: changeLog"
		w.send(first(1), update(1, `{"id":1,"text":null,"n":1}`), leavesOutText(1, 2))
		w.catchUp()
		w.expect("shop.t",
			`{"id":1,"text":"old","n":0,"_op":"insert","_unchanged":null}`,
			`{"id":1,"text":null,"n":1,"_op":"update","_unchanged":null}`,
			`{"id":1,"text":null,"n":2,"_op":"update","_unchanged":["text"]}`)
		w.expectDifferences()
	})
}

func TestPathsReachIntoValues(t *testing.T) {
	const record = `{"user":{"email":"secret","age":"7","seen":1000},` +
		`"items":[{"sku":1,"note":"secret"}],"doc":"{\"a\":1,\"b\":\"secret\"}"}`
	for columns, want := range map[string]string{
		`drop: [user.email, ITEMS.note, doc.b], ` +
			`types: {user.age: int, user.seen: timestamptz(s), items.sku: string}`: `` +
			`{"user":{"age":7,"seen":"1970-01-01T00:16:40.000000Z"},"items":[{"sku":"1"}],"doc":"{\"a\":1}"}`,
		`keep: [user.age, items.sku]`:                           `{"user":{"age":"7"},"items":[{"sku":1}]}`,
		`drop: [user.email, user.age, user.seen, items, doc.b]`: `{"doc":"{\"a\":1}"}`,
		`drop: [user.email, items, doc], types: {user: json}`:   `{"user":"{\"age\":\"7\",\"seen\":1000}"}`,
	} {
		t.Run(columns, func(t *testing.T) {
			w := newWorld(t, "json", 1)
			w.more = "columns: {" + columns + "}"
			w.send(record, record)
			w.catchUp()
			w.expect(plainTable, want, want)
			w.expectDifferences()
			w.must(w.finding("columns").Err)
		})
	}
}

func TestPathsReachIntoASchema(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.more = "columns: {drop: [v.email], types: {v.age: long}}"
	const members = `"type":"struct","fields":[{"field":"email","type":"string"},` +
		`{"field":"age","type":"string"},{"field":"n","type":"int32"}]`
	for id := range 2 {
		w.send(typed(id, members, `{"email":"secret","age":"7","n":1}`))
		w.catchUp()
	}
	w.expect("shop.t", `{"id":0,"v":{"n":1,"age":7}}`, `{"id":1,"v":{"n":1,"age":7}}`)
}

func TestDeadLettersKeepNoDroppedValue(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.more = chosenLetters + ", columns: {drop: [card, user.email]}"
	const bad = `{"id":1,"n":"x","card":"secret","user":{"email":"secret","name":"Ann"}}`
	w.send(insert(1, `{"id":1,"n":0}`), change("t", "u", 1, bad, bad), `secret => {"after":{"card":"secret`)
	w.catchUp()
	var values []string
	for letter, err := range deadletter.Read(t.Context(), w.warehouse(w.store), "test", "") {
		w.must(err)
		if bytes.Contains(slices.Concat(letter.Key, letter.Value, []byte(letter.Reason)), []byte("secret")) {
			t.Errorf("offset %d keeps a dropped value: %s %s %s",
				letter.Offset, letter.Key, letter.Value, letter.Reason)
		}
		values = append(values, string(letter.Value))
	}
	if len(values) != 2 || !strings.Contains(values[0]+values[1], `"after":{"id":1,"n":"x","user":{"name":"Ann"}}`) {
		t.Fatalf("the letters are %q", values)
	}
	w.more = "columns: {drop: [card, user.email, n]}"
	w.expectReplay("[applied kept]")
	w.expect("shop.t", `{"id":1,"n":null,"user":{"name":"Ann"}}`)
}

func TestWithheldLetterIsReplayedFromKafka(t *testing.T) {
	w := newWorld(t, "canal", 1)
	w.more = "columns: {drop: [card]}"
	w.send(insert(1, `{"id":1,"card":"secret"}`))
	w.catchUp()
	w.expectDead("left in Kafka")
	w.format = "debezium"
	w.expectReplay("[applied]")
	w.expect("shop.t", `{"id":1}`)
}

func TestSparseRowsAreDecodedInParts(t *testing.T) {
	inEachFormat(t, "json", 1, func(w *world) {
		var texts []string
		for id := range 1500 {
			texts = append(texts, fmt.Sprintf(`{"id":%d,"tags":{"k%d":1}}`, id, id%300))
		}
		w.send(texts...)
		w.catchUp()
		if v := w.expectDifferences(); v.Rows != 1500 {
			w.Errorf("got %+v", v)
		}
		for _, line := range w.rows(plainTable) {
			var id int
			_, err := fmt.Sscanf(line, `{"id":%d`, &id)
			w.must(err)
			hasOwnKey := strings.Contains(line, fmt.Sprintf(`"k%d":1`, id%300))
			if !hasOwnKey || strings.Count(line, ":null") != strings.Count(line, `"k`)-1 {
				w.Fatalf("got %s", line)
			}
		}
	})
}

func TestPathsReachIntoJSONTextThatStartsWithALineBreak(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.more = "columns: {drop: [doc.b]}"
	w.send(insert(1, `{"id":1,"doc":"\n\t{\"a\":1,\"b\":\"secret\"}"}`))
	w.catchUp()
	w.expect("shop.t", `{"id":1,"doc":"{\"a\":1}"}`)
}

func TestKeyChangeOntoASoftDeletedRowKeepsItsOwnValues(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.more = "mode: softDelete"
	w.send(first(1), insert(2, `{"id":2,"text":"gone","n":0}`), change("t", "d", 2, `{"id":2}`, "null"))
	w.catchUp()
	w.send(change("t", "d", 1, `{"id":1}`, "null"), insert(2, `{"id":2,"text":`+unavailable+`,"n":0}`))
	w.catchUp()
	if got := w.rows("shop.t")[1]; !strings.Contains(got, `"text":"old"`) {
		t.Fatalf("got %s", got)
	}
}

func TestReplayedUnwrappedDeleteStaysADelete(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.more = chosenLetters + ", maxRecordSize: 1KiB, columns: {keep: [id]}"
	w.send(`{"id":1} => {"id":1,"__deleted":"false"}`, `{"id":2} => {"id":2,"__deleted":"false"}`,
		`{"id":1} => {"id":1,"text":"`+strings.Repeat("long ", 300)+`","__deleted":"true"}`)
	w.catchUp()
	w.more = "columns: {keep: [id]}"
	w.expectReplay("[applied]")
	w.expect(plainTable, `{"id":2}`)
}

func TestGapIsNeverFilledFromASoftDeletedRow(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint("restarts ", restarts), func(t *testing.T) {
			inEachFormat(t, "debezium", 2, func(w *world) {
				w.more = "mode: softDelete"
				w.send(first(2), change("t", "d", 2, `{"id":2}`, "null"), first(4))
				if restarts {
					w.catchUp()
				}
				// A key change ends here, and its delete is in the other partition.
				w.send(insert(2, `{"id":2,"text":`+unavailable+`,"n":1}`))
				w.mustFail(w.run(), "stopped at offset 3", "no earlier value")
			})
		})
	}
}

func TestHaltWithinAKeyChangeKeepsTheOldRow(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint("restarts ", restarts), func(t *testing.T) {
			inEachFormat(t, "debezium", 1, func(w *world) {
				w.send(first(1))
				if restarts {
					w.catchUp()
				}
				w.send(change("t", "d", 1, `{"id":1}`, "null"), `{"id":1} =>`,
					insert(2, `{"id":2,"text":`+unavailable+`,"n":"x"}`))
				w.mustFail(w.run(), "stopped at offset 1", "column n")
				w.expect("shop.t", `{"id":1,"text":"old","n":0}`)
				w.more = "columns: {drop: [n]}"
				w.catchUp()
				w.expect("shop.t", `{"id":2,"text":"old","n":null}`)
			})
		})
	}
}

func TestNoGapIsFilledAcrossARowThatTheWriterLeftOut(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.more = chosenLetters + ", commit: {interval: 10ms}, columns: {types: {b: string}}"
		pipeline, stop := w.start()
		for i, text := range []string{
			insert(1, `{"id":1,"a":"old","b":null}`),
			update(1, `{"id":1,"a":"new","b":`+unavailable+`}`),
			update(1, `{"id":1,"a":`+unavailable+`,"b":"set"}`),
			update(1, `{"id":1,"a":"whole","b":"whole"}`),
			update(1, `{"id":1,"a":`+unavailable+`,"b":"last"}`),
		} {
			w.send(text)
			w.await("a commit", func() bool { return pipeline.Status().Records == int64(i+1) })
		}
		w.must(stop())
		w.expect("shop.t", `{"id":1,"a":"whole","b":"last"}`)
		w.expectDead(`"offset":1`, `"offset":2`)
	})
}
