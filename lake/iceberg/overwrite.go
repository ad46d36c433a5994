package iceberg

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// Partitions implements lake.Table.
func (t *Table) Partitions(ctx context.Context) ([]lake.Partition, error) {
	files, err := t.liveFiles(ctx)
	if err != nil || len(files.data) == 0 {
		return nil, t.wrap(err)
	}
	spec := t.head.metadata.PartitionSpec()
	stored := lake.PartitionSet{}
	for _, f := range files.data {
		if err := checkCurrentSpec(&spec, f); err != nil {
			return nil, t.wrap(err)
		}
		stored.Add(partitionName(&spec, f.partition))
	}
	return stored.Sorted(), nil
}

// checkCurrentSpec refuses a file from before another engine changed the partitioning.
func checkCurrentSpec(spec *iceberg.PartitionSpec, f *file) error {
	if f.partition.spec == spec.ID() {
		return nil
	}
	return fmt.Errorf("%s is from an earlier partitioning, and may hold rows of any partition; "+
		"rewrite the table's files first, as with Spark's rewrite_data_files", f.path)
}

// PartitionsOf implements lake.Writer.
func (w *writer) PartitionsOf(batch rows.Batch) ([]lake.Partition, []int32, error) {
	if err := w.useSchema(batch.Schema); err != nil {
		return nil, nil, w.table.wrap(err)
	}
	batches := []rows.Batch{batch}
	groups, err := splitByPartition(w.spec, batches, lake.AllRows(batches))
	if err != nil {
		return nil, nil, w.table.wrap(err)
	}
	partitions := make([]lake.Partition, len(groups))
	positions := make([]int32, batch.Len)
	for i, group := range groups {
		partitions[i] = partitionName(w.spec, group.partition)
		for _, row := range group.picks {
			positions[row] = int32(i)
		}
	}
	return partitions, positions, nil
}

// ClearPartitions implements lake.Writer.
func (w *writer) ClearPartitions(partitions []lake.Partition) {
	w.pending.cleared = lake.NewPartitionSet(partitions)
}

// removeCleared has the edit remove the files of the cleared partitions.
func (w *writer) removeCleared(ctx context.Context, edit *edit) error {
	files, err := w.table.liveFiles(ctx)
	if err != nil {
		return err
	}
	for _, f := range files.data {
		if err := checkCurrentSpec(w.spec, f); err != nil {
			return err
		}
	}
	for _, f := range slices.Concat(files.data, files.deletes) {
		if w.isCleared(f) {
			edit.removed = append(edit.removed, f)
		}
	}
	return nil
}

// replaceableFiles returns those of the live files whose rows the pending changes may replace, in a commit
// that clears partitions.
func (w *writer) replaceableFiles(live *fileSet) *fileSet {
	if w.replacesNoKeptRow() {
		return &fileSet{}
	}
	return &fileSet{
		data:    slices.DeleteFunc(slices.Clone(live.data), w.isCleared),
		deletes: slices.DeleteFunc(slices.Clone(live.deletes), w.isCleared),
	}
}

func (w *writer) isCleared(f *file) bool {
	return f.partition.spec == w.spec.ID() && w.pending.cleared.Has(partitionName(w.spec, f.partition))
}

// replacesNoKeptRow reports whether each pending change is a put whose key can only be in a cleared partition.
// The other partitions then need no index, so a daily snapshot costs the same however many days the table has.
func (w *writer) replacesNoKeptRow() bool {
	for _, field := range w.spec.Fields() {
		if !slices.Contains(w.schema.Key, field.SourceID()) {
			return false
		}
	}
	for _, f := range w.pending.finished {
		if !w.isCleared(newFile(f.entry)) {
			return false
		}
	}
	for _, changes := range w.pending.keyChanges.Batches() {
		for _, change := range changes {
			if change.File == 0 {
				return false
			}
		}
	}
	return true
}

// partitionName formats a partition as name=value pairs. It leaves out void fields, which are always null.
func partitionName(spec *iceberg.PartitionSpec, p partition) lake.Partition {
	var name lake.Partition
	for _, field := range spec.Fields() {
		if _, void := field.Transform.(iceberg.VoidTransform); !void {
			name = append(name, field.Name+"="+partitionText(p.values[field.FieldID]))
		}
	}
	return name
}

// partitionText gives a value the same text whether a transform or a manifest gave it, though their Go types differ.
func partitionText(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		return strconv.Quote(v)
	case iceberg.Decimal:
		return v.Val.ToString(int32(v.Scale))
	case iceberg.DecimalLiteral:
		return v.Val.ToString(int32(v.Scale))
	}
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case v.Kind() == reflect.Slice:
		return fmt.Sprintf("%x", value)
	default:
		return fmt.Sprint(value)
	}
}
