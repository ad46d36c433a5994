package events_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lakefeed/formats/events"
	"lakefeed/formats/internal/grid/gridtest"
)

func FuzzFastPathRowsDecodeAsOneByOne(f *testing.F) {
	for seed := range uint64(400) {
		f.Add(seed, list{"null", "null", `"__debezium_unavailable_value"`}[seed%3])
	}
	f.Fuzz(func(t *testing.T, seed uint64, extra string) {
		r := rand.New(rand.NewPCG(seed, 1))
		small, err := events.ParseDeclared("int")
		if err != nil {
			t.Fatal(err)
		}
		options := []events.Options{
			{}, {Key: list{"id"}}, {Times: list{"at"}, Drop: list{"price"}}, {Metadata: list{"offset", "topic"}},
			{Key: list{"id"}, Mode: events.SoftDelete},
			{Mode: events.ChangeLog, Types: map[string]events.Declared{"id": small}},
		}[r.IntN(6)]
		config := events.Config{Format: "json", MaxRecordBytes: 170 << r.IntN(2)}
		checkAsOneByOne(t, config, options, gridtest.Objects(r, extra), gridtest.Objects(r, extra))
	})
}

func FuzzFastPathEventsDecodeAsOneByOne(f *testing.F) {
	for seed := range uint64(250) {
		f.Add(seed,
			list{
				"null", `"__debezium_unavailable_value"`, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`,
				`["__debezium_unavailable_value"]`,
			}[seed%4])
	}
	f.Fuzz(func(t *testing.T, seed uint64, extra string) {
		r := rand.New(rand.NewPCG(seed, 2))
		options := []events.Options{
			{}, {Key: list{"ID"}}, {Key: list{"paid", "id"}}, {Times: list{"at"}, Drop: list{"price"}},
			{Metadata: list{"offset", "op", "database"}},
			{Metadata: list{"sourceTimestamp"}}, {Mode: events.SoftDelete}, {Mode: events.ChangeLog},
		}[r.IntN(8)]
		config := events.Config{Format: "debezium", MaxRecordBytes: 800 << r.IntN(2)}
		checkAsOneByOne(t, config, options, changeEvents(r, extra), changeEvents(r, extra))
	})
}

// changeEvents mixes the operations, with the images, wrappers and tombstones of some connector's settings.
func changeEvents(r *rand.Rand, extra string) (records list) {
	const schema = `{"type":"struct","fields":[{"type":"struct","field":"after","fields":[{"field":"id",` +
		`"type":"int64"},{"field":"price","type":"float"}]}]}`
	wrapper := list{"%s", "%s", `{"schema":null,"payload":%s}`, `{"schema":` + schema + `,"payload":%s}`}[r.IntN(4)]
	fullImages, rarity := r.IntN(2) == 0, 8<<r.IntN(7)
	rarely := func(usual string, odd ...string) string {
		if r.IntN(rarity) == 0 {
			return odd[r.IntN(len(odd))]
		}
		return usual
	}
	others := append(gridtest.Rows(r, extra), list{"1", "2.5", "true", `"x"`, `"y"`})
	for i, row := range gridtest.Rows(r, extra) {
		old, source := slices.Clone(others[r.IntN(len(others))]), slices.Concat(others[r.IntN(len(others))],
			others[len(others)-1])
		key := "1"
		if len(row) > 2 && len(old) > 2 {
			key, old[0], old[2] = row[0], rarely(row[0], old[0], "null"), row[2]
		}
		op := list{"c", "c", "r", "u", "u", "d"}[r.IntN(6)]
		before, after := gridtest.Object(old, ""), gridtest.Object(row, "")
		switch {
		case op == "d" && !fullImages:
			before, after = gridtest.Object(old[:min(1, len(old))], ""), "null"
		case op == "d":
			after = "null"
		case op != "u" || !fullImages:
			before = "null"
		}
		payload := fmt.Sprintf(`{"before":%s,"after":%s,"source":{"ts_ms":%s,"db":%s,"table":%s,"lsn":%d,`+
			`"sequence":"[\"1\"]","x":%s},"op":%s,"transaction":%s}`,
			rarely(before, "null", "1", gridtest.Object(old, " ")),
			rarely(after, "null", `"{}"`, strings.Replace(after, "price", "cost", 1)),
			source[0], rarely(`"db"`, `"shard"`), rarely(`"t"`, `"other"`, "null"), i/3, source[1+r.IntN(4)],
			rarely(`"`+op+`"`, `"c"`, `"u"`, `"d"`, `"t"`, `"m"`, `"x"`, `"\u0063"`, "[1]", "null"),
			rarely("null", `{"id":"a","order":1}`))
		records = append(records, fmt.Sprintf(`{"id":%s} => `+wrapper, key, payload))
		if (op == "d") == (r.IntN(rarity) > 0) {
			records = append(records, fmt.Sprintf(`{"id":%s} =>`, rarely(key, "7")))
		}
	}
	return records
}

func checkAsOneByOne(t *testing.T, config events.Config, options events.Options, chunks ...list) {
	decode := func() *mirror {
		m, d := newMirror(options), newDecoder(t, config)
		for _, chunk := range chunks {
			m.feed(t, d, chunk...)
		}
		return m
	}
	got := decode()
	gridtest.Without(func() {
		if want := decode(); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v\nwant %v", got, want)
		}
	})
}
