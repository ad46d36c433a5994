package iceberg

import (
	"context"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/commit"
)

// ErrTaken is how a catalog server says that it refused a change because another writer made one first.
var ErrTaken = commit.ErrTaken

// catalog knows which version of one table is the newest, and decides which writer makes the next.
// There are three kinds: fileSystemCatalog, pointerCatalog and serviceCatalog.
type catalog interface {
	// newest returns the newest version. It reads no metadata if that is still the known one.
	newest(ctx context.Context, known version) (version, error)
	// reserve settles where a new table's files go, before the first is written.
	// ErrTaken means that the table exists by now.
	reserve(ctx context.Context, shape Shape) (draft, error)
	// publish makes metadata the version after base, unless base's snapshot, schema or
	// partitioning has been replaced. After any error but ErrTaken the version may
	// still be, or become, part of the table.
	publish(ctx context.Context, base version, at place, metadata table.Metadata) (version, error)
	// rebases reports whether the server applies a commit to its newest state, so that publish can succeed
	// though another writer has changed the properties since base.
	rebases() bool
	// repair finishes the work of a writer that died just after publishing head.
	repair(ctx context.Context, head version) error
	// checkVacant refuses a folder in which another kind of catalog keeps a table.
	checkVacant(ctx context.Context) error
	// drop removes the table and its files.
	drop(ctx context.Context) error
}

// version is one state of a table. The zero value is a table that does not exist.
type version struct {
	// url is the address of the metadata file.
	url      string
	metadata table.Metadata
	place    place
	// number and object describe the metadata file. Only a fileSystemCatalog sets them.
	number int64
	object store.Object
}

// metadataFiles returns the URLs of the version's own file and of the earlier ones in its metadata log.
func (v version) metadataFiles() map[string]bool {
	urls := map[string]bool{v.url: true}
	for earlier := range v.metadata.PreviousFiles() {
		urls[earlier.MetadataFile] = true
	}
	return urls
}

// prunesMetadata reports whether a table wants the files that leave its metadata log deleted.
func prunesMetadata(metadata table.Metadata) bool {
	return metadata.Properties().GetBool(table.MetadataDeleteAfterCommitEnabledKey, false)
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

// Directory is what every catalog server can do. A transient failure is store.ErrUnavailable.
type Directory interface {
	// Names returns the Iceberg tables, in any order.
	Names(ctx context.Context) ([]lake.Name, error)
	// Forget removes a table from the catalog, if it is there, and leaves its files.
	Forget(ctx context.Context, name lake.Name) error
}

// dropFromServer removes a table from its catalog server, and then the files that are certainly its own.
func dropFromServer(ctx context.Context, from catalog, server Directory, name lake.Name) error {
	head, err := from.newest(ctx, version{})
	if err != nil || head.metadata == nil {
		return err
	}
	if err := server.Forget(ctx, name); err != nil {
		return err
	}
	at := head.place
	metadataFiles := head.metadataFiles()
	for object, err := range at.store.List(ctx, at.folder) {
		if err != nil {
			return err
		}
		if !at.owns(object.Key) && !metadataFiles[at.store.URL(object.Key)] {
			continue
		}
		if err := at.store.Delete(ctx, object.Key); err != nil {
			return err
		}
	}
	return nil
}
