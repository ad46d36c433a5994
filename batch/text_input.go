package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"lakefeed/batch/objects"
	"lakefeed/batch/script"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

const (
	// blockMemory is a block of text with the batch and the output made of it.
	blockMemory = 3 << 20
	// unpackMemory is a decompressor's state, at most.
	unpackMemory = 4 << 20
	// usualExpansion is a guess at how much a small object holds when unpacked.
	usualExpansion = 32
	// scannedAtOnce is how many objects are read for their keys at a time. Together they stay within readMemory.
	scannedAtOnce = 3
)

// textInput reads CSV, text, JSON and JSONL.
type textInput struct {
	options text.ReadOptions
	decoder *text.Decoder
	fields  *rows.Schema
	source  *objectSource
}

func (j *Job) newTextInput(p script.Value, format string) inputFormat {
	options := text.ReadOptions{
		Format: text.Format(format), Columns: readColumns(p.Get("column")), Zone: j.zone,
		NullFormat: readNullFormat(p), Encoding: p.Get("encoding").Text(), Compression: p.Get("compress").Text(),
		SkipLines:      int(p.Get("skipLines").Int(0, 0, 1<<30)),
		SkipLinesGiven: !p.Get("skipLines").Blank(),
		TruncateNanos:  strings.EqualFold(p.Get("nanoseconds").Text(), "truncate"),
		MaxRecordBytes: int(p.Get("maxRecordBytes").Int(0, 1, 1<<30)),
		MaxExpansion:   int(p.Get("maxExpansion").Int(0, 1, 1<<30)),
	}
	// Long constants make a block of short lines grow many times over.
	constants := 0
	for _, column := range options.Columns {
		if column.Constant != nil {
			constants += len(*column.Constant)
		}
	}
	options.BlockBytes = max(4<<10, megabyte/(1+constants/32))
	if mark := p.Get("decimalMark").Choice("", ".", ","); mark != "" {
		options.DecimalMark = mark[0]
	}
	p.Unused("parquetSchema")
	if !options.TruncateNanos {
		p.Unused("nanoseconds")
	}
	if format == "json" || format == "jsonl" {
		p.Unused("fieldDelimiter", "useMultiCharDelimiter", "skipHeader")
	} else {
		options.FieldDelimiter = p.Get("fieldDelimiter").Text()
		options.SkipHeader = p.Get("skipHeader").Bool(false)
		// A delimiter is always taken whole.
		if !p.Get("useMultiCharDelimiter").Bool(true) {
			p.Unused("useMultiCharDelimiter")
		}
	}
	if format == "json" {
		p.Unused("lineDelimiter")
	} else {
		options.LineDelimiter = p.Get("lineDelimiter").Text()
	}
	options.CSVConfig = readCSVConfig(p.Get("csvReaderConfig"), format)
	if _, err := text.NewDecoder(options); err != nil {
		p.Fail("%v", err)
	}
	return &textInput{options: options}
}

func readCSVConfig(v script.Value, format string) map[string]any {
	config := map[string]any{}
	for _, key := range text.CSVConfigKeys {
		general := key == "caseSensitive" || key == "captureRawRecord" || key == "recordDelimiter" && format == "jsonl"
		if value := v.Get(key); !general && (format == "json" || format == "jsonl") {
			v.Unused(key)
		} else if !value.Blank() {
			config[key] = value.Text()
		}
	}
	return config
}

// readNullFormat tells "", which makes empty strings null, from no parameter at all.
func readNullFormat(p script.Value) *string {
	if v := p.Get("nullFormat"); v.Given() {
		return new(v.Text())
	}
	return nil
}

func (t *textInput) pin(ctx context.Context, from *objectSource) (decoder, error) {
	options := t.options
	options.Columns = from.columns
	d, err := text.NewDecoder(options)
	if err == nil && d.NeedsKeys() {
		d, err = withAllKeys(ctx, from, d)
	}
	if err != nil {
		return nil, err
	}
	pinned := &textInput{source: from, decoder: d, fields: &rows.Schema{}}
	for object, err := range from.all(ctx) {
		if err != nil {
			return nil, err
		}
		isEmpty, err := pinned.pinOn(ctx, d, object)
		if err != nil {
			return nil, from.blame(object, err)
		}
		if isEmpty {
			continue
		}
		if t.isJSON() {
			pinned.watchKeys(object)
		}
		break
	}
	return pinned, nil
}

func (t *textInput) isJSON() bool {
	return t.options.Format == text.JSON || t.options.Format == text.JSONL
}

// watchKeys has the source note which of the listed keys have values.
func (t *textInput) watchKeys(first store.Object) {
	if listed := len(t.source.columns); listed > 0 {
		hasValue := make([]atomic.Bool, listed)
		t.source.keys = &listedKeys{source: t.source, decoder: t.decoder, first: first, hasValue: hasValue}
	}
}

// pinOn takes the columns from the start of an object, and notes what that shows where the script is silent.
func (t *textInput) pinOn(ctx context.Context, d *text.Decoder, object store.Object) (isEmpty bool, err error) {
	file := openAside(ctx, t.source, object)
	defer file.Close()
	text, err := d.Open(file)
	if err != nil {
		return false, err
	}
	t.decoder, t.fields = text.Pinned(), text.Schema()
	if findings := text.Findings(); len(findings) > 0 {
		note := fmt.Sprintf("%s: %s", t.source.store.URL(object.Key), strings.Join(findings, "; "))
		t.source.run.notes = append(t.source.run.notes, note)
	}
	return text.IsEmpty(), text.Close()
}

// withAllKeys reads every object of JSON for its keys. Their order is that of the objects, so all shards agree.
func withAllKeys(ctx context.Context, from *objectSource, d *text.Decoder) (*text.Decoder, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(scannedAtOnce, from.run.settings.threads()))
	var all text.Keys
	turn := make(chan struct{})
	close(turn)
	for object, err := range from.all(ctx) {
		if err != nil {
			group.Go(func() error { return err })
		}
		if err != nil || ctx.Err() != nil {
			break
		}
		mine, next := turn, make(chan struct{})
		turn = next
		group.Go(func() error {
			file := openAside(ctx, from, object)
			defer file.Close()
			keys, err := d.ScanKeys(file)
			if err == nil {
				_, _, err = receive(ctx, mine)
			}
			if err == nil {
				err = all.Merge(keys)
			}
			if err == nil {
				close(next)
			}
			return from.blame(object, err)
		})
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

// openAside opens an object for a pass that does not count as the run's progress.
func openAside(ctx context.Context, from *objectSource, object store.Object) *objects.File {
	return objects.Open(ctx, from.store, object, new(atomic.Int64))
}

// closingFile makes a File an io.ReadCloser.
type closingFile struct{ *objects.File }

func (f closingFile) Close() error {
	f.File.Close()
	return nil
}

func (t *textInput) schema() *rows.Schema { return t.fields }

func (t *textInput) splits(_ context.Context, object store.Object) iter.Seq2[split, error] {
	return func(yield func(split, error) bool) {
		yield(split{
			memory: func(depth int) int64 {
				working := min(usualExpansion*object.Size, unpackMemory+int64(depth)*blockMemory)
				return objects.Memory(object.Size) + max(working, blockMemory)
			},
			read: func(ctx context.Context, emit func(piece) error) error { return t.read(ctx, object, emit) },
		}, nil)
	}
}

func (t *textInput) read(ctx context.Context, object store.Object, emit func(piece) error) (err error) {
	from := t.source
	file := objects.Open(ctx, from.store, object, &from.run.progress.Done)
	defer file.Close()
	reopen := func() io.ReadCloser { return closingFile{openAside(ctx, from, object)} }
	text, err := t.decoder.OpenRepeatable(file, reopen)
	if err != nil {
		return from.blame(object, err)
	}
	defer func() { err = errors.Join(err, text.Close()) }()
	for {
		block, err := text.Next()
		if errors.Is(err, io.EOF) {
			return from.blame(object, file.Unchanged())
		}
		if err != nil {
			return from.blame(object, err)
		}
		if err := emit(func() (*chunk, error) { return t.parse(object, block) }); err != nil {
			return err
		}
	}
}

func (t *textInput) parse(object store.Object, block *text.Block) (*chunk, error) {
	size := block.Size()
	parsed, err := block.Parse()
	if err != nil {
		return nil, t.source.blame(object, err)
	}
	if t.source.keys != nil {
		t.source.keys.observe(parsed.Batch)
	}
	c := &chunk{batch: parsed.Batch, object: t.source.store.URL(object.Key), blank: parsed.Blank, bytes: int64(size)}
	c.place = func(row int) (string, int64) { return parsed.Entry, parsed.Lines[row] }
	for _, dirty := range parsed.Dirty {
		c.rejects = append(c.rejects, Reject{c.object, dirty.Entry, dirty.Line, dirty.Reason, dirty.Raw})
	}
	return c, nil
}
