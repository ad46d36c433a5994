package batch

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"lakefeed/batch/script"
	"lakefeed/formats/rows"
)

// writer is a checked writer step.
type writer interface {
	// open writes nothing, so that a dry run can use it.
	open(ctx context.Context, r *run, from *rows.Schema) (sink, error)
}

// sink is the output of one run. All but prepare belong to one goroutine at a time.
type sink interface {
	fmt.Stringer
	// ordered reports whether objects must arrive one after another.
	ordered() bool
	// probe shows that the output can be written, and leaves nothing behind.
	probe(ctx context.Context) error
	// prepare converts a chunk and rejects the rows that cannot be written.
	prepare(c *chunk) error
	write(c *chunk) error
	// replacesData reports whether a commit would remove any data.
	replacesData(ctx context.Context) (bool, error)
	commit() (Output, error)
	// abort removes all that commit has not published.
	abort() error
}

func (j *Job) newWriter(step script.Step) writer {
	switch kind := step.Type; {
	case kind == "stream":
		return j.newStreamWriter(step.Parameter)
	case kind == "milvus":
		return j.newMilvusWriter(step.Parameter)
	case slices.Contains(objectSteps, kind):
		return j.newObjectWriter(step)
	case j.options.OpenWarehouse[kind] != nil:
		return j.newTableWriter(step)
	}
	refuse(step, "writer", slices.Concat(objectSteps, []string{"stream", "milvus"}, slices.Collect(maps.Keys(j.options.OpenWarehouse))))
	return nil
}
