package compression

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"lakefeed/formats/internal/inflate"
)

// sizedFile can be read at random, which a zip archive needs because its directory is at its end.
type sizedFile interface {
	io.ReaderAt
	Size() int64
}

// openZip lists the entries. source gives the bytes of original, some of which it has already buffered.
func (a *Archive) openZip(original, source io.Reader) error {
	var file io.ReaderAt
	if sized, ok := original.(sizedFile); ok {
		file = sized
		a.input.bytes = sized.Size()
	} else {
		if err := a.copyToTempFile(source); err != nil {
			return fmt.Errorf("copying the zip archive to a temporary file: %w", err)
		}
		file = a.tempFile
	}
	archive, err := zip.NewReader(file, a.input.bytes)
	// Entries' names are only ever printed, so no path is unsafe.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return a.describeError(err)
	}
	archive.RegisterDecompressor(zip.Deflate, func(packed io.Reader) io.ReadCloser {
		return io.NopCloser(inflate.NewReader(packed))
	})
	for _, entry := range archive.File {
		if err := checkEntry(entry); err != nil {
			return err
		}
		if holdsData(entry) {
			a.entries = append(a.entries, entry)
		}
	}
	return nil
}

func checkEntry(entry *zip.File) error {
	const encryptedFlag = 1
	switch {
	case entry.Name == "[Content_Types].xml" || entry.Name == "META-INF/manifest.xml":
		return errors.New("the file is a spreadsheet or an office document; save it as CSV")
	case entry.Flags&encryptedFlag != 0:
		return fmt.Errorf("the zip entry %q is encrypted", entry.Name)
	default:
		return nil
	}
}

// holdsData is false for folders, and for the files that macOS adds.
func holdsData(entry *zip.File) bool {
	isFromMacOS := strings.HasPrefix(entry.Name, "__MACOSX/") || path.Base(entry.Name) == ".DS_Store"
	return !entry.FileInfo().IsDir() && !isFromMacOS
}

func (a *Archive) copyToTempFile(source io.Reader) error {
	file, err := os.CreateTemp(a.options.TempDir, "lakefeed-*.zip")
	if err != nil {
		return err
	}
	a.tempFile = file
	// Where an open file can be removed, even a killed job leaves nothing. Close tries again.
	_ = os.Remove(file.Name())
	_, err = io.Copy(file, source)
	return err
}

func (a *Archive) nextEntry() (name string, content io.Reader, err error) {
	a.closeDecompressor()
	if len(a.entries) == 0 {
		return "", nil, io.EOF
	}
	entry := a.entries[0]
	a.entries = a.entries[1:]
	a.decompressor, err = entry.Open()
	switch {
	case errors.Is(err, zip.ErrAlgorithm):
		err = fmt.Errorf("zip method %d is not supported; pack the archive with deflate", entry.Method)
		return entry.Name, nil, err
	case err != nil:
		return entry.Name, nil, a.describeError(err)
	default:
		return entry.Name, &checkedReader{a, a.decompressor}, nil
	}
}
