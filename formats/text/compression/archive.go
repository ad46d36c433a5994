package compression

import (
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"lakefeed/formats/internal/inflate"
)

const (
	// uncheckedBytes may be unpacked at any ratio, because small files compress very unevenly.
	uncheckedBytes = 64 << 20
	// maxZstdWindow is the zstd command's own limit.
	maxZstdWindow = 128 << 20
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

// Archive gives the unpacked contents of a file. A zip archive has one for each entry, and any other file has one.
type Archive struct {
	options Options
	codec   Codec
	input   inputCounter
	// unpackedBytes counts what all contents have given so far.
	unpackedBytes int64

	// single is the content of a file that is no zip archive, until Next has returned it.
	single io.Reader
	// entries are those of a zip archive that Next has not returned.
	entries []*zip.File
	// decompressor is the open one that needs closing, or nil.
	decompressor io.ReadCloser
	// tempFile is the copy of a zip archive, or nil.
	tempFile *os.File
}

// inputCounter counts the packed bytes. It keeps the input's failure, to tell that from corrupt data.
type inputCounter struct {
	io.Reader
	bytes int64
	err   error
}

func (c *inputCounter) Read(p []byte) (int, error) {
	if c.err != nil {
		return 0, c.err
	}
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	if err != io.EOF {
		c.err = err
	}
	return n, err
}

// Open starts to unpack. A file of no bytes is empty under every codec.
func Open(r io.Reader, options Options) (*Archive, error) {
	a := &Archive{options: options, input: inputCounter{Reader: r}}
	source := bufio.NewReaderSize(&a.input, 32<<10)
	head, _ := source.Peek(10)
	if a.input.err != nil {
		return nil, a.input.err
	}
	a.codec = Detect(head)
	if err := checkCodec(options.Codec, a.codec, head); err != nil {
		return nil, err
	}
	if a.codec == Zip {
		if err := a.openZip(r, source); err != nil {
			return nil, errors.Join(err, a.Close())
		}
		return a, nil
	}
	if err := a.openSingle(source); err != nil {
		return nil, a.describeError(err)
	}
	return a, nil
}

func checkCodec(wanted, found Codec, head []byte) error {
	switch {
	case wanted == None || found == wanted || len(head) == 0:
		return nil
	case found == None:
		return fmt.Errorf("compress is %s, but the file is not compressed that way: it starts with %q", wanted, head)
	default:
		return fmt.Errorf("compress is %s, but the file is %s", wanted, found)
	}
}

func (a *Archive) openSingle(source io.Reader) (err error) {
	switch a.codec {
	case Gzip:
		a.single, err = inflate.NewGzipReader(source)
	case Bzip2:
		a.single = bzip2.NewReader(source)
	case Zstd:
		decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
		a.single = decoder
		a.decompressor = decoder.IOReadCloser()
	default:
		a.single = source
	}
	return err
}

// Next moves to the next content, or returns io.EOF. Only zip entries have names.
func (a *Archive) Next() (name string, content io.Reader, err error) {
	if a.single == nil {
		return a.nextEntry()
	}
	content = a.single
	a.single = nil
	if a.codec != None {
		content = &checkedReader{a, content}
	}
	return "", content, nil
}

func (a *Archive) closeDecompressor() {
	if a.decompressor != nil {
		a.decompressor.Close()
		a.decompressor = nil
	}
}

// Close frees the decompressor and any temporary file.
func (a *Archive) Close() error {
	a.closeDecompressor()
	file := a.tempFile
	if file == nil {
		return nil
	}
	a.tempFile = nil
	closeErr := file.Close()
	if err := os.Remove(file.Name()); !errors.Is(err, os.ErrNotExist) {
		return errors.Join(closeErr, err)
	}
	return closeErr
}

// describeError turns a decompressor's error into a message for the user. It does not wrap the error, because a caller
// would take an io.EOF for the end.
func (a *Archive) describeError(err error) error {
	switch {
	case a.input.err != nil:
		return a.input.err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("the %s file is cut off", a.codec)
	}
	return fmt.Errorf("the %s file is corrupt or cut off: %v", a.codec, err)
}

// checkedReader stops a decompression bomb, and explains errors.
type checkedReader struct {
	archive *Archive
	content io.Reader
}

func (c *checkedReader) Read(p []byte) (int, error) {
	a := c.archive
	n, err := c.content.Read(p)
	a.unpackedBytes += int64(n)
	expansion := (a.unpackedBytes - uncheckedBytes) / max(a.input.bytes, 1)
	if expansion >= int64(a.options.MaxExpansion) {
		return 0, fmt.Errorf("the %s file unpacks to over %d times its size, like a decompression bomb; "+
			"raise maxExpansion if it is genuine", a.codec, a.options.MaxExpansion)
	}
	// zstd reports some failures of its input as io.EOF.
	if err != nil && (err != io.EOF || a.input.err != nil) {
		err = a.describeError(err)
	}
	return n, err
}
