package iceberg

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

// lastAddedID tells the metadata builder to use the schema, spec or sort order that it was last given.
const lastAddedID = -1

// checkBase refuses a head that the pending files do not fit: another table, or one whose
// schema or partitioning is neither what they built on nor what they need.
func (w *writer) checkBase(head table.Metadata) error {
	switch {
	case head == nil && w.base == nil:
		return nil
	case head == nil || (w.base != nil && head.TableUUID() != w.base.TableUUID()):
		return lake.ErrDropped
	case w.home.url() != w.table.url():
		return fmt.Errorf("%w: it is now at %s", lake.ErrConflict, w.table.url())
	case !w.spec.Equals(head.PartitionSpec()):
		return fmt.Errorf("%w: it has new partitioning", lake.ErrConflict)
	}
	schema := head.CurrentSchema()
	if w.base != nil && schema.ID == w.base.CurrentSchema().ID && head.LastColumnID() == w.base.LastColumnID() {
		return nil
	}
	// Another writer has changed the schema, which is fine if it made the very change that this one needs.
	if head.LastColumnID() > w.schema.LastID || !toIcebergSchema(w.schema, schema).Equals(schema) {
		return fmt.Errorf("%w: it has a new schema", lake.ErrConflict)
	}
	return nil
}

// formatVersion returns the Iceberg format version that the table has after this writer's commit.
func (w *writer) formatVersion() int {
	version := 2
	if w.layout.Deletes == lake.DeleteVectors {
		version = 3
	}
	if head := w.table.head.metadata; head != nil {
		version = max(version, head.Version())
	}
	return version
}

// specByID finds a partition spec of the table, which need not exist yet.
func (w *writer) specByID(id int) iceberg.PartitionSpec {
	if id == w.spec.ID() {
		return *w.spec
	}
	return *w.table.head.metadata.PartitionSpecByID(id)
}

// nextMetadata returns the head's metadata with the writer's schema, or a new table's.
func (w *writer) nextMetadata() (*table.MetadataBuilder, error) {
	head := w.table.head
	if head.metadata == nil {
		return w.firstMetadata()
	}
	builder, err := table.MetadataBuilderFromBase(head.metadata, head.url)
	if err != nil {
		return nil, err
	}
	return builder, errors.Join(
		builder.SetFormatVersion(w.formatVersion()),
		setSchema(builder, toIcebergSchema(w.schema, head.metadata.CurrentSchema())),
	)
}

// firstMetadata does not use table.NewMetadata, which would renumber the fields that the files already carry.
func (w *writer) firstMetadata() (*table.MetadataBuilder, error) {
	builder, err := table.NewMetadataBuilder(w.formatVersion())
	if err != nil {
		return nil, err
	}
	if err := setSchema(builder, toIcebergSchema(w.schema, nil)); err != nil {
		return nil, err
	}
	unsorted := table.UnsortedSortOrder
	return builder, errors.Join(
		builder.SetUUID(w.draft.id),
		builder.SetLoc(w.draft.location),
		builder.AddSortOrder(&unsorted),
		builder.SetDefaultSortOrderID(lastAddedID),
		builder.AddPartitionSpec(w.spec, true),
		builder.SetDefaultSpecID(lastAddedID),
		builder.SetProperties(w.draft.properties),
	)
}

func setSchema(builder *table.MetadataBuilder, schema *iceberg.Schema) error {
	if err := builder.AddSchema(schema); err != nil {
		return err
	}
	return builder.SetCurrentSchemaID(lastAddedID)
}

// addSnapshot makes the snapshot current, with the offsets in its summary and in the table's properties.
func addSnapshot(
	builder *table.MetadataBuilder, head table.Metadata, snapshot *table.Snapshot, offsets checkpoint.Offsets,
) error {
	text, err := json.Marshal(offsets)
	if err != nil {
		return err
	}
	snapshot.Summary.Properties[offsetsKey] = string(text)
	if head != nil {
		// Iceberg refuses a history that runs backwards, as it would after a host whose clock is ahead.
		snapshot.TimestampMs = max(snapshot.TimestampMs, head.LastUpdatedMillis())
	}
	return errors.Join(
		builder.AddSnapshot(snapshot),
		builder.NewRetainingSnapshotRefUpdate(table.MainBranch, snapshot.SnapshotID, table.BranchRef).Apply(builder),
		builder.SetProperties(iceberg.Properties{
			offsetsKey:          string(text),
			snapshotIDKey:       strconv.FormatInt(snapshot.SnapshotID, 10),
			snapshotSequenceKey: strconv.FormatInt(snapshot.SequenceNumber, 10),
		}),
	)
}
