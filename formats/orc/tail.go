package orc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"lakefeed/formats/rows"
)

const (
	magic = "ORC"
	// tailGuess usually covers the postscript and the footer in one read.
	tailGuess = 64 << 10
	// maxMetadata bounds a footer, of the file or of a stripe, once decompressed.
	maxMetadata = 64 << 20
	maxColumns  = 100_000
	// defaultBlock applies when the postscript gives no block size.
	defaultBlock = 256 << 10

	writerJava        = 0
	calendarHybrid    = 1
	calendarProleptic = 2
)

// tail is what the end of a file says about the rest.
type tail struct {
	codec   codec
	block   int
	stripes []stripeInfo
	rows    int64
	root    Type
	java    bool // written by the Java library, which has its own idea of old time zones
	julian  bool // days before October 1582 follow the Julian calendar
	// microsOnly says that the writer has no unit finer than a microsecond.
	microsOnly bool
}

type stripeInfo struct{ offset, index, data, footer, rows int64 }

func readTail(file io.ReaderAt, size int64) (*tail, error) {
	if size <= int64(len(magic)) {
		return nil, fmt.Errorf("%d bytes are too few for an ORC file", size)
	}
	last := make([]byte, min(size, tailGuess))
	if err := readAt(file, last, size-int64(len(last))); err != nil {
		return nil, err
	}
	scriptAt := len(last) - 1 - int(last[len(last)-1])
	if scriptAt < 0 {
		return nil, explainTail(file)
	}
	script := message(last[scriptAt : len(last)-1])
	var footerSize, compression, block, statisticsSize int64
	if script.numbers(&footerSize, &compression, &block, nil, &statisticsSize) != nil || footerSize == 0 {
		return nil, explainTail(file)
	}
	footerEnd := size - 1 - int64(len(script))
	if footerSize > min(footerEnd, maxMetadata) {
		return nil, explainTail(file)
	}
	t := &tail{codec: codec(compression), block: int(min(block, maxBlock))}
	if block == 0 {
		t.block = defaultBlock
	}
	signed := bytes.Contains(script, message{}.bytes(8000, []byte(magic)))
	if err := t.checkFormat(script); err != nil && signed {
		return nil, err
	} else if err != nil {
		return nil, explainTail(file)
	}

	in := &input{source: t.source(file, maxMetadata), offset: footerEnd - footerSize, end: footerEnd}
	if footerSize <= int64(scriptAt) {
		in.stored, in.offset = last[scriptAt-int(footerSize):scriptAt], footerEnd
	}
	footer, err := in.all()
	// Hive 0.11 did not sign its postscript. The end of a cut-off file can look
	// like such a one, so the lengths must then account for every byte.
	var bodySize int64
	if !signed && (message(footer).numbers(nil, &bodySize) != nil || bodySize+statisticsSize+footerSize != footerEnd) {
		return nil, explainTail(file)
	}
	if err == nil {
		err = t.parseFooter(footer, footerEnd-footerSize)
	}
	if err != nil {
		return nil, fmt.Errorf("ORC footer: %w", err)
	}
	return t, nil
}

func (t *tail) source(file io.ReaderAt, allowance int64) *source {
	return &source{file: file, decompressor: decompressor{codec: t.codec, block: t.block}, allowance: allowance}
}

func explainTail(file io.ReaderAt) error {
	head := make([]byte, len(magic))
	if err := readAt(file, head, 0); err != nil {
		return err
	}
	if string(head) == magic {
		return errors.New("the ORC file has no valid footer: it is cut off, corrupt or still being written")
	}
	return errors.New(`not an ORC file: it does not start with "ORC"`)
}

func (t *tail) checkFormat(script message) error {
	if !t.codec.supported() {
		return fmt.Errorf("ORC compression %v is not supported, only zlib, snappy, lz4 and zstd", t.codec)
	}
	var version []uint64
	err := script.each(func(f protoField) error {
		if f.number != 4 {
			return nil
		}
		return f.repeated(func(v uint64) { version = append(version, v) })
	})
	if err == nil && len(version) > 1 && version[0] != 0 {
		return fmt.Errorf("ORC format %d.%d is not supported, only 0.11 and 0.12", version[0], version[1])
	}
	return err
}

func (t *tail) parseFooter(footer message, bodyEnd int64) error {
	var types []message
	var writer, calendar uint64
	var counted, end int64
	err := footer.each(func(f protoField) error {
		switch f.number {
		case 3:
			var s stripeInfo
			if err := f.bytes.numbers(&s.offset, &s.index, &s.data, &s.footer, &s.rows); err != nil {
				return err
			}
			start := end
			if end = s.offset + s.index + s.data + s.footer; s.offset < start || end > bodyEnd || s.footer == 0 || s.rows > math.MaxInt32 {
				return fmt.Errorf("stripe %d does not fit the file, which is corrupt or has lost bytes", len(t.stripes))
			}
			t.stripes, counted = append(t.stripes, s), counted+s.rows
		case 4:
			if types = append(types, f.bytes); len(types) > maxColumns {
				return fmt.Errorf("there are more than %d columns", maxColumns)
			}
		case 5:
			name, _, err := f.bytes.pair()
			t.microsOnly = t.microsOnly || name == "org.apache.spark.version"
			return err
		case 6:
			t.rows = int64(f.value)
		case 9:
			writer = f.value
		case 10:
			// Without the keys, such columns would read as masks that look like data.
			return errors.New("encrypted columns are not supported")
		case 11:
			calendar = f.value
		case 12:
			t.microsOnly = t.microsOnly || string(f.bytes) == software
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Some writers leave the file's count at 0.
	if t.rows != 0 && t.rows != counted {
		return fmt.Errorf("it counts %d rows but its stripes hold %d", t.rows, counted)
	}
	t.rows, t.java = counted, writer == writerJava
	t.julian = calendar == calendarHybrid || calendar != calendarProleptic && t.java
	t.root, err = (&typeList{types: types}).tree(0)
	return err
}

// typeList is the footer's types, which are a tree in pre-order.
type typeList struct {
	types []message
	next  int
}

func (l *typeList) tree(depth int) (Type, error) {
	if depth > maxDepth {
		return Type{}, errTooDeep
	}
	if l.next == len(l.types) {
		return Type{}, errMessage
	}
	encoded := l.types[l.next]
	l.next++
	var kind, length, precision, scale int64
	if err := encoded.numbers(&kind, nil, nil, &length, &precision, &scale); err != nil {
		return Type{}, err
	}
	t := Type{Kind: Kind(min(kind, math.MaxUint8))}
	switch {
	case t.Kind == Decimal && precision == 0: // Hive 0.11 gave each value its own scale
		t.Precision, t.Scale = maxPrecision, defaultScale
	case t.Kind == Decimal:
		t.Precision, t.Scale = int(precision), int(scale)
	case t.Kind == Varchar || t.Kind == Char:
		t.Length = int(length)
	case t.Kind == BigInt:
		var err error
		if t.Logical, err = logicalKind(encoded); err != nil {
			return Type{}, err
		}
	}
	ids, names, err := subtypes(encoded)
	if err != nil || t.Kind == Struct && len(names) != len(ids) {
		return Type{}, errMessage
	}
	for i, id := range ids {
		if id != uint64(l.next) {
			return Type{}, errMessage
		}
		var m Column
		if t.Kind == Struct {
			m.Name = names[i]
		}
		if m.Type, err = l.tree(depth + 1); err != nil {
			return Type{}, err
		}
		t.Members = append(t.Members, m)
	}
	return t, t.check()
}

// logicalKind reads the attributes by which Spark and Iceberg mark a bigint as a type that ORC lacks.
func logicalKind(encoded message) (kind rows.Kind, err error) {
	err = encoded.each(func(f protoField) error {
		if f.number != 7 {
			return nil
		}
		key, value, err := f.bytes.pair()
		switch {
		case key == "spark.sql.catalyst.type" && value == "timestamp_ntz":
			kind = rows.Timestamp
		case key == "iceberg.long-type" && value == "TIME":
			kind = rows.Time
		}
		return err
	})
	return kind, err
}

func subtypes(encoded message) (ids []uint64, names []string, err error) {
	err = encoded.each(func(f protoField) error {
		switch {
		case len(ids) > maxColumns || len(names) > maxColumns || f.number == 2 && len(f.bytes) > 3*maxColumns:
			return errMessage
		case f.number == 2:
			return f.repeated(func(id uint64) { ids = append(ids, id) })
		case f.number == 3:
			names = append(names, string(f.bytes))
		}
		return nil
	})
	return ids, names, err
}
