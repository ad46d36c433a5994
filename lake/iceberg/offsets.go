package iceberg

import (
	"cmp"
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

// readOffsets sets the state's Offsets, or else its Lost, or neither if lakefeed has never written to the table.
func (t *Table) readOffsets(ctx context.Context, metadata table.Metadata, state *lake.State) (err error) {
	text, oldest := offsetsInAncestry(metadata, metadata.CurrentSnapshot())
	if text == "" && metadata.Properties()[offsetsKey] == "" {
		manifests, err := t.manifests.read(ctx, t, metadata.CurrentSnapshot())
		if slices.ContainsFunc(manifests, isOwnManifest) {
			state.Lost = fmt.Errorf("table %s holds rows that lakefeed wrote, but no offsets: "+
				"its %s property was removed", t.name, offsetsKey)
		}
		return err
	}
	if text == "" {
		text, err = t.offsetsBeforeExpiry(ctx, metadata, oldest)
	}
	if err != nil {
		return err
	}
	if text == "" {
		state.Lost = fmt.Errorf("table %s was rolled back to a snapshot whose offsets are not known", t.name)
		return nil
	}
	return json.Unmarshal([]byte(text), &state.Offsets)
}

func isOwnManifest(m iceberg.ManifestFile) bool {
	return strings.HasPrefix(path.Base(m.FilePath()), filePrefix)
}

// offsetsOf returns the offsets in a snapshot's summary, as JSON. Another engine's snapshot has none.
func offsetsOf(s *table.Snapshot) string {
	if s.Summary == nil {
		return ""
	}
	return s.Summary.Properties[offsetsKey]
}

// offsetsInAncestry returns the offsets of the nearest snapshot that has them,
// or else the oldest ancestor that the metadata still lists.
func offsetsInAncestry(metadata table.Metadata, from *table.Snapshot) (text string, oldest *table.Snapshot) {
	for s := from; s != nil; s = parentOf(metadata, s) {
		if text := offsetsOf(s); text != "" {
			return text, nil
		}
		oldest = s
	}
	return "", oldest
}

// offsetsBeforeExpiry handles a table whose snapshots with offsets have all expired.
//
// The offsets property holds, unless the table was rolled back past the snapshot that it is from. To find out, this
// follows the ancestry of the oldest snapshot through earlier metadata files. It returns "" if the table was rolled
// back and no ancestor's offsets can be found.
func (t *Table) offsetsBeforeExpiry(
	ctx context.Context, metadata table.Metadata, oldest *table.Snapshot,
) (string, error) {
	properties := metadata.Properties()
	// A property that is missing reads as 0, which no snapshot has.
	lastID, _ := strconv.ParseInt(properties[snapshotIDKey], 10, 64)
	lastSequence, _ := strconv.ParseInt(properties[snapshotSequenceKey], 10, 64)
	for _, earlier := range slices.Backward(slices.Collect(metadata.PreviousFiles())) {
		if oldest == nil || (oldest.ParentSnapshotID != nil && *oldest.ParentSnapshotID == lastID) {
			break
		}
		key, inside := t.store.Key(earlier.MetadataFile)
		if !inside {
			continue
		}
		old, err := readMetadata(ctx, t.store, key)
		if errors.Is(err, store.ErrNotFound) {
			break
		}
		if err != nil {
			return "", err
		}
		from := old.SnapshotByID(oldest.SnapshotID)
		if from == nil && oldest.ParentSnapshotID != nil {
			from = old.SnapshotByID(*oldest.ParentSnapshotID)
		}
		text, older := offsetsInAncestry(old, from)
		if text != "" {
			return text, nil
		}
		oldest = cmp.Or(older, oldest)
	}
	// An ancestry that reaches back before the property's snapshot without meeting it shows a rollback past it.
	if oldest != nil && oldest.SequenceNumber < lastSequence {
		return "", nil
	}
	return properties[offsetsKey], nil
}
