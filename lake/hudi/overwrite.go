package hudi

import (
	"context"
	"strings"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// Partitions implements lake.Table. A group that was emptied keeps a base file, and does not count.
func (t *Table) Partitions(context.Context) ([]lake.Partition, error) {
	stored := lake.PartitionSet{}
	for _, g := range t.head.Groups {
		if g.Base.Rows > 0 || len(g.Logs) > 0 {
			stored.Add(partitionName(g.Partition))
		}
	}
	return stored.Sorted(), nil
}

// PartitionsOf implements lake.Writer.
func (w *writer) PartitionsOf(batch rows.Batch) ([]lake.Partition, []int32, error) {
	if err := w.useSchema(batch.Schema); err != nil {
		return nil, nil, w.table.wrap(err)
	}
	partitioner := newPartitioner(w.spec, &batch)
	var partitions []lake.Partition
	var path []byte
	var numbers lake.PartitionNumbers
	positions := make([]int32, batch.Len)
	for row := range positions {
		path = partitioner.append(path[:0], row)
		number, isNew := numbers.Number(path)
		if isNew {
			partitions = append(partitions, partitionName(string(path)))
		}
		positions[row] = int32(number)
	}
	return partitions, positions, nil
}

// ClearPartitions implements lake.Writer.
func (w *writer) ClearPartitions(partitions []lake.Partition) {
	w.pending.cleared = map[string]bool{}
	for _, p := range partitions {
		w.pending.cleared[p.String()] = true
	}
}

// partitionName splits a path into its folders. Slashes in values are escaped.
func partitionName(path string) lake.Partition {
	if path == "" {
		return nil
	}
	return strings.Split(path, "/")
}
