package hudi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/commit"
	"lakefeed/lake/maintain"
)

// Paths within a table.
const (
	timelineFolder = ".hoodie/"
	propertiesName = "hoodie.properties"
	recordFolder   = timelineFolder + "lakefeed/commits/"
	stageFolder    = timelineFolder + "lakefeed/staged/"
	recordSuffix   = ".json.gz"
)

// Table implements lake.Table.
type Table struct {
	name  lake.Name
	store store.Store
	// root is the table's folder, and ends in a slash.
	root        string
	options     Options
	maintenance *maintain.Controller

	// head is the newest record that has been read. It is never nil, but has Number 0 if the table does not exist.
	head *record
	// recordNumbers are the numbers of the stored records, as last listed.
	recordNumbers []int64
	// timelineNames holds the names in the timeline folder, as last listed.
	timelineNames []string
	// index is nil until a writer needs it.
	index *partitionIndex
}

// Load implements lake.Table.
func (t *Table) Load(ctx context.Context) (lake.State, error) {
	if err := t.refresh(ctx); err != nil {
		return lake.State{}, t.wrap(err)
	}
	return t.head.state(), nil
}

// refresh reads the newest record and lists the timeline. It refuses a table that another engine has written to.
func (t *Table) refresh(ctx context.Context) error {
	return commit.ReadHead(ctx, func() error {
		var listing errgroup.Group
		listing.Go(func() (err error) {
			t.timelineNames, err = t.listNames(ctx, timelineFolder)
			return err
		})
		err := t.readHead(ctx)
		if err = cmp.Or(listing.Wait(), err); err != nil {
			return err
		}
		if t.checkOnlyWriter(ctx) == nil {
			return nil
		}
		// Only a record that is read after the timeline is sure to know every instant of ours in it.
		if err := t.readHead(ctx); err != nil {
			return err
		}
		return t.checkOnlyWriter(ctx)
	})
}

// refreshHead reads the newest record. Unlike refresh, it neither lists the timeline nor checks for other engines.
func (t *Table) refreshHead(ctx context.Context) error {
	return commit.ReadHead(ctx, func() error { return t.readHead(ctx) })
}

// readHead is one attempt of refreshHead.
func (t *Table) readHead(ctx context.Context) error {
	newest, err := t.listRecords(ctx)
	if err != nil || newest == t.head.Number {
		return err
	}
	if newest == 0 {
		t.head = &record{}
		return nil
	}
	key := t.recordKey(newest)
	content, err := t.store.Get(ctx, key)
	if err != nil {
		return err
	}
	head, err := decodeRecord(content)
	if err == nil && head.Number != newest {
		err = fmt.Errorf("it holds commit %d", head.Number)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", t.store.URL(key), err)
	}
	t.head = head
	return nil
}

// listRecords sets t.recordNumbers, and returns the highest, or 0.
func (t *Table) listRecords(ctx context.Context) (newest int64, err error) {
	names, err := t.listNames(ctx, recordFolder)
	t.recordNumbers = nil
	for _, name := range names {
		if number, err := strconv.ParseInt(strings.TrimSuffix(name, recordSuffix), 10, 64); err == nil {
			t.recordNumbers = append(t.recordNumbers, number)
			newest = max(newest, number)
		}
	}
	return newest, err
}

func (t *Table) recordKey(number int64) string {
	return fmt.Sprintf("%s%s%012d%s", t.root, recordFolder, number, recordSuffix)
}

// listNames lists a folder of the table in order. The names of its subfolders end in a slash.
func (t *Table) listNames(ctx context.Context, folder string) (names []string, err error) {
	for object, err := range t.store.ListShallow(ctx, t.root+folder) {
		if err != nil {
			return nil, err
		}
		if name := strings.TrimPrefix(object.Key, t.root+folder); name != "" {
			names = append(names, name)
		}
	}
	return names, nil
}

// exists reports whether the folder has a Hudi table. Unlike t.head.exists, it also finds another engine's table.
func (t *Table) exists(ctx context.Context) (bool, error) {
	_, err := t.store.Stat(ctx, t.root+timelineFolder+propertiesName)
	if !errors.Is(err, store.ErrNotFound) {
		return err == nil, err
	}
	newest, err := t.listRecords(ctx)
	return newest > 0, err
}

// Accepts implements lake.Table.
func (t *Table) Accepts(ctx context.Context, layout lake.Layout) error {
	if t.head.exists() {
		return t.wrap(t.checkSpec(layout))
	}
	names, err := t.listNames(ctx, "")
	if err == nil && len(names) > 0 && !slices.Contains(names, timelineFolder) {
		err = fmt.Errorf("%s holds %s, and no Hudi table; choose another table, or the lake.format of that one",
			t.store.URL(t.root), names[0])
	}
	return t.wrap(err)
}

// checkSpec refuses options and a layout that the existing table does not have.
func (t *Table) checkSpec(layout lake.Layout) error {
	has, wants := t.head.Spec, t.options
	differs := func(key string, has, wants any) error {
		return fmt.Errorf("it has %s %v, and lake.hudi.%[1]s says %[3]v; "+
			"that is fixed when a table is made, so make them agree or remove the key", key, has, wants)
	}
	switch {
	case wants.Type != "" && wants.Type != has.Type:
		return differs("type", has.Type, wants.Type)
	case wants.Version != 0 && wants.Version != has.Version:
		return differs("version", has.Version, wants.Version)
	case wants.Buckets != 0 && wants.Buckets != has.Buckets:
		return differs("buckets", has.Buckets, wants.Buckets)
	}
	sameField := func(f partitionField, wanted lake.PartitionField) bool {
		return f.matches(wanted, t.head.Schema.Schema)
	}
	if len(layout.PartitionBy) == 0 || slices.EqualFunc(has.Partitions, layout.PartitionBy, sameField) {
		return nil
	}
	return fmt.Errorf("it is partitioned by %v, and partitionBy says %v; "+
		"make them agree, or remove partitionBy to follow the table", t.Describe().PartitionBy, layout.PartitionBy)
}

// Repair implements lake.Table.
func (t *Table) Repair(ctx context.Context) error {
	if !t.head.exists() {
		return nil
	}
	if err := t.publishHead(ctx); err != nil {
		return t.wrap(err)
	}
	return t.wrap(t.sweepStages(ctx))
}

// Describe implements lake.Table.
func (t *Table) Describe() lake.Description {
	out := lake.Description{Format: "hudi", Location: t.store.URL(path.Clean(t.root))}
	if !t.head.exists() {
		return out
	}
	spec := t.head.Spec
	typeNames := map[Type]string{MergeOnRead: "merge-on-read", CopyOnWrite: "copy-on-write"}
	out.Format = fmt.Sprintf("hudi v%d, %s", spec.Version, typeNames[spec.Type])
	for _, f := range spec.Partitions {
		out.PartitionBy = append(out.PartitionBy, f.describe(t.head.Schema.Schema).String())
	}
	for _, i := range t.head.Timeline {
		out.Snapshots = append(out.Snapshots, lake.Snapshot{
			ID:          i.Time,
			Time:        i.Decided,
			Operation:   strings.ToLower(i.Operation),
			AddedRows:   i.Puts,
			DeletedRows: i.Deletes,
			AddedFiles:  i.Files,
			Current:     i.Time == t.head.instant(),
			Streamed:    !i.KeptOffsets,
			CommitID:    i.CommitID,
		})
	}
	return out
}

// Close implements lake.Table.
func (t *Table) Close() {
	_ = t.closeIndex() // the index is derived from the table, so nothing is lost
}

func (t *Table) wrap(err error) error { return lake.WrapError(t.name, err) }
