package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/files/objects"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

const (
	// blockMemory is what a block of text takes, with the batch and the output that are made of it.
	blockMemory = 3 << 20
	// decompressorMemory is a decompressor's state, at most.
	decompressorMemory = 4 << 20
	// expansionFactor estimates how many times larger a small object is in memory than in the store.
	expansionFactor = 32
	// keyScansAtOnce is how many objects are scanned for JSON keys in parallel, within the job's memory for reading.
	keyScansAtOnce = 3
)

// textFormat reads CSV, text, JSON and JSONL.
type textFormat struct{ options text.ReadOptions }

func newTextFormat(setup *flow.Setup, p script.Value, format string, wanted []text.Column) inputFormat {
	f := &textFormat{options: text.ReadOptions{
		Format:         text.Format(format),
		Columns:        wanted,
		Zone:           setup.Zone,
		NullFormat:     readNullFormat(p),
		Encoding:       p.Get("encoding").Text(),
		Compression:    p.Get("compress").Text(),
		SkipLines:      int(p.Get("skipLines").Int(0, 0, 1<<30)),
		SkipLinesGiven: !p.Get("skipLines").Blank(),
		TruncateNanos:  strings.EqualFold(p.Get("nanoseconds").Text(), "truncate"),
		MaxRecordBytes: int(p.Get("maxRecordBytes").Int(0, 1, 1<<30)),
		MaxExpansion:   int(p.Get("maxExpansion").Int(0, 1, 1<<30)),
		BlockBytes:     blockBytes(wanted),
	}}
	if mark := p.Get("decimalMark").Choice("", ".", ","); mark != "" {
		f.options.DecimalMark = mark[0]
	}
	p.MarkUnused("parquetSchema")
	if !f.options.TruncateNanos {
		p.MarkUnused("nanoseconds")
	}
	f.readDelimiters(p)
	f.readCSVConfig(p.Get("csvReaderConfig"))
	if _, err := text.NewDecoder(f.options); err != nil {
		p.Fail("%v", err)
	}
	return f
}

// blockBytes returns how much text makes one chunk. Long constants make a block of short lines grow many times over,
// so the blocks are smaller with them.
func blockBytes(wanted []text.Column) int {
	const shortLineBytes = 32
	constantBytes := 0
	for _, column := range wanted {
		if column.Constant != nil {
			constantBytes += len(*column.Constant)
		}
	}
	return max(4<<10, megabyte/(1+constantBytes/shortLineBytes))
}

func (f *textFormat) isJSON() bool {
	return f.options.Format == text.JSON || f.options.Format == text.JSONL
}

func (f *textFormat) readDelimiters(p script.Value) {
	if f.isJSON() {
		p.MarkUnused("fieldDelimiter", "useMultiCharDelimiter", "skipHeader")
	} else {
		f.options.FieldDelimiter = p.Get("fieldDelimiter").Text()
		f.options.SkipHeader = p.Get("skipHeader").Bool(false)
		// A delimiter is always taken whole, so only false has no effect.
		if !p.Get("useMultiCharDelimiter").Bool(true) {
			p.MarkUnused("useMultiCharDelimiter")
		}
	}
	if f.options.Format == text.JSON {
		p.MarkUnused("lineDelimiter")
	} else {
		f.options.LineDelimiter = p.Get("lineDelimiter").Text()
	}
}

func (f *textFormat) readCSVConfig(v script.Value) {
	f.options.CSVConfig = map[string]any{}
	for _, key := range text.CSVConfigKeys {
		appliesToJSON := key == "caseSensitive" || key == "captureRawRecord" ||
			(key == "recordDelimiter" && f.options.Format == text.JSONL)
		if f.isJSON() && !appliesToJSON {
			v.MarkUnused(key)
		} else if value := v.Get(key); !value.Blank() {
			f.options.CSVConfig[key] = value.Text()
		}
	}
}

// textDecoder reads the objects of one run.
type textDecoder struct {
	source    *source
	decoder   *text.Decoder
	jobSchema *rows.Schema
}

// newDecoder takes the schema from the first object that has records. JSON without a column list is the exception:
// its columns are the keys of all objects.
func (f *textFormat) newDecoder(ctx context.Context, from *source) (decoder, error) {
	options := f.options
	options.Columns = from.columns
	unpinned, err := text.NewDecoder(options)
	if err == nil && unpinned.NeedsKeys() {
		unpinned, err = withAllKeys(ctx, from, unpinned)
	}
	if err != nil {
		return nil, err
	}
	d := &textDecoder{source: from, decoder: unpinned, jobSchema: &rows.Schema{}}
	for object, err := range from.allObjects(ctx) {
		if err != nil {
			return nil, err
		}
		isEmpty, err := d.takeSchema(ctx, unpinned, object)
		if err != nil {
			return nil, from.wrap(object, err)
		}
		if isEmpty {
			continue
		}
		if f.isJSON() && len(from.columns) > 0 {
			from.keys = newListedKeys(from, d.decoder, object)
		}
		break
	}
	return d, nil
}

// takeSchema sets d's schema and decoder from the start of an object, and reports whether the object is empty. Settings
// that it detects, such as the delimiter, become a note. unpinned is a decoder whose columns no file has fixed yet.
func (d *textDecoder) takeSchema(ctx context.Context, unpinned *text.Decoder, object store.Object) (bool, error) {
	file := d.source.openUncounted(ctx, object)
	defer file.Close()
	opened, err := unpinned.Open(file)
	if err != nil {
		return false, err
	}
	d.decoder = opened.Pinned()
	d.jobSchema = opened.Schema()
	if findings := opened.Findings(); len(findings) > 0 {
		d.source.run.Notes.Addf("%s: %s", d.source.store.URL(object.Key), strings.Join(findings, "; "))
	}
	return opened.IsEmpty(), opened.Close()
}

// withAllKeys reads every object of JSON for its keys. They are merged in the objects' order, so all shards agree.
func withAllKeys(ctx context.Context, from *source, d *text.Decoder) (*text.Decoder, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(keyScansAtOnce, from.run.Settings.Threads()))
	var all text.Keys
	scan := func(object store.Object, previous <-chan struct{}, merged chan<- struct{}) error {
		file := from.openUncounted(ctx, object)
		defer file.Close()
		found, err := d.ScanKeys(file)
		if err != nil {
			return err
		}
		if _, _, err := flow.Receive(ctx, previous); err != nil {
			return err
		}
		if err := all.Merge(found); err != nil {
			return err
		}
		close(merged)
		return nil
	}
	// last is closed when the keys of all objects so far are merged.
	last := make(chan struct{})
	close(last)
	for object, err := range from.allObjects(ctx) {
		if err != nil {
			group.Go(func() error { return err })
		}
		if err != nil || ctx.Err() != nil {
			break
		}
		previous := last
		merged := make(chan struct{})
		group.Go(func() error { return from.wrap(object, scan(object, previous, merged)) })
		last = merged
	}
	// An interrupt may have ended the listing early.
	interrupted := ctx.Err()
	if err := cmp.Or(group.Wait(), interrupted); err != nil {
		return nil, err
	}
	keyed, err := d.WithKeys(&all)
	if err != nil {
		return nil, fmt.Errorf("reading %v: %w", from, err)
	}
	return keyed, nil
}

func (d *textDecoder) schema() *rows.Schema { return d.jobSchema }

// splits yields one split for the whole object, because only reading from the start shows where its records begin.
func (d *textDecoder) splits(_ context.Context, object store.Object) iter.Seq2[flow.Split, error] {
	split := flow.Split{
		Memory: func(depth int) int64 {
			working := min(expansionFactor*object.Size, decompressorMemory+int64(depth)*blockMemory)
			return objects.Memory(object.Size) + max(working, blockMemory)
		},
		Read: func(ctx context.Context, emit flow.Emit) error { return d.read(ctx, object, emit) },
	}
	return func(yield func(flow.Split, error) bool) { yield(split, nil) }
}

// closingFile makes a File an io.ReadCloser.
type closingFile struct{ *objects.File }

func (f closingFile) Close() error {
	f.File.Close()
	return nil
}

func (d *textDecoder) read(ctx context.Context, object store.Object, emit flow.Emit) (err error) {
	from := d.source
	file := objects.Open(ctx, from.store, object, &from.run.Progress.Done)
	defer file.Close()
	reopen := func() io.ReadCloser { return closingFile{from.openUncounted(ctx, object)} }
	blocks, err := d.decoder.OpenRepeatable(file, reopen)
	if err != nil {
		return from.wrap(object, err)
	}
	defer func() { err = errors.Join(err, blocks.Close()) }()
	for {
		block, err := blocks.Next()
		if errors.Is(err, io.EOF) {
			return from.wrap(object, file.CheckUnchanged())
		}
		if err != nil {
			return from.wrap(object, err)
		}
		if err := emit(func() (*flow.Chunk, error) { return d.parse(object, block) }); err != nil {
			return err
		}
	}
}

func (d *textDecoder) parse(object store.Object, block *text.Block) (*flow.Chunk, error) {
	size := block.Size()
	parsed, err := block.Parse()
	if err != nil {
		return nil, d.source.wrap(object, err)
	}
	if d.source.keys != nil {
		d.source.keys.observe(parsed.Batch)
	}
	c := &flow.Chunk{
		Batch:  parsed.Batch,
		Object: d.source.store.URL(object.Key),
		Locate: func(row int) (string, int64) { return parsed.Entry, parsed.Lines[row] },
		Blank:  parsed.Blank,
		Bytes:  int64(size),
	}
	for _, dirty := range parsed.Dirty {
		c.Rejects = append(c.Rejects, flow.Reject{
			Object: c.Object, Entry: dirty.Entry, Line: dirty.Line, Reason: dirty.Reason, Record: dirty.Raw,
		})
	}
	return c, nil
}
