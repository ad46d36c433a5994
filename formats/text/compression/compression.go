// Package compression compresses and decompresses whole text files: gzip, bzip2, zstd and zip.
// Start at Open to read one, and at Codec.NewWriter to write one.
package compression

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Codec is a way to compress a file.
type Codec string

// The codecs.
const (
	None  Codec = ""
	Gzip  Codec = "gzip"
	Bzip2 Codec = "bzip2"
	Zstd  Codec = "zstd"
	Zip   Codec = "zip"
)

// Lookup finds a codec by its name or file extension, in any case.
func Lookup(name string) (Codec, error) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "", "none":
		return None, nil
	case "gzip", "gz":
		return Gzip, nil
	case "bzip2", "bz2":
		return Bzip2, nil
	case "zstd", "zst":
		return Zstd, nil
	case "zip":
		return Zip, nil
	}
	return None, fmt.Errorf("text files take the compression gzip, bzip2, zip or zstd, not %q", name)
}

// Detect names the codec of a file from its first ten bytes.
func Detect(head []byte) Codec {
	// A bzip2 file goes on with the magic of a block or, if it is empty, with that of the end.
	const bzip2Block, bzip2End = "1AY&SY", "\x17\x72\x45\x38\x50\x90"
	hasAt := func(i int, magic string) bool { return len(head) > i && bytes.HasPrefix(head[i:], []byte(magic)) }
	switch {
	case hasAt(0, "\x1f\x8b"):
		return Gzip
	case hasAt(0, "BZh") && (hasAt(4, bzip2Block) || hasAt(4, bzip2End)):
		return Bzip2
	case hasAt(0, "\x28\xb5\x2f\xfd"):
		return Zstd
	case hasAt(1, "\x2a\x4d\x18") && head[0]>>4 == 5: // a skippable frame, with which pzstd starts
		return Zstd
	case hasAt(0, "PK\x03\x04"), hasAt(0, "PK\x05\x06"):
		return Zip
	}
	return None
}

// NewWriter starts a file, or a zip archive with one entry of this name.
// Closing it leaves w open.
func (c Codec) NewWriter(w io.Writer, name string) (io.WriteCloser, error) {
	switch c {
	case Gzip:
		return gzip.NewWriter(w), nil
	case Bzip2:
		return bzip2.NewWriter(w, nil)
	case Zstd:
		// Without goroutines of its own, an abandoned file needs no Close.
		return zstd.NewWriter(w,
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2<<20), zstd.WithZeroFrames(true))
	case Zip:
		archive := zip.NewWriter(w)
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
		return writeCloser{entry, archive.Close}, err
	}
	return writeCloser{w, func() error { return nil }}, nil
}

type writeCloser struct {
	io.Writer
	close func() error
}

func (w writeCloser) Close() error { return w.close() }
