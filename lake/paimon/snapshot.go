package paimon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// The kinds of commit.
const (
	appendCommit    = "APPEND"
	compactCommit   = "COMPACT"
	overwriteCommit = "OVERWRITE"
)

// snapshot is the content of snapshot/snapshot-N, and of a tag.
type snapshot struct {
	Version           int               `json:"version"`
	ID                int64             `json:"id"`
	SchemaID          int64             `json:"schemaId"`
	BaseList          string            `json:"baseManifestList"`
	BaseListSize      int64             `json:"baseManifestListSize"`
	DeltaList         string            `json:"deltaManifestList"`
	DeltaListSize     int64             `json:"deltaManifestListSize"`
	ChangelogList     string            `json:"changelogManifestList,omitempty"`
	ChangelogListSize int64             `json:"changelogManifestListSize,omitempty"`
	IndexManifest     string            `json:"indexManifest,omitempty"`
	User              string            `json:"commitUser"`
	Identifier        int64             `json:"commitIdentifier"`
	Kind              string            `json:"commitKind"`
	TimeMillis        int64             `json:"timeMillis"`
	TotalRows         int64             `json:"totalRecordCount"`
	DeltaRows         int64             `json:"deltaRecordCount"`
	ChangelogRows     int64             `json:"changelogRecordCount,omitempty"`
	Watermark         *int64            `json:"watermark,omitempty"`
	Statistics        string            `json:"statistics,omitempty"`
	Properties        map[string]string `json:"properties,omitempty"`
	NextRowID         *int64            `json:"nextRowId,omitempty"`

	// text is the file's content.
	text []byte
}

// lists returns the names of the snapshot's manifest lists.
func (s *snapshot) lists() []string {
	if s.ChangelogList == "" {
		return []string{s.BaseList, s.DeltaList}
	}
	return []string{s.BaseList, s.DeltaList, s.ChangelogList}
}

func parseSnapshot(text []byte) (*snapshot, error) {
	s := &snapshot{text: text}
	if err := json.Unmarshal(text, s); err != nil {
		return nil, err
	}
	if s.ID < 1 || s.BaseList == "" || s.DeltaList == "" {
		return nil, errors.New("it lacks its id or a manifest list")
	}
	return s, nil
}

// readSnapshot reads the file of a snapshot or a tag.
func (f *folder) readSnapshot(ctx context.Context, path string) (*snapshot, error) {
	text, err := f.get(ctx, path)
	if err != nil {
		return nil, err
	}
	s, err := parseSnapshot(text)
	return s, f.decodeError(path, err)
}

// snapshot reads the snapshot with this ID. Unlike schemas, snapshots are not cached.
func (f *folder) snapshot(ctx context.Context, id int64) (*snapshot, error) {
	s, err := f.readSnapshot(ctx, numberedPath(snapshotPrefix, id))
	if err == nil && s.ID != id {
		return nil, f.decodeError(numberedPath(snapshotPrefix, id), fmt.Errorf("it holds snapshot %d", s.ID))
	}
	return s, err
}

// readSnapshots reads snapshots in parallel. Each that cannot be read is nil, and the first error is returned.
func (f *folder) readSnapshots(ctx context.Context, ids []int64) ([]*snapshot, error) {
	snapshots := make([]*snapshot, len(ids))
	err := inParallel(len(ids), func(i int) (err error) {
		snapshots[i], err = f.snapshot(ctx, ids[i])
		return err
	})
	return snapshots, err
}

// history returns the ids of the newest snapshots, back to the first gap. A snapshot
// below a gap is a stray: a stalled writer stored it under an id that had expired.
func (f *folder) history(ctx context.Context) ([]int64, error) {
	ids, err := f.listIDs(ctx, snapshotPrefix)
	for i := len(ids) - 1; i > 0; i-- {
		if ids[i-1] != ids[i]-1 {
			return ids[i:], err
		}
	}
	return ids, err
}

// isStored reports whether a snapshot is still there. It compares the content, because a writer that commits by
// renaming can replace a snapshot.
func (f *folder) isStored(ctx context.Context, s *snapshot) (bool, error) {
	text, err := f.get(ctx, numberedPath(snapshotPrefix, s.ID))
	return err == nil && bytes.Equal(text, s.text), ignoreNotFound(err)
}

// isNewest reports whether no snapshot follows s, which is nil for the state before the first.
//
// It needs no listing, but the order of its two requests matters. Expiry goes oldest first, so if the successor is
// missing and s is still there afterwards, the successor has never existed.
func (f *folder) isNewest(ctx context.Context, s *snapshot) (bool, error) {
	if s == nil {
		history, err := f.history(ctx)
		return err == nil && len(history) == 0, err
	}
	if followed, err := f.exists(ctx, numberedPath(snapshotPrefix, s.ID+1)); followed || err != nil {
		return false, err
	}
	return f.isStored(ctx, s)
}
