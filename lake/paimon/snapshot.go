package paimon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"lakefeed/connectors/store"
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

	text []byte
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

func (f *folder) readSnapshot(ctx context.Context, path string) (*snapshot, error) {
	text, err := f.get(ctx, path)
	if err != nil {
		return nil, err
	}
	s, err := parseSnapshot(text)
	return s, f.damaged(path, err)
}

func (f *folder) snapshot(ctx context.Context, id int64) (*snapshot, error) {
	s, err := f.readSnapshot(ctx, numberedPath(snapshotPrefix, id))
	if err == nil && s.ID != id {
		return nil, f.damaged(numberedPath(snapshotPrefix, id), fmt.Errorf("it holds snapshot %d", s.ID))
	}
	return s, err
}

// history returns the ids of the newest run of snapshots without a gap. One
// below a gap is from a frozen writer that took an expired number.
func (f *folder) history(ctx context.Context) ([]int64, error) {
	ids, err := f.numbered(ctx, snapshotPrefix)
	for i := len(ids) - 1; i > 0; i-- {
		if ids[i-1] != ids[i]-1 {
			return ids[i:], err
		}
	}
	return ids, err
}

// holds reports whether a snapshot is still stored. A writer that commits by renaming can replace one.
func (f *folder) holds(ctx context.Context, s *snapshot) (bool, error) {
	text, err := f.get(ctx, numberedPath(snapshotPrefix, s.ID))
	return err == nil && bytes.Equal(text, s.text), unlessMissing(err)
}

// isNewest needs a listing only for nil, the state before the first snapshot. Expiry goes
// oldest first, so a snapshot that is there after its successor was not has never had one.
func (f *folder) isNewest(ctx context.Context, s *snapshot) (bool, error) {
	if s == nil {
		history, err := f.history(ctx)
		return err == nil && len(history) == 0, err
	}
	if passed, err := f.exists(ctx, numberedPath(snapshotPrefix, s.ID+1)); passed || err != nil {
		return false, err
	}
	return f.holds(ctx, s)
}

var (
	// errTaken means that a snapshot or schema was certainly not published.
	errTaken = errors.New("another writer took the number")
	// errUnproven means that a snapshot was written, and only the newest state can say if it counts.
	errUnproven = errors.New("the snapshot's predecessor is gone")
)

func (f *folder) create(ctx context.Context, path string, content []byte) error {
	err := f.store.PutIfAbsent(ctx, f.root+path, content)
	if errors.Is(err, store.ErrExists) {
		return errTaken
	}
	return err
}

// publish makes next the snapshot after base, which may be nil. After any error
// but errTaken it may still be, or become, part of the table.
func (f *folder) publish(ctx context.Context, base, next *snapshot) (err error) {
	if next.text, err = json.Marshal(next); err != nil {
		return err
	}
	path := numberedPath(snapshotPrefix, next.ID)
	if err := f.create(ctx, path, next.text); err != nil {
		return err
	}
	// The number may have been free only because it had expired, or after a rollback.
	if base != nil {
		if follows, err := f.holds(ctx, base); follows || err != nil {
			return err
		}
	}
	ids, err := f.numbered(ctx, snapshotPrefix)
	switch {
	case err != nil || slices.Equal(ids, []int64{next.ID}):
		return err
	case base == nil && len(ids) > 1 && ids[0] == next.ID && ids[1] == next.ID+1:
		return errUnproven // it may be the first of a history that others have added to
	case base != nil && slices.Contains(ids, base.ID) && slices.Contains(ids, next.ID+1):
		return errUnproven // others have built on it, so deleting it would cut their history
	}
	if err := f.remove(ctx, []string{path}); err != nil {
		return err
	}
	return errUnproven
}
