package iceberg

import (
	"context"
	"fmt"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

// openFile is a Parquet file on its way to the store.
type openFile struct {
	url     string
	content iceberg.ManifestEntryContent
	spec    iceberg.PartitionSpec
	values  map[int]any
	upload  store.Upload
	parquet *parquet.Writer
	rows    int64
}

func (t *Table) createFile(ctx context.Context, key string, content iceberg.ManifestEntryContent,
	schema *rows.Schema, spec iceberg.PartitionSpec, values map[int]any,
) (*openFile, error) {
	upload, err := t.store.Create(ctx, key)
	if err != nil {
		return nil, err
	}
	return &openFile{
		url: t.store.URL(key), content: content, spec: spec, values: values,
		upload: upload, parquet: parquet.NewWriter(upload, schema),
	}, nil
}

func (f *openFile) writeRowGroup(batches []rows.Batch) error {
	if err := f.parquet.WriteRowGroup(batches); err != nil {
		return fmt.Errorf("write %s: %w", f.url, err)
	}
	for i := range batches {
		f.rows += int64(batches[i].Len)
	}
	return nil
}

// finish returns the file's manifest entry, and leaves storing it to uploads.
// If writing it has failed, it is discarded instead.
func (f *openFile) finish(failure error, uploads *errgroup.Group) (entry iceberg.DataFile, err error) {
	if err = failure; err == nil {
		entry, err = f.seal()
	}
	if err != nil {
		f.upload.Abort()
		return nil, err
	}
	uploads.Go(func() error {
		defer f.upload.Abort()
		if err := f.upload.Commit(); err != nil {
			return fmt.Errorf("write %s: %w", f.url, err)
		}
		return nil
	})
	return entry, nil
}

func (f *openFile) seal() (iceberg.DataFile, error) {
	summary, err := f.parquet.Close()
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", f.url, err)
	}
	builder, err := iceberg.NewDataFileBuilder(f.spec, f.content, f.url, iceberg.ParquetFile, f.values, nil, nil, summary.Rows, summary.Size)
	if err != nil {
		return nil, err
	}
	if err := addStatistics(builder, summary.Columns); err != nil {
		return nil, err
	}
	return builder.SplitOffsets(summary.RowGroupOffsets).Build(), nil
}

func addStatistics(builder *iceberg.DataFileBuilder, columns []parquet.ColumnSummary) error {
	sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lowers, uppers := map[int][]byte{}, map[int][]byte{}
	for _, c := range columns {
		sizes[c.FieldID] = c.Size
		// Iceberg gives no meaning to statistics inside lists and maps.
		if c.Repeated {
			continue
		}
		values[c.FieldID], nulls[c.FieldID] = c.Values, c.Nulls
		if c.Type.Kind == rows.Float || c.Type.Kind == rows.Double {
			nans[c.FieldID] = c.NaNs
		}
		if c.Min == nil {
			continue
		}
		lower, err := literalOf(c.Type, c.Min).MarshalBinary()
		if err != nil {
			return err
		}
		upper, err := literalOf(c.Type, c.Max).MarshalBinary()
		if err != nil {
			return err
		}
		// Readers match a delete file to data files by its whole paths.
		if c.FieldID != deletePathID {
			lower, upper = shortBounds(c.Type.Kind, lower, upper)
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
