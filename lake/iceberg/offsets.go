package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// Offsets are stored twice. A snapshot's summary ties them to its rows, so they
// follow a rollback; the table's properties outlive the snapshot's expiry.
const (
	offsetsKey = "lakefeed.offsets"
	// These two properties name the snapshot that the offsets property is from.
	snapshotIDKey       = "lakefeed.snapshot-id"
	snapshotSequenceKey = "lakefeed.sequence-number"
)

// readOffsets sets the state's Offsets, or else its Lost.
func (t *Table) readOffsets(ctx context.Context, metadata table.Metadata, state *lake.State) error {
	properties := metadata.Properties()
	text, oldest := offsetsInAncestry(metadata, metadata.CurrentSnapshot())
	switch {
	case text != "":
	case properties[offsetsKey] == "":
		manifests, err := t.manifests.of(ctx, t, metadata.CurrentSnapshot())
		if slices.ContainsFunc(manifests, func(m iceberg.ManifestFile) bool { return strings.HasPrefix(path.Base(m.FilePath()), filePrefix) }) {
			state.Lost = fmt.Errorf("table %s holds rows that lakefeed wrote, but no offsets: its %s property was removed", t.name, offsetsKey)
		}
		return err
	default:
		var err error
		if text, err = t.offsetsBeforeExpiry(ctx, metadata, oldest); err != nil {
			return err
		}
		if text == "" {
			state.Lost = fmt.Errorf("table %s was rolled back to a snapshot whose offsets are not known", t.name)
			return nil
		}
	}
	return json.Unmarshal([]byte(text), &state.Offsets)
}

// offsetsInAncestry returns the offsets of the nearest snapshot that has them,
// or else the oldest ancestor that the metadata still lists.
func offsetsInAncestry(metadata table.Metadata, from *table.Snapshot) (text string, oldest *table.Snapshot) {
	for _, oldest = range ancestry(metadata, from) {
		if oldest.Summary != nil && oldest.Summary.Properties[offsetsKey] != "" {
			return oldest.Summary.Properties[offsetsKey], nil
		}
	}
	return "", oldest
}

// offsetsBeforeExpiry handles a table whose snapshots with offsets have all
// expired. The property holds unless the table was rolled back first, so it
// follows the ancestry on through earlier metadata files. It returns "" for an
// ancestry that goes round the property's snapshot and meets no other offsets.
func (t *Table) offsetsBeforeExpiry(ctx context.Context, metadata table.Metadata, oldest *table.Snapshot) (string, error) {
	properties := metadata.Properties()
	lastID, _ := strconv.ParseInt(properties[snapshotIDKey], 10, 64)
	lastSequence, _ := strconv.ParseInt(properties[snapshotSequenceKey], 10, 64)
	for _, earlier := range slices.Backward(slices.Collect(metadata.PreviousFiles())) {
		if oldest == nil || oldest.ParentSnapshotID != nil && *oldest.ParentSnapshotID == lastID {
			break
		}
		key, inside := t.store.Key(earlier.MetadataFile)
		if !inside {
			continue
		}
		old, err := readMetadata(ctx, t.store, key)
		if errors.Is(err, store.ErrNotFound) {
			break
		} else if err != nil {
			return "", err
		}
		from := old.SnapshotByID(oldest.SnapshotID)
		if from == nil && oldest.ParentSnapshotID != nil {
			from = old.SnapshotByID(*oldest.ParentSnapshotID)
		}
		if text, older := offsetsInAncestry(old, from); text != "" {
			return text, nil
		} else if older != nil {
			oldest = older
		}
	}
	if oldest != nil && oldest.SequenceNumber < lastSequence {
		return "", nil
	}
	return properties[offsetsKey], nil
}
