package hudi

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// Places within a table.
const (
	timelineFolder = ".hoodie/"
	propertiesName = "hoodie.properties"
	recordFolder   = timelineFolder + "lakefeed/commits/"
	stageFolder    = timelineFolder + "lakefeed/staged/"
	recordSuffix   = ".json.gz"
)

// Table implements lake.Table.
type Table struct {
	name    lake.Name
	store   store.Store
	options Options
	root    string

	head *record
	// numbers and listed are the records and the timeline folder's names, as last seen.
	numbers []int64
	listed  []string
	index   *partitionIndex
}

// Load implements lake.Table.
func (t *Table) Load(ctx context.Context) (lake.State, error) {
	if err := t.refresh(ctx); err != nil {
		return lake.State{}, t.wrap(err)
	}
	return t.head.state(), nil
}

// refresh reads the newest record, and refuses a table that another engine has written to.
func (t *Table) refresh(ctx context.Context) (err error) {
	// The timeline is listed first, so that the record knows every instant of ours in it.
	if t.listed, err = t.names(ctx, timelineFolder); err != nil {
		return err
	}
	if err := t.refreshHead(ctx); err != nil {
		return err
	}
	return t.checkOurs(ctx)
}

func (t *Table) refreshHead(ctx context.Context) error {
	for attempt := 0; ; attempt++ {
		newest, err := t.listRecords(ctx)
		if err != nil || newest == t.head.Number {
			return err
		}
		if newest == 0 {
			t.head = &record{}
			return nil
		}
		content, err := t.store.Get(ctx, t.recordKey(newest))
		if errors.Is(err, store.ErrNotFound) && attempt < 3 {
			continue // pruned since the listing
		} else if err != nil {
			return err
		}
		head, err := decodeRecord(content)
		if err == nil && head.Number != newest {
			err = fmt.Errorf("it holds commit %d", head.Number)
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", t.store.URL(t.recordKey(newest)), err)
		}
		t.head = head
		return nil
	}
}

func (t *Table) listRecords(ctx context.Context) (newest int64, err error) {
	names, err := t.names(ctx, recordFolder)
	t.numbers = nil
	for _, name := range names {
		if number, err := strconv.ParseInt(strings.TrimSuffix(name, recordSuffix), 10, 64); err == nil {
			t.numbers, newest = append(t.numbers, number), max(newest, number)
		}
	}
	return newest, err
}

func (t *Table) recordKey(number int64) string {
	return fmt.Sprintf("%s%s%012d%s", t.root, recordFolder, number, recordSuffix)
}

// names lists a folder of the table in order. Folders in it end in a slash.
func (t *Table) names(ctx context.Context, folder string) (names []string, err error) {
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
	names, err := t.names(ctx, "")
	if err == nil && len(names) > 0 && !slices.Contains(names, timelineFolder) {
		err = fmt.Errorf("%s holds %s, and no Hudi table; choose another table, or the lake.format of that one", t.store.URL(t.root), names[0])
	}
	return t.wrap(err)
}

func (t *Table) checkSpec(layout lake.Layout) error {
	has, wants := t.head.Spec, t.options
	differs := func(key string, has, wants any) error {
		return fmt.Errorf("it has %s %v, and lake.hudi.%[1]s says %[3]v; that is fixed when a table is made, so make them agree or remove the key", key, has, wants)
	}
	switch {
	case wants.Type != "" && wants.Type != has.Type:
		return differs("type", has.Type, wants.Type)
	case wants.Version != 0 && wants.Version != has.Version:
		return differs("version", has.Version, wants.Version)
	case wants.Buckets != 0 && wants.Buckets != has.Buckets:
		return differs("buckets", has.Buckets, wants.Buckets)
	}
	schema := t.head.Schema.Schema
	if len(layout.PartitionBy) == 0 || slices.EqualFunc(has.Partitions, layout.PartitionBy, func(f partitionField, wanted lake.PartitionField) bool {
		return f.is(wanted, schema)
	}) {
		return nil
	}
	return fmt.Errorf("it is partitioned by %v, and partitionBy says %v; make them agree, or remove partitionBy to follow the table",
		t.Describe().PartitionBy, layout.PartitionBy)
}

// Repair implements lake.Table.
func (t *Table) Repair(ctx context.Context) error {
	if !t.head.exists() {
		return nil
	}
	if err := t.finishHead(ctx); err != nil {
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
	out.Format = fmt.Sprintf("hudi v%d, %s", spec.Version, map[Type]string{MergeOnRead: "merge-on-read", CopyOnWrite: "copy-on-write"}[spec.Type])
	for _, f := range spec.Partitions {
		out.PartitionBy = append(out.PartitionBy, f.describe(t.head.Schema.Schema).String())
	}
	for _, i := range t.head.Timeline {
		out.Snapshots = append(out.Snapshots, lake.Snapshot{
			ID: i.Time, Time: i.Decided, Operation: strings.ToLower(i.Operation),
			AddedRows: i.Puts, DeletedRows: i.Deletes, AddedFiles: i.Files, Current: i.Time == t.head.instant(),
			Streamed: !i.KeptOffsets,
		})
	}
	return out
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
