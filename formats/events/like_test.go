package events_test

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"lakefeed/formats/events"
	"lakefeed/formats/grid/gridtest"
)

func FuzzLikeRecordsDecodeAsOneByOne(f *testing.F) {
	for seed := range uint64(400) {
		f.Add(seed, "null")
	}
	f.Fuzz(func(t *testing.T, seed uint64, extra string) {
		r := rand.New(rand.NewPCG(seed, 1))
		small, err := events.ParseDeclared("int")
		if err != nil {
			t.Fatal(err)
		}
		options := []events.Options{
			{}, {Key: list{"id"}}, {Times: list{"at"}, Drop: list{"price"}}, {Metadata: list{"offset", "topic"}},
			{Key: list{"id"}, Mode: events.SoftDelete}, {Mode: events.ChangeLog, Types: map[string]events.Declared{"id": small}},
		}[r.IntN(6)]
		config := events.Config{Format: "json", MaxRecordBytes: 170 << r.IntN(2)}
		chunks := [][]string{gridtest.Objects(r, extra), gridtest.Objects(r, extra)}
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
	})
}
