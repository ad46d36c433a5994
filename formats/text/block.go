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

// Block is a piece of a file that holds whole records.
type Block struct {
	layout *fileLayout
	// buffer is from the pool, and nil once the block has been parsed.
	buffer *[]byte
	size   int
	spans  []span // where the records are, in a JSON file
	line   int64  // the number of the first line
}

// Size is the bytes of text in the block.
func (b *Block) Size() int { return b.size }

// Parse converts the block, once, on any goroutine. A bad record only becomes Dirty; an error fails the whole file.
func (b *Block) Parse() (Parsed, error) {
	buffer, l := b.buffer, b.layout
	if buffer == nil {
		return Parsed{}, errors.New("the block has been parsed already")
	}
	b.buffer = nil
	defer blockBuffers.Put(buffer)
	w, err := l.newBlockParser()
	if err != nil {
		return Parsed{}, err
	}
	defer w.release()
	w.text = *buffer
	w.line = b.line
	w.counted = 0

	if at, invalid := charset.FirstInvalid(w.text); invalid != nil {
		return Parsed{}, inEntry(l.entry, atLine(w.lineAt(at), invalid))
	}
	switch l.format {
	case JSON:
		for _, s := range b.spans {
			raw := w.text[s.start:s.end]
			w.finishRecord(s.start, raw, w.readRecord(raw))
		}
	case JSONL:
		err = w.readJSONLines()
	default:
		err = w.readDelimited()
	}
	if err != nil {
		return Parsed{}, inEntry(l.entry, err)
	}
	if w.localeErr != nil {
		return Parsed{}, w.localeErr
	}
	w.out.Entry = l.entry
	w.out.Batch.Schema = l.schema
	w.out.Batch.Columns = make([]arrow.Array, len(w.columns))
	for i := range w.columns {
		w.out.Batch.Columns[i] = w.columns[i].Array(w.targets[i].Type)
	}
	return w.out, nil
}

// eachJSONRecord visits the valid records in a block of JSON.
func (b *Block) eachJSONRecord(parser *jsonscan.Parser, visit func(record jsonscan.Value)) {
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

// blockParser holds the buffers and the state for parsing one block. It is reused from block to block.
type blockParser struct {
	*fileLayout
	// columns and targets have an entry for each column of the schema.
	columns  []columns.Column
	targets  []columnTarget
	scanner  *csvscan.Scanner
	keys     keyIndex
	fastPath fastPath

	// text is the block. Its line ends have been counted up to the offset counted, and line is the line number there.
	text    []byte
	counted int
	line    int64
	out     Parsed
	// localeErr is set if the second read of the file, for locale evidence, failed.
	localeErr error
}

// columnTarget says how one column is filled.
type columnTarget struct {
	rows.Type
	convert.Parser
	constant   []byte
	isConstant bool
	// For JSON: isWholeRecord says that the column takes the whole record. Otherwise node is the index of its value
	// among the current record's nodes, or 0 if the record has none.
	isWholeRecord bool
	node          int
}

// newBlockParser takes a parser from the pool, or makes one, and sets it up for this file. Call release after use.
func (l *fileLayout) newBlockParser() (*blockParser, error) {
	w, _ := l.parserPool.Get().(*blockParser)
	if w == nil || w.schema != l.schema {
		targets, err := l.newTargets()
		if err != nil {
			return nil, err
		}
		w = &blockParser{columns: columns.New(l.schema.Fields), targets: targets}
	}
	w.fileLayout = l
	if w.scanner == nil || w.scanner.Dialect != l.dialect {
		w.scanner = csvscan.NewScanner(l.dialect)
	}
	for i := range w.targets {
		t := &w.targets[i]
		t.PointIsAmbiguous = l.pointIsAmbiguous[i]
		t.Evidence = nil
		if l.scanLocale != nil && !t.isConstant && convert.DependsOnLocale(t.Kind) {
			t.Evidence = func() convert.LocaleEvidence { return w.localeEvidence(i) }
		}
	}
	return w, nil
}

func (l *fileLayout) newTargets() ([]columnTarget, error) {
	targets := make([]columnTarget, len(l.schema.Fields))
	for i, c := range l.options.Columns {
		parser, err := l.parser(c)
		if err != nil {
			return nil, err
		}
		targets[i] = columnTarget{Type: l.schema.Fields[i].Type, Parser: parser, isWholeRecord: c.Index == 0}
		if c.Constant != nil {
			targets[i].constant = []byte(*c.Constant)
			targets[i].isConstant = true
		}
	}
	return targets, nil
}

func (w *blockParser) release() {
	w.out, w.text, w.localeErr = Parsed{}, nil, nil
	w.truncate()
	w.parserPool.Put(w)
}

// truncate removes the cells of rows that were not completed.
func (w *blockParser) truncate() {
	for i := range w.columns {
		w.columns[i].Truncate(w.out.Batch.Len)
	}
}

// lineAt returns the line number at an offset. It counts on from the last call, so offsets must not decrease.
func (w *blockParser) lineAt(offset int) int64 {
	w.line += int64(bytes.Count(w.text[w.counted:offset], []byte(w.dialect.LineEnd)))
	w.counted = offset
	return w.line
}

// finishRecord keeps the row just read. After an error, it removes the row and lists the record as dirty.
func (w *blockParser) finishRecord(start int, raw []byte, err error) {
	if err == nil {
		w.out.Batch.Len++
		w.out.Lines = append(w.out.Lines, w.lineAt(start))
		return
	}
	w.truncate()
	dirty := Dirty{Entry: w.entry, Line: w.lineAt(start), Reason: err.Error()}
	if dirty.Line == w.possibleHeaderLine {
		dirty.Reason += fmt.Sprintf("; if this line is the header, below a title, set skipLines to %d", dirty.Line-1)
	}
	if w.csv.keepRaw {
		dirty.Raw = string(raw)
	}
	w.out.Dirty = append(w.out.Dirty, dirty)
}

func inColumn(name string, err error) error { return fmt.Errorf("column %q: %w", name, err) }
