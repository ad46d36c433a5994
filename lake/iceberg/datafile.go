package iceberg

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

// fileSpec describes a new Parquet file of data or of position deletes.
type fileSpec struct {
	key       string
	content   iceberg.ManifestEntryContent
	schema    *rows.Schema
	partition partition
	// unpublished is nil for a file that belongs to one commit attempt. A failed attempt deletes such files itself.
	unpublished *datafile.Unpublished
}

// createFile starts a file. When that is finished, onFinish is given its manifest entry.
func (w *writer) createFile(
	ctx context.Context, spec fileSpec, onFinish func(iceberg.DataFile),
) (*datafile.Writer, error) {
	url := w.table.store.URL(spec.key)
	partitionSpec := w.specByID(spec.partition.spec)
	describe := func(summary parquet.Summary) error {
		builder, err := iceberg.NewDataFileBuilder(partitionSpec, spec.content, url, iceberg.ParquetFile,
			spec.partition.values, nil, nil, summary.Rows, summary.Size)
		if err != nil {
			return err
		}
		if err := addStatistics(builder, summary.Columns); err != nil {
			return err
		}
		onFinish(builder.SplitOffsets(summary.RowGroupOffsets).Build())
		return nil
	}
	return datafile.Create(ctx, datafile.Spec{
		Store:       w.table.store,
		Keys:        []string{spec.key},
		Schema:      spec.schema,
		Describe:    describe,
		Unpublished: spec.unpublished,
	})
}

// writeFile makes a whole file with fill, and returns its manifest entry. It leaves storing the file to uploads.
func (w *writer) writeFile(
	ctx context.Context, spec fileSpec, uploads *errgroup.Group, fill func(*datafile.Writer) error,
) (iceberg.DataFile, error) {
	var entry iceberg.DataFile
	out, err := w.createFile(ctx, spec, func(finished iceberg.DataFile) { entry = finished })
	if err != nil {
		return nil, err
	}
	if err := fill(out); err != nil {
		out.Abort()
		return nil, err
	}
	if err := out.FinishIn(uploads); err != nil {
		return nil, err
	}
	return entry, nil
}

// newKey names a new file in a folder of the table. The first call since a commit also sets pending.began.
func (w *writer) newKey(folder, suffix string) string {
	p := &w.pending
	if p.began.IsZero() {
		p.began = time.Now()
	}
	p.filesNamed++
	name := fmt.Sprintf("%s%s%s-%05d%s", filePrefix, w.table.tag, p.name, p.filesNamed, suffix)
	return w.table.folder + folder + name
}

// addStatistics puts a Parquet file's column statistics in its manifest entry.
func addStatistics(builder *iceberg.DataFileBuilder, columns []parquet.ColumnSummary) error {
	sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lowers, uppers := map[int][]byte{}, map[int][]byte{}
	for _, c := range columns {
		sizes[c.FieldID] = c.Size
		// Iceberg gives no meaning to statistics inside lists and maps.
		if c.Repeated {
			continue
		}
		values[c.FieldID] = c.Values
		nulls[c.FieldID] = c.Nulls
		if c.Type.Kind == rows.Float || c.Type.Kind == rows.Double {
			nans[c.FieldID] = c.NaNs
		}
		if c.Min == nil {
			continue
		}
		lower, upper, err := encodeBounds(c)
		if err != nil {
			return err
		}
		lowers[c.FieldID] = lower
		if upper != nil {
			uppers[c.FieldID] = upper
		}
	}
	builder.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).NaNValueCounts(nans).
		LowerBoundValues(lowers).UpperBoundValues(uppers)
	return nil
}

// encodeBounds returns a column's bounds as a manifest has them. upper is nil if no short value bounds the column.
func encodeBounds(c parquet.ColumnSummary) (lower, upper []byte, err error) {
	lower, err = literalOf(c.Type, c.Min).MarshalBinary()
	if err != nil {
		return nil, nil, err
	}
	upper, err = literalOf(c.Type, c.Max).MarshalBinary()
	if err != nil {
		return nil, nil, err
	}
	// Bounds of a delete file's path column stay whole, since readers match it to data files by them.
	if c.FieldID != deletePathID {
		lower, upper = shortBounds(c.Type.Kind, lower, upper)
	}
	return lower, upper, nil
}
