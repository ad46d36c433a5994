package files

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
)

// The choices of the nanoseconds parameter.
const (
	// keepNanos reads a column as text if one of its values has digits below a microsecond.
	keepNanos = "keep"
	// failNanos fails the job at such a value, and truncateNanos drops the digits.
	failNanos     = "fail"
	truncateNanos = "truncate"
	// textNanos reads a column as text if its type has room for such digits.
	textNanos = "text"
)

const nanosAdvice = `set the reader's "nanoseconds" to truncate, or to text with the column as a string`

// searchesAtOnce bounds the files that findNanos reads in parallel. Each search holds the pages of one column.
const searchesAtOnce = 4

// canBeText reports whether the job leaves the column's type open, or asks for text without a format.
func (c *inputColumn) canBeText() bool {
	return c.keepsStoredType() || (c.Type.Kind == rows.String && c.Pattern == "")
}

// chooseNanosPolicies sets each column's policy. Under keepNanos that takes a search through the values.
func (d *columnarDecoder) chooseNanosPolicies(ctx context.Context) error {
	var candidates []int
	for i, column := range d.columns {
		switch {
		case d.nanoseconds == truncateNanos:
			column.policy = nanos.Truncate
		case d.nanoseconds == textNanos && column.holdsNanos && column.canBeText():
			column.policy = nanos.AsText
		case d.nanoseconds == keepNanos && column.mayHaveNanos && column.canBeText():
			candidates = append(candidates, i)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	hasNanos := make([]atomic.Bool, len(d.columns))
	if err := d.findNanos(ctx, candidates, hasNanos); err != nil {
		return err
	}
	for _, i := range candidates {
		if hasNanos[i].Load() {
			d.columns[i].policy = nanos.AsText
			d.source.run.Notes.Addf(
				`%q has digits below a microsecond, so it is read as text; "nanoseconds": "truncate" would drop them`,
				d.columns[i].field(i).Name)
		}
	}
	return nil
}

// findNanos reads the candidate columns before the job starts, each up to its first value with digits below a
// microsecond. It marks those that have one in hasNanos.
func (d *columnarDecoder) findNanos(ctx context.Context, candidates []int, hasNanos []atomic.Bool) error {
	searches, ctx := errgroup.WithContext(ctx)
	searches.SetLimit(min(searchesAtOnce, d.source.run.Settings.Cores()))
	for object, err := range d.source.allObjects(ctx) {
		if err != nil {
			searches.Go(func() error { return err })
			break
		}
		if ctx.Err() != nil || !slices.ContainsFunc(candidates, func(i int) bool { return !hasNanos[i].Load() }) {
			break
		}
		if object.Size > 0 {
			searches.Go(func() error {
				return d.source.wrap(object, d.findNanosIn(ctx, object, candidates, hasNanos))
			})
		}
	}
	return searches.Wait()
}

func (d *columnarDecoder) findNanosIn(
	ctx context.Context, object store.Object, candidates []int, hasNanos []atomic.Bool,
) error {
	file, err := d.open(store.ReaderAt(ctx, d.source.store, object.Key), object.Size)
	if err != nil || file.microsOnly || file.rows == 0 {
		return err
	}
	positions, err := d.locate(file.fields)
	if err != nil {
		return err
	}
	reader := file.withNanos(nanos.Policies{Default: nanos.Refuse})
	for _, i := range candidates {
		at := positions[i]
		if at < 0 || !file.holdsNanos[at] {
			continue
		}
		for part := 0; part < file.parts && !hasNanos[i].Load(); part++ {
			for _, err := range reader.Read(part, []int{at}) {
				if errors.Is(err, nanos.ErrTooFine) {
					hasNanos[i].Store(true)
				} else if err != nil {
					return err
				}
			}
		}
	}
	return nil
}
