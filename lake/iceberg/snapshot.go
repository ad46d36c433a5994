package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"
)

// edit is what one commit attempt does to the head's files.
type edit struct {
	snapshotID int64
	// commitID is lake.Snapshot's CommitID.
	commitID string
	// formatVersion is the Iceberg format version.
	formatVersion int
	schema        *iceberg.Schema
	added         []iceberg.DataFile
	removed       []*file
	// keepsRows says that the table's rows stay the same, which Iceberg calls a replace operation.
	keepsRows bool
	// written holds the URLs of this attempt's own files, which are deleted if it certainly failed.
	written []string
	// superseded holds the URLs of pending files that this attempt leaves out, which are deleted if it lands.
	superseded []string
	// dataUploads stores the pending files, and uploads stores this attempt's own. Both must end before the
	// attempt is published.
	dataUploads, uploads *errgroup.Group
}

// addWritten adds a file that was written for this attempt alone.
func (e *edit) addWritten(entry iceberg.DataFile) {
	e.added = append(e.added, entry)
	e.written = append(e.written, entry.FilePath())
}

// put starts storing one of the attempt's files and returns its URL.
func (w *writer) put(ctx context.Context, key string, content []byte, edit *edit) string {
	url := w.table.store.URL(key)
	edit.written = append(edit.written, url)
	to := w.table.store
	edit.uploads.Go(func() error { return to.Put(ctx, key, content) })
	return url
}

// writeSnapshot writes the manifests and manifest list of the edit, on top of the head.
func (w *writer) writeSnapshot(ctx context.Context, edit *edit) (*table.Snapshot, error) {
	t := w.table
	parent := t.snapshot()
	snapshot := &table.Snapshot{
		SnapshotID:     edit.snapshotID,
		SequenceNumber: 1,
		TimestampMs:    time.Now().UnixMilli(),
		SchemaID:       &edit.schema.ID,
		Summary:        summarise(edit, parent),
	}
	if parent != nil {
		snapshot.ParentSnapshotID = &parent.SnapshotID
	}
	var firstRowID int64
	if head := t.head.metadata; head != nil {
		snapshot.SequenceNumber = head.LastSequenceNumber() + 1
		firstRowID = head.NextRowID()
	}

	added, err := w.writeAddedManifests(ctx, edit)
	if err != nil {
		return nil, err
	}
	inherited, err := w.inheritManifests(ctx, parent, edit)
	if err != nil {
		return nil, err
	}
	encoded, err := encodeManifestList(snapshot, edit.formatVersion, firstRowID, append(added, inherited...))
	if err != nil {
		return nil, err
	}
	snapshot.ManifestList = w.put(ctx, w.newKey("metadata/", "-snap.avro"), encoded, edit)
	return snapshot, t.manifests.set(snapshot.ManifestList, encoded)
}

// encodeManifestList also gives the snapshot its range of row ids, from format version 3 on.
func encodeManifestList(
	s *table.Snapshot, version int, firstRowID int64, manifests []iceberg.ManifestFile,
) ([]byte, error) {
	var encoded bytes.Buffer
	var list *iceberg.ManifestListWriter
	var err error
	id, sequence, parent := s.SnapshotID, s.SequenceNumber, s.ParentSnapshotID
	if version >= 3 {
		list, err = iceberg.NewManifestListWriterV3(&encoded, id, sequence, firstRowID, parent)
	} else {
		list, err = iceberg.NewManifestListWriterV2(&encoded, id, sequence, parent)
	}
	if err != nil {
		return nil, err
	}
	keepEmptyBounds(manifests)
	if err := list.AddManifests(manifests); err != nil {
		return nil, err
	}
	if err := list.Close(); err != nil {
		return nil, err
	}
	if version >= 3 {
		s.FirstRowID = &firstRowID
		s.AddedRows = new(*list.NextRowID() - firstRowID)
	}
	return encoded.Bytes(), nil
}

// keepEmptyBounds stops the empty string from being written as null, which tells
// readers that a manifest has only null partitions and may be skipped.
func keepEmptyBounds(manifests []iceberg.ManifestFile) {
	for _, manifest := range manifests {
		// Partitions returns a copy, and the library has no setter.
		field := reflect.ValueOf(manifest).Elem().FieldByName("PartitionList")
		summaries := field.Interface().(*[]iceberg.FieldSummary)
		if summaries == nil {
			continue
		}
		for _, summary := range *summaries {
			for _, bound := range []*[]byte{summary.LowerBound, summary.UpperBound} {
				if bound != nil && *bound == nil {
					*bound = []byte{}
				}
			}
		}
	}
}

// manifestKind is what all entries of a manifest share.
type manifestKind struct {
	content iceberg.ManifestContent
	spec    int
}

func (k manifestKind) compare(other manifestKind) int {
	return cmp.Or(cmp.Compare(k.content, other.content), cmp.Compare(k.spec, other.spec))
}

// writeAddedManifests lists the edit's new files, in one manifest for each kind.
func (w *writer) writeAddedManifests(ctx context.Context, edit *edit) ([]iceberg.ManifestFile, error) {
	byKind := map[manifestKind][]iceberg.ManifestEntry{}
	for _, f := range edit.added {
		kind := manifestKind{content: iceberg.ManifestContentDeletes, spec: int(f.SpecID())}
		if f.ContentType() == iceberg.EntryContentData {
			kind.content = iceberg.ManifestContentData
		}
		entry := iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &edit.snapshotID, nil, nil, f)
		byKind[kind] = append(byKind[kind], entry)
	}
	var manifests []iceberg.ManifestFile
	for _, kind := range slices.SortedFunc(maps.Keys(byKind), manifestKind.compare) {
		manifest, err := w.writeManifest(ctx, kind, byKind[kind], edit, (*iceberg.ManifestWriter).Add)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

// writeManifest starts storing a manifest. write adds one entry to it, with the status that the entry is to have.
func (w *writer) writeManifest(
	ctx context.Context, kind manifestKind, entries []iceberg.ManifestEntry, edit *edit,
	write func(*iceberg.ManifestWriter, iceberg.ManifestEntry) error,
) (iceberg.ManifestFile, error) {
	var encoded bytes.Buffer
	out, err := iceberg.NewManifestWriter(edit.formatVersion, &encoded, w.specByID(kind.spec), edit.schema,
		edit.snapshotID, iceberg.WithManifestWriterContent(kind.content))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if err := write(out, entry); err != nil {
			return nil, err
		}
	}
	if err := out.Close(); err != nil {
		return nil, err
	}
	url := w.put(ctx, w.newKey("metadata/", "-m.avro"), encoded.Bytes(), edit)
	w.table.manifestCache.add(url, encoded.Bytes())
	return out.ToManifestFile(url, int64(encoded.Len()))
}
