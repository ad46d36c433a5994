package iceberg

import (
	"maps"

	"github.com/apache/iceberg-go/table"
)

// noSnapshot is Iceberg's id for the current snapshot of a table that has none.
const noSnapshot = -1

func snapshotIDOf(metadata table.Metadata) int64 {
	if metadata == nil || metadata.CurrentSnapshot() == nil {
		return noSnapshot
	}
	return metadata.CurrentSnapshot().SnapshotID
}

// requirementsOf pins all that a Service can pin of base, which is nil for a new table.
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

// updatesBetween spells out the changes that lakefeed makes to a table. base is nil for a new one.
func updatesBetween(base, next table.Metadata) (updates []table.Update) {
	if base == nil {
		updates = append(updates, table.NewAssignUUIDUpdate(next.TableUUID()))
	}
	if base == nil || base.Version() != next.Version() {
		updates = append(updates, table.NewUpgradeFormatVersionUpdate(next.Version()))
	}
	if schema := next.CurrentSchema(); base == nil || base.CurrentSchema().ID != schema.ID {
		updates = append(updates, table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(lastAdded))
	}
	properties := maps.Clone(next.Properties())
	if base == nil {
		updates = append(updates,
			table.NewAddPartitionSpecUpdate(new(next.PartitionSpec()), true), table.NewSetDefaultSpecUpdate(lastAdded),
			table.NewAddSortOrderUpdate(new(next.SortOrder())), table.NewSetDefaultSortOrderUpdate(lastAdded),
			table.NewSetLocationUpdate(next.Location()))
	} else {
		stored := base.Properties()
		maps.DeleteFunc(properties, func(key, value string) bool { return stored[key] == value })
		kept := map[int64]bool{}
		for _, s := range next.Snapshots() {
			kept[s.SnapshotID] = true
		}
		for _, s := range base.Snapshots() {
			// Older servers take one snapshot in each update.
			if !kept[s.SnapshotID] {
				updates = append(updates, table.NewRemoveSnapshotsUpdate([]int64{s.SnapshotID}, false))
			}
		}
	}
	if id := snapshotIDOf(next); id != snapshotIDOf(base) {
		main := next.Ref()
		updates = append(updates, table.NewAddSnapshotUpdate(next.CurrentSnapshot()), table.NewSetSnapshotRefUpdate(
			table.MainBranch, id, table.BranchRef, orZero(main.MaxRefAgeMs), orZero(main.MaxSnapshotAgeMs), orZero(main.MinSnapshotsToKeep)))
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

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}
