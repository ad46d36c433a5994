package paimon

import (
	"context"
	"strconv"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// Partitions implements lake.Table.
func (t *Table) Partitions(ctx context.Context) ([]lake.Partition, error) {
	if err := t.refreshFiles(ctx); err != nil {
		return nil, t.explain(ctx, err)
	}
	stored := lake.PartitionSet{}
	for at := range t.files.buckets {
		name, err := t.latestSchema.partitionName(at.partition)
		if err != nil {
			return nil, t.wrap(err)
		}
		stored.Add(name)
	}
	return stored.Sorted(), nil
}

// PartitionsOf implements lake.Writer.
func (w *writer) PartitionsOf(given rows.Batch) ([]lake.Partition, []int32, error) {
	if err := w.useSchema(given.Schema); err != nil {
		return nil, nil, w.table.wrap(err)
	}
	batch, err := convertTypes(given, w.schema.stored)
	if err != nil {
		return nil, nil, w.table.wrap(err)
	}
	// A new router numbers only this batch's partitions, unlike the table's.
	var numbering router
	positions := make([]int32, batch.Len)
	for row, number := range numbering.route(w.schema, &batch) {
		positions[row] = int32(number - 1)
	}
	partitions := make([]lake.Partition, len(numbering.partitions))
	for i, encoded := range numbering.partitions {
		partitions[i], err = w.schema.partitionName(encoded)
		if err != nil {
			return nil, nil, w.table.wrap(err)
		}
	}
	return partitions, positions, nil
}

// ClearPartitions implements lake.Writer.
func (w *writer) ClearPartitions(partitions []lake.Partition) {
	w.pending.cleared = lake.NewPartitionSet(partitions)
}

// removeCleared adds the files of the cleared partitions to c.removed, and makes c an overwrite if there are any.
func (w *writer) removeCleared(c *change) error {
	if len(w.pending.cleared) == 0 {
		return nil
	}
	buckets := w.table.files.buckets
	for _, at := range sortedBuckets(buckets) {
		name, err := w.schema.partitionName(at.partition)
		if err != nil {
			return err
		}
		if w.pending.cleared.Has(name) {
			c.kind = overwriteCommit
			c.removed = append(c.removed, buckets[at]...)
		}
	}
	return nil
}

// partitionName names a partition by its values. Its folder would not do, since null and blank strings share one.
func (s *schema) partitionName(encoded string) (lake.Partition, error) {
	values, err := s.decodeRows(s.partition, []byte(encoded))
	if err != nil {
		return nil, err
	}
	name := make(lake.Partition, len(values.Schema.Fields))
	for i, f := range values.Schema.Fields {
		column := values.Columns[i]
		text := string(rows.AppendText(nil, f.Type, column, 0))
		if f.Type.Kind == rows.String && column.IsValid(0) {
			text = strconv.Quote(string(lake.Bytes(column)(0)))
		}
		name[i] = f.Name + "=" + text
	}
	return name, nil
}
