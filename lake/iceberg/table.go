package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// filePrefix starts the name of every data file and manifest that lakefeed writes.
const filePrefix = "lakefeed-"

// Table implements lake.Table.
type Table struct {
	name    lake.Name
	catalog catalog
	// place is where the head's files are, or where a new table's are to be.
	place
	// committing is a lock that a handle of this process holds while it commits to the table. Correctness needs only
	// the catalog, but without the lock a maintainer would lose every race to a writer that never pauses.
	committing    chan struct{}
	manifestCache *manifestCache
	maintenance   *maintain.Controller

	head version
	// state is what the head says about schema and offsets.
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

// refresh brings the handle to the table's newest version.
func (t *Table) refresh(ctx context.Context) error {
	head, err := t.catalog.newest(ctx, t.head)
	if err != nil || head.metadata == t.head.metadata {
		return err
	}
	return t.setHead(ctx, head)
}

func (t *Table) setHead(ctx context.Context, head version) (err error) {
	var state lake.State
	if metadata := head.metadata; metadata != nil {
		t.place = head.place
		state.Schema, err = fromIcebergSchema(metadata.CurrentSchema(), metadata.LastColumnID())
		if err != nil {
			return err
		}
		if err := t.readOffsets(ctx, metadata, &state); err != nil {
			return err
		}
	}
	t.head = head
	t.state = state
	return nil
}

// Accepts implements lake.Table.
func (t *Table) Accepts(ctx context.Context, layout lake.Layout) error {
	if t.head.metadata == nil {
		return t.wrap(t.checkVacant(ctx))
	}
	return t.wrap(t.checkWritable(ctx, layout))
}

func (t *Table) checkWritable(ctx context.Context, layout lake.Layout) error {
	if t.head.metadata.Version() < 2 {
		return errors.New("it has Iceberg format version 1; set its format-version property to 2")
	}
	if _, err := t.key(t.head.metadata.Location() + "/metadata"); err != nil {
		return err
	}
	if err := t.checkSpec(layout.PartitionBy); err != nil {
		return err
	}
	if files, inFolder := t.catalog.(fileSystemCatalog); inFolder {
		return files.checkNotMoved(ctx, t.head)
	}
	return nil
}

// checkVacant refuses to create a table in a folder that holds a Hudi table, or a table of another kind of catalog.
func (t *Table) checkVacant(ctx context.Context) error {
	catalogErr := make(chan error, 1)
	go func() { catalogErr <- t.catalog.checkVacant(ctx) }()
	hudiErr := t.checkNotHudi(ctx)
	return cmp.Or(hudiErr, <-catalogErr)
}

// checkNotHudi is needed because Hudi's tables have the same paths, and Hudi would take our folders for partitions.
func (t *Table) checkNotHudi(ctx context.Context) error {
	// A listing is one request, where the Stat of a missing object is two.
	for _, err := range t.store.List(ctx, t.folder+".hoodie/hoodie.properties") {
		if err != nil {
			return err
		}
		return errors.New("its folder holds a Hudi table; " +
			"choose another warehouse or table name, or set the format to hudi")
	}
	return nil
}

// Repair implements lake.Table.
func (t *Table) Repair(ctx context.Context) error {
	if t.head.metadata == nil {
		return nil
	}
	return t.wrap(t.catalog.repair(ctx, t.head))
}

// Close implements lake.Table.
func (t *Table) Close() {
	_ = t.closeIndex() // the index is derived from the table, so nothing is lost
}

func (t *Table) wrap(err error) error { return lake.WrapError(t.name, err) }

// asConflict turns a missing file into lake.ErrConflict if there is a newer version, whose expiry may have deleted it.
func (t *Table) asConflict(ctx context.Context, err error) error {
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	newest, loadErr := t.catalog.newest(ctx, t.head)
	switch {
	case loadErr != nil:
		return loadErr
	case newest.url != t.head.url:
		return fmt.Errorf("%w: %w", lake.ErrConflict, err)
	}
	return err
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
		return "", fmt.Errorf("%s is outside the warehouse %s; "+
			"Iceberg stores whole paths, so a table cannot be moved by copying it", url, t.store.URL(""))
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

	snapshots := metadata.Snapshots()
	slices.SortStableFunc(snapshots, func(a, b table.Snapshot) int {
		return cmp.Compare(a.SequenceNumber, b.SequenceNumber)
	})
	currentID := snapshotIDOf(metadata)
	lastOffsets := ""
	for _, s := range snapshots {
		shown := describeSnapshot(&s)
		shown.Current = s.SnapshotID == currentID
		if offsets := offsetsOf(&s); offsets != "" {
			shown.Streamed = offsets != lastOffsets
			lastOffsets = offsets
		}
		out.Snapshots = append(out.Snapshots, shown)
	}
	return out
}

func describeSnapshot(s *table.Snapshot) lake.Snapshot {
	count := func(name string) int64 {
		n, _ := summaryCount(s, name) // a count of zero is left out
		return n
	}
	// A deletion vector that replaces another repeats its positions.
	newDeletes := max(0, count("added-position-deletes")-count("removed-position-deletes"))
	shown := lake.Snapshot{
		ID:          strconv.FormatInt(s.SnapshotID, 10),
		Time:        time.UnixMilli(s.TimestampMs).UTC(),
		AddedRows:   count("added-records"),
		DeletedRows: count("deleted-records") + newDeletes,
		AddedFiles:  count("added-data-files") + count("added-delete-files"),
	}
	if s.Summary != nil {
		shown.Operation = string(s.Summary.Operation)
		shown.CommitID = s.Summary.Properties[commitIDKey]
	}
	return shown
}
