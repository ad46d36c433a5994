package text

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/convert"
	"lakefeed/formats/internal/csvscan"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text/charset"
)

// Block is a run of whole records.
type Block struct {
	layout *layout
	buffer *[]byte
	size   int
	spans  []span // of a JSON file's records
	line   int64
}

// Size is the bytes of text in the block.
func (b *Block) Size() int { return b.size }

// Parse converts the block, once, on any goroutine. An error condemns the file.
func (b *Block) Parse() (Parsed, error) {
	buffer, l := b.buffer, b.layout
	if b.buffer = nil; buffer == nil {
		return Parsed{}, errors.New("the block has been parsed already")
	}
	defer buffers.Put(buffer)
	w, err := l.worker()
	if err != nil {
		return Parsed{}, err
	}
	defer w.release()
	w.text, w.line, w.counted = *buffer, b.line, 0

	if at, invalid := charset.Invalid(w.text); invalid != nil {
		return Parsed{}, inEntry(l.entry, atLine(w.lineAt(at), invalid))
	}
	switch l.format {
	case JSON:
		for _, s := range b.spans {
			w.finish(s.start, w.text[s.start:s.end], w.readRecord(w.text[s.start:s.end]))
		}
	case JSONL:
		err = w.readJSONLines()
	default:
		err = w.readDelimited()
	}
	if err != nil {
		return Parsed{}, inEntry(l.entry, err)
	}
	if w.failure != nil {
		return Parsed{}, w.failure
	}
	w.out.Entry = l.entry
	w.out.Batch.Schema, w.out.Batch.Columns = l.schema, make([]arrow.Array, len(w.columns))
	for i := range w.columns {
		w.out.Batch.Columns[i] = w.columns[i].Array(w.targets[i].Type)
	}
	return w.out, nil
}

// eachValue visits the valid records in a block of JSON.
func (b *Block) eachValue(parser *jsonscan.Parser, visit func(record jsonscan.Value)) {
	parse := func(raw []byte) {
		if value, _, err := parseRecord(parser, raw); err == nil {
			visit(value)
		}
	}
	if b.layout.format == JSON {
		for _, s := range b.spans {
			parse((*b.buffer)[s.start:s.end])
		}
		return
	}
	eachLine(*b.buffer, []byte(b.layout.dialect.LineEnd), func(_ int, line []byte, next int) int {
		parse(line)
		return next
	})
}

// worker is the state of parsing one block.
type worker struct {
	*layout
	columns []columns.Column
	targets []target
	scanner *csvscan.Scanner
	keys    keys
	like    likeRecords

	text    []byte
	line    int64 // of text[counted]
	counted int
	out     Parsed
	// failure is that of the survey of spellings.
	failure error
}

// target is how one column is filled.
type target struct {
	rows.Type
	convert.Parser
	constant   []byte
	isConstant bool
	// For JSON: whether the column is the whole record, or else where its value
	// starts in the current one. 0 is nowhere.
	isWhole bool
	node    int
}

func (l *layout) worker() (*worker, error) {
	w, _ := l.workers.Get().(*worker)
	if w == nil || w.schema != l.schema {
		w = &worker{columns: columns.New(l.schema.Fields), targets: make([]target, len(l.schema.Fields))}
		for i, c := range l.options.Columns {
			parser, err := l.parser(c)
			if err != nil {
				return nil, err
			}
			if w.targets[i] = (target{Type: l.schema.Fields[i].Type, Parser: parser, isWhole: c.Index == 0}); c.Constant != nil {
				w.targets[i].constant, w.targets[i].isConstant = []byte(*c.Constant), true
			}
		}
	}
	if w.layout = l; w.scanner == nil || w.scanner.Dialect != l.dialect {
		w.scanner = csvscan.NewScanner(l.dialect)
	}
	for i := range w.targets {
		t := &w.targets[i]
		t.Wary, t.Survey = l.wary[i], nil
		if l.survey != nil && !t.isConstant && convert.HasSpelling(t.Kind) {
			t.Survey = func() convert.Spelling { return w.spelling(i) }
		}
	}
	return w, nil
}

func (w *worker) release() {
	w.out, w.text, w.failure = Parsed{}, nil, nil
	w.truncate()
	w.workers.Put(w)
}

func (w *worker) truncate() {
	for i := range w.columns {
		w.columns[i].Truncate(w.out.Batch.Len)
	}
}

// lineAt counts the lines since it was last asked. Offsets must not decrease.
func (w *worker) lineAt(offset int) int64 {
	w.line += int64(bytes.Count(w.text[w.counted:offset], []byte(w.dialect.LineEnd)))
	w.counted = offset
	return w.line
}

// finish keeps the row just read, or takes it back and records why.
func (w *worker) finish(start int, raw []byte, fault error) {
	if fault == nil {
		w.out.Batch.Len++
		w.out.Lines = append(w.out.Lines, w.lineAt(start))
		return
	}
	w.truncate()
	dirty := Dirty{Entry: w.entry, Line: w.lineAt(start), Reason: fault.Error()}
	if dirty.Line == w.doubtfulLine {
		dirty.Reason += fmt.Sprintf("; if this line is the header, below a title, set skipLines to %d", dirty.Line-1)
	}
	if w.syntax.keepRaw {
		dirty.Raw = string(raw)
	}
	w.out.Dirty = append(w.out.Dirty, dirty)
}

func inColumn(name string, err error) error { return fmt.Errorf("column %q: %w", name, err) }
