package hudi

import (
	"cmp"
	"io"

	"golang.org/x/sync/errgroup"

	"lakefeed/formats/parquet"
	"lakefeed/formats/parquet/external"
	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

const (
	// rowGroupBytes is the size in memory of a base file's row groups.
	rowGroupBytes = 16 << 20
	// compressionRatio is roughly how many times larger rows are in memory than in files.
	compressionRatio = 4
)

// stageBase merges sources into a new base file for g, in the stage. It first waits for its share of the warehouse's
// memory budget.
func (w *writer) stageBase(g *group, sources []source) (base block, err error) {
	err = w.table.maintenance.WithShare(w.pending.stage.ctx, w.mergeMemory(g.groupID), func() (err error) {
		base, err = w.mergeIntoStage(g, sources)
		return err
	})
	return base, err
}

// mergeMemory estimates the memory that merging a file group takes: all its rows, but at most two Parquet row groups.
func (w *writer) mergeMemory(id groupID) int64 {
	var stored int64
	if g := w.committedSlice(id); g != nil {
		_, logBytes := g.logSize()
		stored = g.Base.Size + logBytes
	}
	if p := w.pending.groups[id]; p != nil {
		stored += p.size
	}
	return min(compressionRatio*stored, 2*rowGroupBytes)
}

// mergeIntoStage is stageBase without the wait. Rows keep their commit time, and tombstones are dropped.
func (w *writer) mergeIntoStage(g *group, sources []source) (base block, err error) {
	// Spark refuses a file with a date before 1582 unless its footer names the calendar.
	footer := external.ProlepticMetadata()
	footer["parquet.avro.schema"] = w.storedSchema.avro
	// Decimals are stored as Avro's fixed, which is what the table's schema says.
	options := parquet.Options{Forms: map[int]parquet.Form{}, Metadata: footer}
	addDecimalForms(options.Forms, w.storedSchema.file.Fields)
	base.span, err = w.pending.stage.add(func(out io.Writer) error {
		file := options.NewWriter(out, w.storedSchema.file)
		// One row group is encoded while the next is merged.
		var encoding errgroup.Group
		err := w.mergeRowGroups(g, sources, func(batches []rows.Batch) error {
			if err := encoding.Wait(); err != nil {
				return err
			}
			encoding.Go(func() error { return file.WriteRowGroup(batches) })
			return nil
		})
		if err = cmp.Or(encoding.Wait(), err); err != nil {
			return err
		}
		summary, err := file.Close()
		base.Rows = summary.Rows
		return err
	})
	return base, err
}

func addDecimalForms(forms map[int]parquet.Form, fields []rows.Field) {
	for _, f := range fields {
		addDecimalForms(forms, f.Type.Fields)
		if f.Type.Kind == rows.Decimal {
			forms[f.ID] = parquet.Form{DecimalBytes: parquet.DecimalBytes(f.Type.Precision)}
		}
	}
}

// mergeRowGroups merges sources, and calls write with the batches of each Parquet row group.
func (w *writer) mergeRowGroups(g *group, sources []source, write func([]rows.Batch) error) error {
	buffer := datafile.RowGroupBuffer{Limit: rowGroupBytes, Write: write}
	columns := without(w.storedSchema.change, partitionPathID, fileNameID)
	for merged, err := range mergeSources(sources, columns, len(w.schema.Key) > 0) {
		if err != nil {
			return err
		}
		if len(merged.live) == 0 {
			continue
		}
		if err := buffer.Add(w.baseRows(g, merged.liveRows())); err != nil {
			return err
		}
	}
	return buffer.Flush()
}

// baseRows adds the two columns that are the same for all rows of a base file.
func (w *writer) baseRows(g *group, merged rows.Batch) rows.Batch {
	out := rows.Batch{Schema: w.storedSchema.file, Len: merged.Len}
	for _, f := range out.Schema.Fields {
		switch f.ID {
		case partitionPathID:
			out.Columns = append(out.Columns, repeatText(g.Partition, out.Len))
		case fileNameID:
			out.Columns = append(out.Columns, repeatText(g.baseName(), out.Len))
		default:
			out.Columns = append(out.Columns, merged.Column(f.ID))
		}
	}
	return out
}
