package files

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

// listedKeys watches for keys in a JSON column list that give nothing but nulls, which may be misspelt.
type listedKeys struct {
	source  *source
	decoder *text.Decoder
	// first is the first object with records. A listed key without values is compared with the keys in first.
	first store.Object
	// hasValue says, for each of the source's columns, whether any row had a value.
	hasValue []atomic.Bool
	hasRows  atomic.Bool
}

func newListedKeys(from *source, decoder *text.Decoder, first store.Object) *listedKeys {
	return &listedKeys{source: from, decoder: decoder, first: first, hasValue: make([]atomic.Bool, len(from.columns))}
}

// observe notes which columns have values. It may run on any goroutine.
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
	file := k.source.openUncounted(ctx, k.first)
	defer file.Close()
	present, err := k.decoder.FirstKeys(file)
	if err != nil {
		return k.source.wrap(k.first, err)
	}
	for _, name := range empty {
		if slices.ContainsFunc(present, func(key string) bool { return strings.EqualFold(key, name) }) {
			continue
		}
		if meant := k.intendedKey(name, present); meant != "" {
			return fmt.Errorf("no record that was read has the key %q, but %s has %q: correct the column's name, "+
				"or list both if they are different keys", name, k.source.store.URL(k.first.Key), meant)
		}
		k.source.run.Notes.Addf("no record that was read has a value for the key %q, so its column is null", name)
	}
	return nil
}

// intendedKey returns the unlisted key of which name is a misspelling, or "".
func (k *listedKeys) intendedKey(name string, present []string) string {
	for _, key := range present {
		isListed := func(c text.Column) bool { return strings.EqualFold(c.Name, key) }
		if isTypo(name, key) && !slices.ContainsFunc(k.source.wanted, isListed) {
			return key
		}
	}
	return ""
}

var separatorRemover = strings.NewReplacer("_", "", "-", "", " ", "")

// isTypo reports whether two names differ only in case, separators, and one letter or a swapped pair.
// It is strict because it fails a job: created_at and deleted_at are different keys.
func isTypo(a, b string) bool {
	a = separatorRemover.Replace(strings.ToLower(a))
	b = separatorRemover.Replace(strings.ToLower(b))
	if a == b {
		return true
	}
	// Short names such as date and rate are alike by chance.
	const minLength = 5
	if max(len(a), len(b)) < minLength {
		return false
	}
	// What differs is left when the common prefix and suffix are cut off.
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
	return isSwap || (len(a) <= 1 && len(b) <= 1)
}
