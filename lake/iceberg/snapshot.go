package iceberg

import (
	"bytes"
	"context"
	"reflect"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"
)

// edit is what one commit attempt does to the head's files.
type edit struct {
	snapshotID int64
	version    int
	schema     *iceberg.Schema
	added      []iceberg.DataFile
	removed    []*file
	// replaces says that the table's rows stay the same.
	replaces bool
	// written are this attempt's own files, which go if it certainly failed.
	written []string
	// superseded are pending files that this attempt leaves out, which go if it lands.
	superseded []string
	// data stores the pending files, and uploads this attempt's. Both must end before it is published.
	data, uploads *errgroup.Group
}

func (e *edit) addWritten(entry iceberg.DataFile) {
	e.added, e.written = append(e.added, entry), append(e.written, entry.FilePath())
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
		SnapshotID: edit.snapshotID, SequenceNumber: 1, TimestampMs: time.Now().UnixMilli(),
		SchemaID: &edit.schema.ID, Summary: summarise(edit, parent),
	}
	if parent != nil {
		snapshot.ParentSnapshotID = &parent.SnapshotID
	}
	var firstRowID int64
	if head := t.head.metadata; head != nil {
		snapshot.SequenceNumber, firstRowID = head.LastSequenceNumber()+1, head.NextRowID()
	}

	manifests, err := w.writeAdded(ctx, edit)
	if err != nil {
		return nil, err
	}
	inherited, err := w.inheritManifests(ctx, parent, edit)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	var list *iceberg.ManifestListWriter
	if edit.version >= 3 {
		list, err = iceberg.NewManifestListWriterV3(&encoded, snapshot.SnapshotID, snapshot.SequenceNumber, firstRowID, snapshot.ParentSnapshotID)
	} else {
		list, err = iceberg.NewManifestListWriterV2(&encoded, snapshot.SnapshotID, snapshot.SequenceNumber, snapshot.ParentSnapshotID)
	}
	if err != nil {
		return nil, err
	}
	manifests = append(manifests, inherited...)
	keepEmptyBounds(manifests)
	if err := list.AddManifests(manifests); err != nil {
		return nil, err
	}
	if err := list.Close(); err != nil {
		return nil, err
	}
	if edit.version >= 3 {
		snapshot.FirstRowID, snapshot.AddedRows = &firstRowID, new(*list.NextRowID()-firstRowID)
	}
	snapshot.ManifestList = w.put(ctx, w.newKey("metadata/", "-snap.avro"), encoded.Bytes(), edit)
	return snapshot, t.manifests.set(snapshot.ManifestList, encoded.Bytes())
}

// keepEmptyBounds stops the empty string from being written as null, which tells
// readers that a manifest has only null partitions and may be skipped.
func keepEmptyBounds(manifests []iceberg.ManifestFile) {
	for _, manifest := range manifests {
		// Partitions returns a copy, and the library has no setter.
		summaries := reflect.ValueOf(manifest).Elem().FieldByName("PartitionList").Interface().(*[]iceberg.FieldSummary)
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

func (w *writer) writeAdded(ctx context.Context, edit *edit) ([]iceberg.ManifestFile, error) {
	byKind := map[manifestKind][]iceberg.ManifestEntry{}
	for _, f := range edit.added {
		kind := manifestKind{iceberg.ManifestContentDeletes, int(f.SpecID())}
		if f.ContentType() == iceberg.EntryContentData {
			kind.content = iceberg.ManifestContentData
		}
		byKind[kind] = append(byKind[kind], iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &edit.snapshotID, nil, nil, f))
	}
	var manifests []iceberg.ManifestFile
	for kind, entries := range byKind {
		manifest, err := w.writeManifest(ctx, kind, entries, edit, (*iceberg.ManifestWriter).Add)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

func (w *writer) writeManifest(ctx context.Context, kind manifestKind, entries []iceberg.ManifestEntry, edit *edit,
	write func(*iceberg.ManifestWriter, iceberg.ManifestEntry) error,
) (iceberg.ManifestFile, error) {
	var encoded bytes.Buffer
	out, err := iceberg.NewManifestWriter(edit.version, &encoded, w.specByID(kind.spec), edit.schema, edit.snapshotID, iceberg.WithManifestWriterContent(kind.content))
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
	w.table.recent.add(url, encoded.Bytes())
	return out.ToManifestFile(url, int64(encoded.Len()))
}
