package batch

import (
	"context"
	"errors"
	"fmt"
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
	keepNanos     = "keep"
	failNanos     = "fail"
	truncateNanos = "truncate"
	// textNanos reads a column as text if its type has such digits.
	textNanos = "text"
)

const nanosAdvice = `set the reader's "nanoseconds" to truncate, or to text with the column as a string`

// searchesAtOnce bounds the files that are searched for such values. Each holds the pages of one column.
const searchesAtOnce = 4

// canBeText reports whether text with nine digits is within what the job asks of the column.
func (c *inputColumn) canBeText() bool {
	return c.keepsStoredType() || c.Type.Kind == rows.String && c.Pattern == ""
}

func (d *columnarDecoder) chooseNanosPolicies(ctx context.Context) error {
	var doubtful []int
	for i, column := range d.columns {
		switch {
		case d.nanoseconds == truncateNanos:
			column.policy = nanos.Truncate
		case d.nanoseconds == textNanos && column.holdsNanos && column.canBeText():
			column.policy = nanos.AsText
		case d.nanoseconds == keepNanos && column.mayBeFine && column.canBeText():
			doubtful = append(doubtful, i)
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	isFine := make([]atomic.Bool, len(d.columns))
	if err := d.searchObjects(ctx, doubtful, isFine); err != nil {
		return err
	}
	for _, i := range doubtful {
		if isFine[i].Load() {
			d.columns[i].policy = nanos.AsText
			d.source.run.notes = append(d.source.run.notes, fmt.Sprintf(
				`%q has digits below a microsecond, so it is read as text; "nanoseconds": "truncate" would drop them`,
				d.columns[i].field(i).Name))
		}
	}
	return nil
}

// searchObjects reads the doubtful columns ahead of the job, each until it has a value that is too fine.
func (d *columnarDecoder) searchObjects(ctx context.Context, doubtful []int, isFine []atomic.Bool) error {
	searches, ctx := errgroup.WithContext(ctx)
	searches.SetLimit(min(searchesAtOnce, d.source.run.settings.cores()))
	for object, err := range d.source.all(ctx) {
		if err != nil {
			searches.Go(func() error { return err })
			break
		}
		if ctx.Err() != nil || !slices.ContainsFunc(doubtful, func(i int) bool { return !isFine[i].Load() }) {
			break
		}
		if object.Size > 0 {
			searches.Go(func() error { return d.source.blame(object, d.searchObject(ctx, object, doubtful, isFine)) })
		}
	}
	return searches.Wait()
}

func (d *columnarDecoder) searchObject(
	ctx context.Context, object store.Object, doubtful []int, isFine []atomic.Bool,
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
	for _, i := range doubtful {
		at := positions[i]
		if at < 0 || !file.holdsNanos[at] {
			continue
		}
		for part := 0; part < file.parts && !isFine[i].Load(); part++ {
			for _, err := range reader.Read(part, []int{at}) {
				if errors.Is(err, nanos.ErrTooFine) {
					isFine[i].Store(true)
				} else if err != nil {
					return err
				}
			}
		}
	}
	return nil
}
