package iceberg

import (
	"maps"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// noSnapshotID is Iceberg's id for the current snapshot of a table that has none.
const noSnapshotID = -1

// snapshotIDOf returns the id of the current snapshot. metadata may be nil.
func snapshotIDOf(metadata table.Metadata) int64 {
	if metadata == nil || metadata.CurrentSnapshot() == nil {
		return noSnapshotID
	}
	return metadata.CurrentSnapshot().SnapshotID
}

// requirementsOf asks a Service to check as much as it can that the table still is base, which is nil for a new one.
func requirementsOf(base table.Metadata) []table.Requirement {
	if base == nil {
		return []table.Requirement{table.AssertCreate()}
	}
	var current *int64
	if snapshot := base.CurrentSnapshot(); snapshot != nil {
		current = &snapshot.SnapshotID
	}
	return []table.Requirement{
		table.AssertTableUUID(base.TableUUID()),
		table.AssertRefSnapshotID(table.MainBranch, current),
		table.AssertCurrentSchemaID(base.CurrentSchema().ID),
		table.AssertLastAssignedFieldID(base.LastColumnID()),
		table.AssertDefaultSpecID(base.DefaultPartitionSpec()),
	}
}

// updatesBetween returns the updates that turn base into next, for the kinds of change that lakefeed makes.
// base is nil for a new table.
func updatesBetween(base, next table.Metadata) (updates []table.Update) {
	if base == nil {
		updates = append(updates, table.NewAssignUUIDUpdate(next.TableUUID()))
	}
	if base == nil || base.Version() != next.Version() {
		updates = append(updates, table.NewUpgradeFormatVersionUpdate(next.Version()))
	}
	if schema := next.CurrentSchema(); base == nil || base.CurrentSchema().ID != schema.ID {
		updates = append(updates, table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(lastAddedID))
	}
	if base == nil {
		updates = append(updates, creationUpdates(next)...)
	} else {
		updates = append(updates, expiryUpdates(base, next)...)
	}

	properties := changedProperties(base, next)
	if snapshotIDOf(next) != snapshotIDOf(base) {
		updates = append(updates, snapshotUpdates(next)...)
		// These three go together, also where another engine has changed one since base.
		for _, key := range []string{offsetsKey, snapshotIDKey, snapshotSequenceKey} {
			properties[key] = next.Properties()[key]
		}
	}
	if len(properties) > 0 {
		updates = append(updates, table.NewSetPropertiesUpdate(properties))
	}
	return updates
}

func creationUpdates(next table.Metadata) []table.Update {
	return []table.Update{
		table.NewAddPartitionSpecUpdate(new(next.PartitionSpec()), true),
		table.NewSetDefaultSpecUpdate(lastAddedID),
		table.NewAddSortOrderUpdate(new(next.SortOrder())),
		table.NewSetDefaultSortOrderUpdate(lastAddedID),
		table.NewSetLocationUpdate(next.Location()),
	}
}

// expiryUpdates has one update for each expired snapshot, since older servers take only one in an update.
func expiryUpdates(base, next table.Metadata) (updates []table.Update) {
	kept := map[int64]bool{}
	for _, s := range next.Snapshots() {
		kept[s.SnapshotID] = true
	}
	for _, s := range base.Snapshots() {
		if !kept[s.SnapshotID] {
			updates = append(updates, table.NewRemoveSnapshotsUpdate([]int64{s.SnapshotID}, false))
		}
	}
	return updates
}

// snapshotUpdates adds the current snapshot, and moves the main branch to it with its retention settings.
func snapshotUpdates(next table.Metadata) []table.Update {
	main := next.Ref()
	return []table.Update{
		table.NewAddSnapshotUpdate(next.CurrentSnapshot()),
		table.NewSetSnapshotRefUpdate(table.MainBranch, snapshotIDOf(next), table.BranchRef,
			orZero(main.MaxRefAgeMs), orZero(main.MaxSnapshotAgeMs), orZero(main.MinSnapshotsToKeep)),
	}
}

func changedProperties(base, next table.Metadata) iceberg.Properties {
	properties := maps.Clone(next.Properties())
	if base != nil {
		stored := base.Properties()
		maps.DeleteFunc(properties, func(key, value string) bool { return stored[key] == value })
	}
	return properties
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}
