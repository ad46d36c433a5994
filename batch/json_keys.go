package batch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// listedKeys finds the keys of a JSON column list that give nothing but nulls.
type listedKeys struct {
	source  *objectSource
	decoder *text.Decoder
	// first is the first object with records. Its keys show what a misspelt one stands for.
	first store.Object
	// hasValue goes with the source's columns.
	hasValue []atomic.Bool
	hasRows  atomic.Bool
}

// observe may run on any goroutine.
func (k *listedKeys) observe(batch rows.Batch) {
	if batch.Len == 0 {
		return
	}
	k.hasRows.Store(true)
	for i, column := range batch.Columns {
		if column.NullN() < batch.Len {
			k.hasValue[i].Store(true)
		}
	}
}

// check refuses a key without values if the records have an unlisted one that is spelt almost the same.
// Any other may be optional, so it gets a note.
func (k *listedKeys) check(ctx context.Context) error {
	var empty []string
	for i, column := range k.source.columns {
		if isByName(column) && !k.hasValue[i].Load() {
			empty = append(empty, column.Name)
		}
	}
	if len(empty) == 0 || !k.hasRows.Load() {
		return nil
	}
	file := openAside(ctx, k.source, k.first)
	defer file.Close()
	present, err := k.decoder.FirstKeys(file)
	if err != nil {
		return k.source.blame(k.first, err)
	}
	for _, name := range empty {
		if slices.ContainsFunc(present, func(key string) bool { return strings.EqualFold(key, name) }) {
			continue
		}
		if meant := k.meantBy(name, present); meant != "" {
			return fmt.Errorf("no record that was read has the key %q, but %s has %q: correct the column's name, "+
				"or list both if they are different keys", name, k.source.store.URL(k.first.Key), meant)
		}
		note := fmt.Sprintf("no record that was read has a value for the key %q, so its column is null", name)
		k.source.run.notes = append(k.source.run.notes, note)
	}
	return nil
}

// meantBy returns the unlisted key of which name is a misspelling, or "".
func (k *listedKeys) meantBy(name string, present []string) string {
	for _, key := range present {
		isListed := func(c text.Column) bool { return strings.EqualFold(c.Name, key) }
		if isSlip(name, key) && !slices.ContainsFunc(k.source.wanted, isListed) {
			return key
		}
	}
	return ""
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// isSlip reports whether two names differ only in case, separators, and one letter or a swapped pair.
// It is strict because it fails a job: created_at and deleted_at are different keys.
func isSlip(a, b string) bool {
	a, b = withoutSeparators.Replace(strings.ToLower(a)), withoutSeparators.Replace(strings.ToLower(b))
	if a == b {
		return true
	}
	// Short names such as date and rate are alike by chance.
	const shortest = 5
	if max(len(a), len(b)) < shortest {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if len(a) == 1 && len(b) == 1 {
		return false // a series, as in speed_x and speed_y
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if strings.ContainsAny(a+b, "0123456789") {
		return false // a series, as in line and line2
	}
	isSwap := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return isSwap || len(a) <= 1 && len(b) <= 1
}

// checkListedKeys looks at what was read, if that was JSON with a column list.
func checkListedKeys(ctx context.Context, from source) error {
	files, isFiles := untransformed(from).(*objectSource)
	if !isFiles || files.keys == nil {
		return nil
	}
	return files.keys.check(ctx)
}
