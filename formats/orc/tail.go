package orc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
)

const (
	magic = "ORC"
	// tailGuessBytes usually cover the postscript and the footer in one read.
	tailGuessBytes = 64 << 10
	// maxMetadataBytes bounds a footer, of the file or of a stripe, once decompressed.
	maxMetadataBytes = 64 << 20
	maxColumns       = 100_000
	// defaultBlock applies when the postscript gives no block size.
	defaultBlock = 256 << 10

	// Values of the footer's writer and calendar.
	writerJava        = 0
	calendarHybrid    = 1
	calendarProleptic = 2
)

// tail is what the end of a file says about the rest.
type tail struct {
	codec codec
	// block is the most that a chunk holds once decompressed.
	block   int
	stripes []stripeInfo
	rows    int64
	root    Type
	// java says that ORC's Java library wrote the file. Java has its own offsets for the early years of time zones.
	java bool
	// julian says that days before October 1582 follow the Julian calendar.
	julian bool
	// microsOnly says that the writer has no unit finer than a microsecond.
	microsOnly bool
}

// stripeInfo locates a stripe, which is its indexes, its data and its footer, in that order.
type stripeInfo struct{ offset, indexBytes, dataBytes, footerBytes, rows int64 }

func (s stripeInfo) footerOffset() int64 { return s.offset + s.indexBytes + s.dataBytes }

func (s stripeInfo) end() int64 { return s.footerOffset() + s.footerBytes }

// postscript ends a file, apart from one byte that gives its length. It is never compressed.
type postscript struct {
	encoded message
	// metadataBytes is the size of the stripes' statistics, which come before the footer.
	footerBytes, metadataBytes int64
	compression, block         int64
	// hasMagic is false in the files of Hive 0.11.
	hasMagic bool
}

// findPostscript takes the last bytes of a file, and reports whether they could be a postscript.
func findPostscript(last []byte) (p postscript, ok bool) {
	end := len(last) - 1
	start := end - int(last[end])
	if start < 0 {
		return p, false
	}
	p.encoded = last[start:end]
	p.hasMagic = bytes.Contains(p.encoded, message{}.bytes(postscriptMagic, []byte(magic)))
	err := p.encoded.numbers(&p.footerBytes, &p.compression, &p.block, nil, &p.metadataBytes)
	return p, err == nil && p.footerBytes > 0
}

func (p postscript) checkSupported() error {
	if c := codec(p.compression); !c.supported() {
		return fmt.Errorf("ORC compression %v is not supported, only zlib, snappy, lz4 and zstd", c)
	}
	var version []uint64
	err := p.encoded.each(func(f protoField) (err error) {
		if f.number == postscriptVersion {
			version, err = f.appendRepeated(version)
		}
		return err
	})
	if err == nil && len(version) > 1 && version[0] != 0 {
		return fmt.Errorf("ORC format %d.%d is not supported, only 0.11 and 0.12", version[0], version[1])
	}
	return err
}

// accountsFor reports whether the sizes of the stripes, the metadata and the footer add up to the footer's end.
func (p postscript) accountsFor(footer message, footerEnd int64) bool {
	var contentBytes int64
	err := footer.numbers(nil, &contentBytes)
	return err == nil && contentBytes+p.metadataBytes+p.footerBytes == footerEnd
}

func readTail(file io.ReaderAt, size int64) (*tail, error) {
	if size <= int64(len(magic)) {
		return nil, fmt.Errorf("%d bytes are too few for an ORC file", size)
	}
	lastStart := max(size-tailGuessBytes, 0)
	last := make([]byte, size-lastStart)
	if err := readAt(file, last, lastStart); err != nil {
		return nil, err
	}
	script, ok := findPostscript(last)
	footerEnd := size - 1 - int64(len(script.encoded))
	footerStart := footerEnd - script.footerBytes
	if !ok || footerStart < 0 || script.footerBytes > maxMetadataBytes {
		return nil, explainMissingTail(file)
	}
	if err := script.checkSupported(); err != nil {
		if !script.hasMagic {
			return nil, explainMissingTail(file)
		}
		return nil, err
	}
	t := &tail{codec: codec(script.compression), block: int(min(script.block, maxBlock))}
	if t.block == 0 {
		t.block = defaultBlock
	}

	in := &input{source: t.source(file, maxMetadataBytes), offset: footerStart, end: footerEnd}
	if footerStart >= lastStart {
		in.preload(last, lastStart)
	}
	footer, err := in.all()
	// The end of a cut-off file can look like a postscript without magic.
	if !script.hasMagic && !script.accountsFor(footer, footerEnd) {
		return nil, explainMissingTail(file)
	}
	if err == nil {
		err = t.parseFooter(footer, footerStart)
	}
	if err != nil {
		return nil, fmt.Errorf("ORC footer: %w", err)
	}
	return t, nil
}

func (t *tail) source(file io.ReaderAt, memoryLimit int64) *source {
	return &source{file: file, decompressor: decompressor{codec: t.codec, block: t.block}, memoryLeft: memoryLimit}
}

func explainMissingTail(file io.ReaderAt) error {
	head := make([]byte, len(magic))
	if err := readAt(file, head, 0); err != nil {
		return err
	}
	if string(head) == magic {
		return errors.New("the ORC file has no valid footer: it is cut off, corrupt or still being written")
	}
	return errors.New(`not an ORC file: it does not start with "ORC"`)
}

func (t *tail) parseFooter(footer message, footerStart int64) error {
	var types typeList
	var writer, calendar uint64
	var claimedRows int64
	err := footer.each(func(f protoField) error {
		switch f.number {
		case footerStripes:
			return t.addStripe(f.bytes, footerStart)
		case footerTypes:
			return types.add(f.bytes)
		case footerMetadata:
			name, _, err := f.bytes.keyValue()
			t.microsOnly = t.microsOnly || name == "org.apache.spark.version"
			return err
		case footerRows:
			claimedRows = int64(f.value)
		case footerWriter:
			writer = f.value
		case footerEncryption:
			// Without the keys, such columns would read as masks that look like data.
			return errors.New("encrypted columns are not supported")
		case footerCalendar:
			calendar = f.value
		case footerSoftware:
			t.microsOnly = t.microsOnly || string(f.bytes) == software
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Some writers leave the file's count at 0.
	if claimedRows != 0 && claimedRows != t.rows {
		return fmt.Errorf("it counts %d rows but its stripes hold %d", claimedRows, t.rows)
	}
	t.java = writer == writerJava
	t.julian = calendar == calendarHybrid || (calendar != calendarProleptic && t.java)
	t.root, err = types.tree(0)
	return err
}

// addStripe reads a StripeInformation. Stripes must follow one another, and end before the footer.
func (t *tail) addStripe(encoded message, footerStart int64) error {
	var s stripeInfo
	if err := encoded.numbers(&s.offset, &s.indexBytes, &s.dataBytes, &s.footerBytes, &s.rows); err != nil {
		return err
	}
	overlaps := len(t.stripes) > 0 && s.offset < t.stripes[len(t.stripes)-1].end()
	if overlaps || s.end() > footerStart || s.footerBytes == 0 || s.rows > math.MaxInt32 {
		return fmt.Errorf("stripe %d does not fit the file, which is corrupt or has lost bytes", len(t.stripes))
	}
	t.stripes = append(t.stripes, s)
	t.rows += s.rows
	return nil
}
