package batch

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"lakefeed/batch/script"
	"lakefeed/formats/rows"
)

// reader is a checked reader step.
type reader interface {
	open(ctx context.Context, r *run) (source, error)
}

// source is the input of one run.
type source interface {
	fmt.Stringer
	// schema is nil if there is nothing to read, and has no fields if the input does not tell them.
	schema() *rows.Schema
	splits(ctx context.Context) iter.Seq2[split, error]
	// survey visits this shard's parts with their sizes, in the unit of Progress.Done.
	survey(ctx context.Context, visit func(name string, size int64)) error
}

func (j *Job) newReader(step script.Step) reader {
	switch kind := step.Type; {
	case kind == "stream":
		return j.newStreamReader(step.Parameter)
	case slices.Contains(objectSteps, kind):
		return j.newObjectReader(step)
	case slices.Contains(databaseSteps, kind):
		return j.newDatabaseReader(step)
	}
	refuse(step, "reader", slices.Concat(objectSteps, databaseSteps, []string{"stream"}))
	return nil
}
