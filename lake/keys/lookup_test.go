package keys_test

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

var textSchema = &rows.Schema{Fields: []rows.Field{{ID: 1, Name: "text", Type: rows.Type{Kind: rows.String}}}}

// textBatches yields a batch for each string, with a row for each of its words, and notes what was read.
func textBatches(read *[]string, texts ...string) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		for _, text := range texts {
			*read = append(*read, text)
			batch := rows.Batch{Schema: textSchema}
			column := &columns.New(textSchema.Fields)[0]
			for word := range strings.FieldsSeq(text) {
				column.AppendString(word)
				batch.Len++
			}
			batch.Columns = append(batch.Columns, column.Array(textSchema.Fields[0].Type))
			if !yield(batch, nil) {
				return
			}
		}
	}
}

// answers holds the word that each asker was given.
type answers map[int]string

func (a answers) visit(found rows.Batch, askers []int) error {
	for row, asker := range askers {
		a[asker] += string(lake.Bytes(found.Columns[0])(row))
	}
	return nil
}

// firstLetter takes a word's first letter for its key, and a final minus for a delete.
func firstLetter(batch *rows.Batch) (func(int) []byte, func(int) bool) {
	word := lake.Bytes(batch.Columns[0])
	key := func(row int) []byte { return word(row)[:1] }
	isDelete := func(row int) bool { return word(row)[len(word(row))-1] == '-' }
	return key, isDelete
}

func TestLookupAtReadsOnlyAsFarAsItMust(t *testing.T) {
	var read []string
	groups := [][]string{{"a b", "c d"}, {"e f"}, {"g", "h i", "j"}}
	file := keys.RowGroups{
		Rows: []int64{4, 2, 4},
		Read: func(group int) iter.Seq2[rows.Batch, error] { return textBatches(&read, groups[group]...) },
	}
	got := answers{}
	wanted := []keys.Wanted{{Position: 8, Asker: 0}, {Position: 1, Asker: 1}, {Position: 8, Asker: 2}}
	must(t, keys.LookupAt(file, wanted, got.visit))
	if want := (answers{0: "i", 1: "b", 2: "i"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if want := []string{"a b", "g", "h i"}; !slices.Equal(read, want) {
		t.Errorf("read %q, want %q", read, want)
	}
}

func TestLookupByKeyTakesTheNewestRow(t *testing.T) {
	var read []string
	got := answers{}
	asked := keys.Asked{"a": {0, 3}, "b": {1}, "c": {2}}
	must(t, keys.LookupByKey(textBatches(&read, "a2 b- d2", "a1 b1 c1", "c0"), firstLetter, asked, got.visit))
	if want := (answers{0: "a2", 2: "c1", 3: "a2"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if len(read) != 2 {
		t.Errorf("read %q, want the first two", read)
	}
}

func TestALongRowThatManyAskForComesInPieces(t *testing.T) {
	asked := keys.Asked{}
	for asker := range 40 {
		asked.Add([]byte("a"), asker)
	}
	visited := 0
	candidates := textBatches(new([]string), strings.Repeat("a", 1<<20))
	must(t, keys.LookupByKey(candidates, firstLetter, asked, func(found rows.Batch, askers []int) error {
		if found.Len > 8 {
			t.Errorf("one visit has %d rows of 1 MiB", found.Len)
		}
		visited += len(askers)
		return nil
	}))
	if visited != 40 {
		t.Errorf("%d askers were answered, want 40", visited)
	}
}
