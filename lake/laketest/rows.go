package laketest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// randomChanges has two processes take turns, so each must follow the other's
// commits. Keys move between partitions, and deletes carry only the key.
func randomChanges(t *testing.T, f Format) {
	s := NewStore(t)
	random := rand.New(rand.NewPCG(7, 7))
	processes := []*Process{f.Start(t, s, 0), nil}
	// model holds the row of each id.
	model := map[int]string{}
	offsets := []int64{0, 0}
	for round := range 24 {
		turn := min(round, random.IntN(2))
		if processes[turn] == nil || random.IntN(6) == 0 {
			processes[turn] = f.Start(t, s, int32(turn))
		}
		p := processes[turn]
		for range 1 + random.IntN(3) {
			if round > 0 && random.IntN(15) == 0 {
				p.Truncate()
				clear(model)
			}
			p.Put(changeAtRandom(random, model)...)
			switch random.IntN(4) {
			case 0:
				must(t, p.Shrink(0))
			case 1:
				expectLookup(t, p, model)
			}
		}
		offsets[turn]++
		p.CommitAt(offsets[turn])
		f.Expect(t, s, offsets, slices.Collect(maps.Values(model))...)
	}
}

// modelKeys is the number of ids in the model of randomChanges.
const modelKeys = 60

// changeAtRandom makes some changes to the model, and returns them as objects for Batch.
func changeAtRandom(random *rand.Rand, model map[int]string) (changes []string) {
	regions := []string{"east", "west", "a/b c"}
	for range 1 + random.IntN(30) {
		id := random.IntN(modelKeys)
		if random.IntN(4) == 0 {
			delete(model, id)
			changes = append(changes, fmt.Sprintf(`-{"id":%d}`, id))
		} else {
			model[id] = Order(id, regions[random.IntN(len(regions))], fmt.Sprint(random.Int()))
			changes = append(changes, model[id])
		}
	}
	return changes
}

func expectLookup(t *testing.T, p *Process, model map[int]string) {
	t.Helper()
	var keys []string
	for id := range modelKeys {
		keys = append(keys, fmt.Sprintf(`{"id":%d}`, id))
	}
	got, found, err := Lookup(t.Context(), p.Writer, Batch(t, Orders, keys...), Orders.Project([]int{1, 2, 3}))
	must(t, err)
	for id := range keys {
		want, exists := model[id]
		if row := string(rows.AppendJSON(nil, &got, id)); found[id] != exists || (exists && row != want) {
			t.Fatalf("lookup of %d gave %s, %v; want %s, %v", id, row, found[id], want, exists)
		}
	}
}

func appends(t *testing.T, f Format) {
	s := NewStore(t)
	p := f.Start(t, s, 0)
	row := Order(1, "east", "again")
	for offset := range int64(2) {
		must(t, p.Write(t.Context(), []rows.Batch{Batch(t, ordersLog, row), Batch(t, ordersLog, row)}))
		p.CommitAt(offset + 1)
	}
	f.Expect(t, s, []int64{2}, row, row, row, row)
}

func evolves(t *testing.T, f Format) {
	s := NewStore(t)
	p := f.Start(t, s, 0)
	p.Put(Order(1, "east", "a"), Order(2, "east", "b"), Order(3, "east", "c")).CommitAt(3)
	p.Put(Order(4, "west", "pending"))

	tags := rows.Type{Kind: rows.List, Fields: []rows.Field{{ID: 5, Name: "element", Type: rows.Type{Kind: rows.Long}}}}
	wider := &rows.Schema{Key: []int{1}, LastID: 5, Fields: []rows.Field{
		{ID: 1, Name: "id", Type: rows.Type{Kind: rows.Long}, Required: true},
		Orders.Fields[1],
		{ID: 3, Name: "remark", Type: rows.Type{Kind: rows.String}},
		{ID: 4, Name: "tags", Type: tags},
	}}
	second := `{"id":2,"region":"west","remark":"B","tags":[1,null]}`
	third := `{"id":3,"region":"east","remark":"C","tags":[]}`
	must(t, p.Write(t.Context(), []rows.Batch{Batch(t, wider, second)}))
	p.CommitAt(5)
	p = f.Start(t, s, 0)
	must(t, p.Write(t.Context(), []rows.Batch{Batch(t, wider, third)}))
	p.CommitAt(6)
	f.Expect(t, s, []int64{6}, second, third,
		`{"id":1,"region":"east","remark":"a","tags":null}`,
		`{"id":4,"region":"west","remark":"pending","tags":null}`)
}

func rivalSchemas(t *testing.T, f Format) {
	s := NewStore(t)
	f.Start(t, s, 0).Put(Order(1, "east", "a")).CommitAt(1)
	a, b := f.Start(t, s, 0), f.Start(t, s, 1)
	for name, p := range map[string]*Process{"size": a, "colour": b} {
		added := rows.Field{ID: 4, Name: name, Type: rows.Type{Kind: rows.String}}
		schema := &rows.Schema{Key: Orders.Key, LastID: 4, Fields: append(slices.Clone(Orders.Fields), added)}
		batch := Batch(t, schema, `{"id":1,"region":"east","size":"XL","colour":"red"}`)
		must(t, p.Write(t.Context(), []rows.Batch{batch}))
	}
	a.CommitAt(2)
	if err := b.TryCommit(1); !errors.Is(err, lake.ErrConflict) {
		t.Fatalf("two columns with one id: got %v, want a conflict", err)
	}
	f.Expect(t, s, []int64{2, 0}, `{"id":1,"region":"east","note":null,"size":"XL"}`)
}

func otherPartitioning(t *testing.T, f Format) {
	s := NewStore(t)
	f.Start(t, s, 0).Put(Order(1, "east", "a")).CommitAt(1)
	f.Layout.PartitionBy = []lake.PartitionField{{Column: "note", Transform: lake.Identity}}
	if _, err := f.start(t, s, 0); err == nil || !strings.Contains(err.Error(), "partitionBy") {
		t.Fatalf("got %v, want an error that names partitionBy", err)
	}
}

func listAndDrop(t *testing.T, f Format) {
	s := NewStore(t)
	expect := func(want ...lake.Name) {
		t.Helper()
		if got, err := f.Open(s).List(t.Context()); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	}
	p := f.Start(t, s, 0).Put(Order(1, "east", "a"))
	must(t, p.Shrink(0))
	expect()
	p.CommitAt(1)
	expect(Name)
	must(t, f.Open(s).Drop(t.Context(), Name))
	expect()
}
