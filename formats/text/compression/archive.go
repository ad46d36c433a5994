package compression

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/zstd"

	"lakefeed/formats/internal/inflate"
)

const (
	// freeBytes may be unpacked at any ratio: small files compress very unevenly.
	freeBytes = 64 << 20
	// maxWindow is the zstd command's own limit.
	maxWindow = 128 << 20
)

// Options say how to unpack a file.
type Options struct {
	// Codec is what the file must be. With None, its first bytes decide.
	Codec Codec
	// MaxExpansion bounds the ratio of unpacked to packed bytes, beyond 64 MiB.
	MaxExpansion int
	// TempDir takes a copy of a zip archive that cannot be read at random.
	TempDir string
}

// Archive is the files inside a file. Only zip has other than one.
type Archive struct {
	options  Options
	codec    Codec
	input    counter
	unpacked int64
	single   io.Reader
	entries  []*zip.File
	current  io.ReadCloser
	spool    *os.File
}

// counter remembers the input's failure, to tell it from a fault in the data.
type counter struct {
	io.Reader
	bytes int64
	err   error
}

func (c *counter) Read(p []byte) (int, error) {
	if c.err != nil {
		return 0, c.err
	}
	n, err := c.Reader.Read(p)
	if c.bytes += int64(n); err != io.EOF {
		c.err = err
	}
	return n, err
}

// Open starts to unpack. A file of no bytes is empty under every codec.
func Open(r io.Reader, options Options) (*Archive, error) {
	a := &Archive{options: options, input: counter{Reader: r}}
	source := bufio.NewReaderSize(&a.input, 32<<10)
	head, _ := source.Peek(10)
	if a.input.err != nil {
		return nil, a.input.err
	}
	a.codec = Detect(head)
	if options.Codec != None && a.codec != options.Codec && len(head) > 0 {
		if a.codec == None {
			return nil, fmt.Errorf("compress is %s, but the file is not compressed that way: it starts with %q", options.Codec, head)
		}
		return nil, fmt.Errorf("compress is %s, but the file is %s", options.Codec, a.codec)
	}
	var err error
	switch a.codec {
	case None:
		a.single = source
	case Gzip:
		a.single, err = inflate.NewGzipReader(source)
	case Bzip2:
		a.single = bzip2.NewReader(source)
	case Zstd:
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			a.single, a.current = decoder, decoder.IOReadCloser()
		}
	case Zip:
		if err := a.openZip(r, source); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	if err != nil {
		return nil, a.explain(err)
	}
	return a, nil
}

// Detect names the codec of a file from its first ten bytes.
func Detect(head []byte) Codec {
	at := func(i int, magic string) bool { return len(head) > i && bytes.HasPrefix(head[i:], []byte(magic)) }
	switch {
	case at(0, "\x1f\x8b"):
		return Gzip
	case at(0, "BZh") && (at(4, "1AY&SY") || at(4, "\x17\x72\x45\x38\x50\x90")):
		return Bzip2
	case at(0, "\x28\xb5\x2f\xfd"), at(1, "\x2a\x4d\x18") && head[0]>>4 == 5: // pzstd starts with a skippable frame
		return Zstd
	case at(0, "PK\x03\x04"), at(0, "PK\x05\x06"):
		return Zip
	}
	return None
}

func (a *Archive) openZip(original, source io.Reader) error {
	var file io.ReaderAt
	var err error
	if sized, ok := original.(interface {
		io.ReaderAt
		Size() int64
	}); ok {
		file, a.input.bytes = sized, sized.Size()
	} else if file, err = a.copyToDisk(source); err != nil {
		return fmt.Errorf("copying the zip archive to a temporary file: %w", err)
	}
	archive, err := zip.NewReader(file, a.input.bytes)
	// Entries' names are only ever printed, so no path is unsafe.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return a.explain(err)
	}
	archive.RegisterDecompressor(zip.Deflate, func(packed io.Reader) io.ReadCloser { return io.NopCloser(inflate.NewReader(packed)) })
	for _, f := range archive.File {
		switch {
		case f.Name == "[Content_Types].xml" || f.Name == "META-INF/manifest.xml":
			return errors.New("the file is a spreadsheet or an office document; save it as CSV")
		case f.Flags&1 != 0:
			return fmt.Errorf("the zip entry %q is encrypted", f.Name)
		case f.FileInfo().IsDir(), strings.HasPrefix(f.Name, "__MACOSX/"), path.Base(f.Name) == ".DS_Store":
		default:
			a.entries = append(a.entries, f)
		}
	}
	return nil
}

func (a *Archive) copyToDisk(source io.Reader) (file *os.File, err error) {
	if a.spool, err = os.CreateTemp(a.options.TempDir, "lakefeed-*.zip"); err != nil {
		return nil, err
	}
	// Where an open file can be removed, even a killed job leaves nothing. Close tries again.
	_ = os.Remove(a.spool.Name())
	_, err = io.Copy(a.spool, source)
	return a.spool, err
}

// Next moves to the next file, or returns io.EOF. Only zip entries have names.
func (a *Archive) Next() (name string, content io.Reader, err error) {
	if single := a.single; single != nil {
		if a.single = nil; a.codec == None {
			return "", single, nil
		}
		return "", &guard{a, single}, nil
	}
	a.closeCurrent()
	if len(a.entries) == 0 {
		return "", nil, io.EOF
	}
	entry := a.entries[0]
	a.entries = a.entries[1:]
	if a.current, err = entry.Open(); errors.Is(err, zip.ErrAlgorithm) {
		return entry.Name, nil, fmt.Errorf("zip method %d is not supported; pack the archive with deflate", entry.Method)
	} else if err != nil {
		return entry.Name, nil, a.explain(err)
	}
	return entry.Name, &guard{a, a.current}, nil
}

func (a *Archive) closeCurrent() {
	if a.current != nil {
		a.current.Close()
		a.current = nil
	}
}

// Close frees the decompressor and any temporary file.
func (a *Archive) Close() error {
	a.closeCurrent()
	spool := a.spool
	if a.spool = nil; spool == nil {
		return nil
	}
	err := spool.Close()
	if removal := os.Remove(spool.Name()); !errors.Is(removal, os.ErrNotExist) {
		err = errors.Join(err, removal)
	}
	return err
}

// explain never wraps a decompressor's error, lest a caller take it for the end.
func (a *Archive) explain(err error) error {
	switch {
	case a.input.err != nil:
		return a.input.err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("the %s file is cut off", a.codec)
	}
	return fmt.Errorf("the %s file is corrupt or cut off: %v", a.codec, err)
}

// guard stops a decompression bomb, and explains errors.
type guard struct {
	archive *Archive
	content io.Reader
}

func (g *guard) Read(p []byte) (int, error) {
	a := g.archive
	n, err := g.content.Read(p)
	if a.unpacked += int64(n); (a.unpacked-freeBytes)/max(a.input.bytes, 1) >= int64(a.options.MaxExpansion) {
		return 0, fmt.Errorf("the %s file unpacks to over %d times its size, like a decompression bomb; raise maxExpansion if it is genuine", a.codec, a.options.MaxExpansion)
	}
	// zstd takes some failures of its input for the end.
	if err != nil && (err != io.EOF || a.input.err != nil) {
		err = a.explain(err)
	}
	return n, err
}
