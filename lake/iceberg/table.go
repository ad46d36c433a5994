package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/apache/iceberg-go/table"

	"lakefeed/lake"
)

// filePrefix starts the name of every data file and manifest that lakefeed writes.
const filePrefix = "lakefeed-"

// Table implements lake.Table.
type Table struct {
	name    lake.Name
	catalog catalog
	// place is the head's, or where the table is to be.
	place
	// turn lets the handles of one process commit in turn. Only the catalog keeps
	// commits apart, but a maintainer would lose every race to a writer that never pauses.
	turn   *sync.Mutex
	recent *recentManifests

	head  version
	state lake.State
	// manifests and files describe some snapshot, and are brought up to the
	// head's only when needed: an append never reads a manifest.
	manifests manifestList
	files     fileSet
	keys      *keyIndex
}

// Load implements lake.Table.
func (t *Table) Load(ctx context.Context) (lake.State, error) {
	if err := t.refresh(ctx); err != nil {
		return lake.State{}, t.wrap(err)
	}
	return t.state, nil
}

func (t *Table) refresh(ctx context.Context) error {
	head, err := t.catalog.newest(ctx, t.head)
	if err != nil || head.metadata == t.head.metadata {
		return err
	}
	return t.adopt(ctx, head)
}

func (t *Table) adopt(ctx context.Context, head version) error {
	var state lake.State
	if head.metadata != nil {
		var err error
		t.place = head.place
		if state.Schema, err = readSchema(head.metadata.CurrentSchema(), head.metadata.LastColumnID()); err != nil {
			return err
		}
		if err := t.readOffsets(ctx, head.metadata, &state); err != nil {
			return err
		}
	}
	t.head, t.state = head, state
	return nil
}

// Accepts implements lake.Table.
func (t *Table) Accepts(ctx context.Context, layout lake.Layout) (err error) {
	switch metadata := t.head.metadata; {
	case metadata == nil:
		err = t.checkVacant(ctx)
	case metadata.Version() < 2:
		err = errors.New("it has Iceberg format version 1; set its format-version property to 2")
	default:
		if _, err = t.key(metadata.Location() + "/metadata"); err == nil {
			err = t.checkSpec(layout.PartitionBy)
		}
		if files, inFolder := t.catalog.(versions); inFolder && err == nil {
			err = files.checkNotMoved(ctx, t.head)
		}
	}
	return t.wrap(err)
}

func (t *Table) checkVacant(ctx context.Context) error {
	vacant := make(chan error, 1)
	go func() { vacant <- t.catalog.checkVacant(ctx) }()
	// Hudi's tables have the same paths, and would take our folders for partitions.
	// A listing is one request, where the Stat of a missing object is two.
	var hudi error
	for _, hudi = range t.store.List(ctx, t.folder+".hoodie/hoodie.properties") {
		hudi = cmp.Or(hudi, errors.New("its folder holds a Hudi table; choose another warehouse or table name, or set the format to hudi"))
		break
	}
	return cmp.Or(hudi, <-vacant)
}

// Repair implements lake.Table.
func (t *Table) Repair(ctx context.Context) error {
	if t.head.metadata == nil {
		return nil
	}
	return t.wrap(t.catalog.mend(ctx, t.head))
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

// snapshot returns the head's current snapshot, or nil.
func (t *Table) snapshot() *table.Snapshot {
	if t.head.metadata == nil {
		return nil
	}
	return t.head.metadata.CurrentSnapshot()
}

// key returns the store's key for a path that the table's metadata gives.
func (t *Table) key(url string) (string, error) {
	key, ok := t.store.Key(url)
	if !ok {
		return "", fmt.Errorf("%s is outside the warehouse %s; Iceberg stores whole paths, so a table cannot be moved by copying it", url, t.store.URL(""))
	}
	return key, nil
}

func (t *Table) get(ctx context.Context, url string) ([]byte, error) {
	key, err := t.key(url)
	if err != nil {
		return nil, err
	}
	return t.store.Get(ctx, key)
}

// Describe implements lake.Table.
func (t *Table) Describe() lake.Description {
	out := lake.Description{Format: "iceberg", Location: t.url()}
	metadata := t.head.metadata
	if metadata == nil {
		return out
	}
	out.Format = fmt.Sprintf("iceberg v%d", metadata.Version())
	out.PartitionBy = describeSpec(metadata.PartitionSpec(), metadata.CurrentSchema())
	current, snapshots := t.snapshot(), metadata.Snapshots()
	slices.SortStableFunc(snapshots, func(a, b table.Snapshot) int { return cmp.Compare(a.SequenceNumber, b.SequenceNumber) })
	offsets := ""
	for _, s := range snapshots {
		count := func(name string) int64 {
			n, _ := summaryCount(&s, name)
			return n
		}
		shown := lake.Snapshot{
			ID:          strconv.FormatInt(s.SnapshotID, 10),
			Time:        time.UnixMilli(s.TimestampMs).UTC(),
			AddedRows:   count("added-records"),
			DeletedRows: count("deleted-records") + max(0, count("added-position-deletes")-count("removed-position-deletes")),
			AddedFiles:  count("added-data-files") + count("added-delete-files"),
			Current:     current != nil && current.SnapshotID == s.SnapshotID,
		}
		if s.Summary != nil {
			shown.Operation = string(s.Summary.Operation)
			if own := s.Summary.Properties[offsetsKey]; own != "" {
				shown.Streamed = own != offsets
				offsets = own
			}
		}
		out.Snapshots = append(out.Snapshots, shown)
	}
	return out
}
