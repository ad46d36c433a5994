package paimon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// Table implements lake.Table.
type Table struct {
	name lake.Name
	*folder
	merges

	// latest is the newest schema, or nil if the table does not exist. head is nil until its first commit.
	latest   *schema
	head     *snapshot
	progress progress
	lost     error
	// files are those of some snapshot, and are brought up to the head's when needed.
	files  fileSet
	keys   *keyIndex
	router router
}

// Load implements lake.Table.
func (t *Table) Load(ctx context.Context) (lake.State, error) {
	if err := t.refresh(ctx); err != nil {
		return lake.State{}, t.wrap(err)
	}
	state := lake.State{Offsets: t.progress.Offsets, Lost: t.lost}
	if t.latest != nil {
		state.Schema = t.latest.shown
	}
	return state, nil
}

// refresh reads the snapshot before the schema, so that the schema is never the older.
func (t *Table) refresh(ctx context.Context) error {
	before := t.head
	if err := t.refreshHead(ctx); err != nil {
		return err
	}
	ids, err := t.numbered(ctx, schemaPrefix)
	switch {
	case err != nil:
		return err
	case len(ids) == 0:
		t.latest = nil
		t.schemas.Clear()
		return t.closeIndex()
	case t.latest != nil && t.latest.ID == ids[len(ids)-1] && t.head != nil && t.head == before:
		return nil
	}
	latest, err := t.readSchema(ctx, ids[len(ids)-1])
	if err != nil {
		return err
	}
	if old := t.latest; old == nil || old.ID != latest.ID || old.TimeMillis != latest.TimeMillis {
		// The table may have been dropped and made again, with other schemas under the old numbers.
		t.schemas.Clear()
		t.latest = latest
	}
	return nil
}

func (t *Table) refreshHead(ctx context.Context) (err error) {
	if t.head != nil {
		if same, err := t.isNewest(ctx, t.head); same || err != nil {
			return err
		}
	}
	// A snapshot that expires between the listing and its read is no error.
	for range 5 {
		if err = t.readHead(ctx); !errors.Is(err, store.ErrNotFound) && !errors.Is(err, errOvertaken) {
			return err
		}
	}
	return errOvertaken
}

// readHead goes by a listing. The hints are only for other engines.
func (t *Table) readHead(ctx context.Context) error {
	history, err := t.history(ctx)
	if err != nil {
		return err
	}
	var head *snapshot
	if len(history) > 0 {
		if head, err = t.snapshot(ctx, history[len(history)-1]); err != nil {
			return err
		}
	}
	progress, lost, err := t.readProgress(ctx, history, head)
	if err != nil {
		return err
	}
	if lost != nil {
		// The copy may only be of a commit since the listing.
		if again, err := t.history(ctx); err != nil || !slices.Equal(again, history) {
			return cmp.Or(err, errOvertaken)
		}
	}
	t.head, t.progress, t.lost = head, progress, lost
	return nil
}

var errOvertaken = fmt.Errorf("%w while it was being read", lake.ErrConflict)

// explain is wrap for work on the head. A missing file is a conflict if there
// is a newer snapshot, since the head may have expired, or pending files been removed as orphans.
func (t *Table) explain(ctx context.Context, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		if newest, unknown := t.isNewest(ctx, t.head); !newest {
			err = cmp.Or(unknown, errOvertaken)
		}
	}
	return t.wrap(err)
}

func (t *Table) followFiles(ctx context.Context) error { return t.files.follow(ctx, t.folder, t.head) }

// Accepts implements lake.Table.
func (t *Table) Accepts(_ context.Context, layout lake.Layout) error {
	err := CheckLayout(layout)
	if err == nil && t.latest != nil {
		err = t.latest.checkLayout(layout)
	}
	return t.wrap(err)
}

// Close implements lake.Table.
func (t *Table) Close() {
	_ = t.closeIndex() // the index is derived from the table, so nothing is lost
}

func (t *Table) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %s: %w", t.name, err)
}

// summaryProperty holds a commit's added rows, deleted rows and added files.
const summaryProperty = "lakefeed.summary"

// Describe implements lake.Table. Each snapshot is a file of its own, and one that cannot be read is left out.
func (t *Table) Describe() lake.Description {
	out := lake.Description{Format: "paimon", Location: t.store.URL(strings.TrimSuffix(t.root, "/"))}
	if t.latest != nil {
		out.PartitionBy = t.latest.PartitionKeys
	}
	if t.head == nil {
		return out
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ids, _ := t.history(ctx)
	ids = slices.DeleteFunc(ids, func(id int64) bool { return id >= t.head.ID })
	snapshots := make([]*snapshot, len(ids))
	_ = inParallel(len(ids), func(i int) (err error) {
		snapshots[i], err = t.snapshot(ctx, ids[i])
		return err
	})
	offsets := ""
	for _, s := range append(snapshots, t.head) {
		if s == nil {
			continue
		}
		shown := lake.Snapshot{
			ID: strconv.FormatInt(s.ID, 10), Time: time.UnixMilli(s.TimeMillis).UTC(), Operation: strings.ToLower(s.Kind),
			AddedRows: max(0, s.DeltaRows), DeletedRows: max(0, -s.DeltaRows), Current: s == t.head,
		}
		_, _ = fmt.Sscan(s.Properties[summaryProperty], &shown.AddedRows, &shown.DeletedRows, &shown.AddedFiles) // other writers have none
		if own := s.Properties[offsetsProperty]; own != "" {
			shown.Streamed = own != offsets
			offsets = own
		}
		out.Snapshots = append(out.Snapshots, shown)
	}
	return out
}
