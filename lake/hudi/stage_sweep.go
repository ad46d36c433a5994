package hudi

import (
	"context"
	"strconv"
	"strings"
	"time"

	"lakefeed/lake/backfill"
)

// orphanAge is the age from which sweepStages deletes a stage. Before that, a writer that lost its record's number to
// another may still need the stage, to try again.
const orphanAge = time.Hour

// sweepStages deletes what dead writers staged. The head must be published.
func (t *Table) sweepStages(ctx context.Context) error {
	paths, err := t.deadStages(ctx, orphanAge)
	if err != nil || len(paths) == 0 {
		return err
	}
	// A batch job may stage its rows for hours, while a daemon's commits pass the number in its stage's name.
	loading, err := backfill.NewWatcher(t.store, "hudi", nil).Loading(ctx, t.name)
	if err != nil || loading {
		return err
	}
	return t.deleteFiles(ctx, paths)
}

// deadStages returns the paths of the chunks, of at least this age, that were staged for a number below the head's.
// Their record is published already, or lost that number to another writer.
func (t *Table) deadStages(ctx context.Context, age time.Duration) (paths []string, err error) {
	for object, err := range t.store.List(ctx, t.root+stageFolder) {
		if err != nil {
			return nil, err
		}
		digits, _, _ := strings.Cut(strings.TrimPrefix(object.Key, t.root+stageFolder), "-")
		number, err := strconv.ParseInt(digits, 10, 64)
		if err == nil && number < t.head.Number && time.Since(object.Modified) > age {
			paths = append(paths, strings.TrimPrefix(object.Key, t.root))
		}
	}
	return paths, nil
}
