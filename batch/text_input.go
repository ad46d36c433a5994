package batch

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync/atomic"

	"lakefeed/batch/objects"
	"lakefeed/batch/script"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/formats/textfile"
)

const (
	// blockMemory is a block of text with the batch and the output made of it.
	blockMemory = 3 << 20
	// unpackMemory is a decompressor's state, at most.
	unpackMemory = 4 << 20
	// usualExpansion is a guess at how much a small object holds when unpacked.
	usualExpansion = 32
)

// textInput reads CSV, text, JSON and JSONL.
type textInput struct {
	decoder *textfile.Decoder
	fields  *rows.Schema
	source  *objectSource
}

func (j *Job) newTextInput(p script.Value, format string) inputFormat {
	options := textfile.ReadOptions{
		Format: textfile.Format(format), Columns: readColumns(p.Get("column")), Zone: j.zone,
		NullFormat: readNullFormat(p), Encoding: p.Get("encoding").Text(), Compression: p.Get("compress").Text(),
		SkipLines:      int(p.Get("skipLines").Int(0, 0, 1<<30)),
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
	p.Unused("parquetSchema", "nanoseconds")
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
	decoder, err := textfile.NewDecoder(options)
	if err != nil {
		p.Fail("%v", err)
	}
	return &textInput{decoder: decoder}
}

func readCSVConfig(v script.Value, format string) map[string]any {
	config := map[string]any{}
	for _, key := range textfile.CSVConfigKeys {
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
	pinned := &textInput{decoder: t.decoder, source: from}
	for object, err := range from.all(ctx) {
		if err != nil {
			return nil, err
		}
		file := objects.Open(ctx, from.store, object, new(atomic.Int64))
		text, err := t.decoder.Open(file)
		if err == nil {
			pinned.decoder, pinned.fields = text.Pinned(), text.Schema()
			err = text.Close()
		}
		if file.Close(); err != nil {
			return nil, from.blame(object, err)
		}
		if len(pinned.fields.Fields) > 0 {
			return pinned, nil
		}
	}
	pinned.fields = &rows.Schema{}
	return pinned, nil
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
	text, err := t.decoder.Open(file)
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

func (t *textInput) parse(object store.Object, block *textfile.Block) (*chunk, error) {
	size := block.Size()
	parsed, err := block.Parse()
	if err != nil {
		return nil, t.source.blame(object, err)
	}
	c := &chunk{batch: parsed.Batch, object: t.source.store.URL(object.Key), blank: parsed.Blank, bytes: int64(size)}
	c.place = func(row int) (string, int64) { return parsed.Entry, parsed.Lines[row] }
	for _, dirty := range parsed.Dirty {
		c.rejects = append(c.rejects, Reject{c.object, dirty.Entry, dirty.Line, dirty.Reason, dirty.Raw})
	}
	return c, nil
}
