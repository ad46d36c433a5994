package iceberg

import (
	"context"
	"errors"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

var (
	// ErrTaken means that a catalog refused a change because another writer made one first.
	ErrTaken = errors.New("another writer committed first")
	// errUnproven means that a version was offered, and only the newest one can tell if it counts.
	errUnproven = errors.New("the version is not known to be in the table's history")
)

// catalog knows which version of one table is the newest.
type catalog interface {
	// newest returns that version, and reads it unless it is known.
	newest(ctx context.Context, known version) (version, error)
	// reserve settles where a new table's files go, before the first is written.
	// ErrTaken means that the table exists by now.
	reserve(ctx context.Context, shape Shape) (draft, error)
	// publish makes metadata the version after base, unless base's snapshot, schema or
	// partitioning has been replaced. After any error but ErrTaken the version may
	// still be, or become, part of the table.
	publish(ctx context.Context, base version, at place, metadata table.Metadata) (version, error)
	// rebases reports whether publish succeeds though base's properties have been replaced.
	rebases() bool
	// mend finishes the work of a writer that died just after publishing head.
	mend(ctx context.Context, head version) error
	// checkVacant refuses a folder in which another kind of catalog keeps a table.
	checkVacant(ctx context.Context) error
	drop(ctx context.Context) error
}

// version is one state of a table. The zero value is a table that does not exist.
type version struct {
	// url is the metadata file's.
	url      string
	metadata table.Metadata
	place    place
	// number and object are set in the file-system layout.
	number int64
	object store.Object
}

// Shape is what a catalog is told of a table that is about to be created.
type Shape struct {
	FormatVersion int
	Schema        *iceberg.Schema
	Spec          *iceberg.PartitionSpec
	Properties    iceberg.Properties
}

// draft is a table that its first commit will create.
type draft struct {
	id         uuid.UUID
	place      place
	location   string
	properties iceberg.Properties
}

func draftAt(at place, shape Shape) draft {
	return draft{id: uuid.New(), place: at, location: at.url(), properties: shape.Properties}
}

// Directory is what every catalog server can do. A failure that may pass is store.ErrUnavailable.
type Directory interface {
	// Names returns the Iceberg tables, in any order.
	Names(ctx context.Context) ([]lake.Name, error)
	// Forget removes a table, if it is there, and leaves its files.
	Forget(ctx context.Context, name lake.Name) error
}
