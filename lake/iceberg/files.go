package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"
)

// requestsAtOnce bounds one table's concurrent store requests.
const requestsAtOnce = 8

// manifestList remembers the last manifest list read or written.
type manifestList struct {
	url       string
	manifests []iceberg.ManifestFile
}

// read returns the manifests of a snapshot, or none for nil. It fetches the list unless it is the remembered one.
func (l *manifestList) read(ctx context.Context, t *Table, snapshot *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if snapshot == nil {
		return nil, nil
	}
	if l.url != snapshot.ManifestList {
		encoded, err := t.get(ctx, snapshot.ManifestList)
		if err != nil {
			return nil, err
		}
		if err := l.set(snapshot.ManifestList, encoded); err != nil {
			return nil, err
		}
	}
	return l.manifests, nil
}

func (l *manifestList) set(url string, encoded []byte) error {
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(encoded))
	if err != nil {
		return fmt.Errorf("read %s: %w", url, err)
	}
	*l = manifestList{url, manifests}
	return nil
}

// fileID tells live files apart: several deletion vectors can share a path.
type fileID struct {
	path   string
	offset int64
}

func idOf(f iceberg.DataFile) fileID {
	id := fileID{path: f.FilePath()}
	if offset := f.ContentOffset(); offset != nil {
		id.offset = *offset
	}
	return id
}

// file is a manifest entry without its statistics, which are most of its size.
type file struct {
	fileID
	content    iceberg.ManifestEntryContent
	format     iceberg.FileFormat
	rows, size int64
	partition  partition
	sequence   int64
	// manifest is the URL of the manifest that lists the file. It is empty until the file is committed.
	manifest string
	// target is the only data file that a delete file applies to, if there is one.
	target string
	// length is a deletion vector's size within its Puffin file.
	length int64
}

func newFile(f iceberg.DataFile) *file {
	out := &file{
		fileID:    idOf(f),
		content:   f.ContentType(),
		format:    f.FileFormat(),
		rows:      f.Count(),
		size:      f.FileSizeBytes(),
		partition: partition{spec: int(f.SpecID()), values: f.Partition()},
	}
	if target := f.ReferencedDataFile(); target != nil {
		out.target = *target
	} else if out.content == iceberg.EntryContentPosDeletes {
		// Equal bounds of the path column mean that the file names only one data file.
		lower, upper := f.LowerBoundValues()[deletePathID], f.UpperBoundValues()[deletePathID]
		if bytes.Equal(lower, upper) {
			out.target = string(lower)
		}
	}
	if length := f.ContentSizeInBytes(); length != nil {
		out.length = *length
	}
	return out
}

func (f *file) isCommitted() bool { return f.manifest != "" }

// fileSet is the live files of a snapshot.
type fileSet struct {
	// list is the URL of the snapshot's manifest list.
	list       string
	byManifest map[string][]*file
	// data is oldest first.
	data, deletes []*file
}

// liveFiles returns the head's files. It reads only the manifests that are new
// since the last call.
func (t *Table) liveFiles(ctx context.Context) (*fileSet, error) {
	snapshot := t.snapshot()
	if snapshot == nil {
		return &fileSet{}, nil
	}
	if t.files.list == snapshot.ManifestList {
		return &t.files, nil
	}
	manifests, err := t.manifests.read(ctx, t, snapshot)
	if err != nil {
		return nil, err
	}
	listed, err := t.filesOfManifests(ctx, manifests)
	if err != nil {
		return nil, err
	}
	next := fileSet{list: snapshot.ManifestList, byManifest: make(map[string][]*file, len(manifests))}
	for i, files := range listed {
		next.byManifest[manifests[i].FilePath()] = files
		for _, f := range files {
			if f.content == iceberg.EntryContentData {
				next.data = append(next.data, f)
			} else {
				next.deletes = append(next.deletes, f)
			}
		}
	}
	slices.SortFunc(next.data, func(a, b *file) int {
		return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.path, b.path))
	})
	t.files = next
	return &t.files, nil
}

// filesOfManifests returns the live files of each manifest. It reads those that t.files does not have.
func (t *Table) filesOfManifests(ctx context.Context, manifests []iceberg.ManifestFile) ([][]*file, error) {
	listed := make([][]*file, len(manifests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i, manifest := range manifests {
		if known, ok := t.files.byManifest[manifest.FilePath()]; ok {
			listed[i] = known
			continue
		}
		group.Go(func() error {
			entries, err := t.readManifest(ctx, manifest)
			for _, entry := range entries {
				f := newFile(entry.DataFile())
				f.sequence = entry.SequenceNum()
				f.manifest = manifest.FilePath()
				listed[i] = append(listed[i], f)
			}
			return err
		})
	}
	return listed, group.Wait()
}

// readManifest returns a manifest's live entries.
func (t *Table) readManifest(ctx context.Context, manifest iceberg.ManifestFile) ([]iceberg.ManifestEntry, error) {
	encoded := t.manifestCache.get(manifest.FilePath())
	if encoded == nil {
		var err error
		encoded, err = t.get(ctx, manifest.FilePath())
		if err != nil {
			return nil, err
		}
		t.manifestCache.add(manifest.FilePath(), encoded)
	}
	entries, err := iceberg.ReadManifest(manifest, bytes.NewReader(encoded), true)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", manifest.FilePath(), err)
	}
	return entries, nil
}

// checkReadable refuses a file whose rows lakefeed cannot work out.
func (f *file) checkReadable() error {
	switch {
	case f.content == iceberg.EntryContentEqDeletes:
		return fmt.Errorf("%s holds equality deletes, which lakefeed does not read; "+
			"compact the table first, as with Spark's rewrite_data_files", f.path)
	case f.format != iceberg.ParquetFile && f.format != iceberg.PuffinFile:
		return fmt.Errorf("%s is %s, and lakefeed reads only Parquet in Iceberg tables; "+
			"rewrite the table's files as Parquet", f.path, f.format)
	case f.rows > math.MaxUint32:
		return fmt.Errorf("%s has %d rows, past the limit of %d a file", f.path, f.rows, uint32(math.MaxUint32))
	}
	return nil
}
