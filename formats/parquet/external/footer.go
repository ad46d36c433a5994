package external

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet/metadata"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	maxFooter      = 64 << 20
	maxColumns     = 100_000
	maxDepth       = 100
	// tailGuess usually covers the footer, which then takes one request.
	tailGuess = 16 << 10
)

// Paths within the footer.
const (
	footerSchema     = 0x02
	footerFieldName  = 0x0204
	footerChildCount = 0x0205
	footerRowGroups  = 0x04
	footerChunks     = 0x0401
)

var (
	errEncrypted = errors.New("encrypted Parquet files are not supported")
	errTooDeep   = fmt.Errorf("groups are nested more than %d deep", maxDepth)
)

func readFooter(file io.ReaderAt, size int64) (*metadata.FileMetaData, error) {
	if size < 12 {
		return nil, fmt.Errorf("%d bytes are too few for a Parquet file", size)
	}
	tailStart := max(0, size-tailGuess)
	tail, err := readAt(file, tailStart, size-tailStart)
	if err != nil {
		return nil, err
	}
	last := tail[len(tail)-8:]
	if string(last[4:]) == encryptedMagic {
		return nil, errEncrypted
	}
	length := int64(binary.LittleEndian.Uint32(last))
	if string(last[4:]) != magic || length > size-12 {
		if head, err := readAt(file, 0, 4); err == nil && string(head) != magic {
			return nil, errors.New(`not a Parquet file: it does not start with "PAR1"`)
		}
		return nil, errors.New("the Parquet file has no valid footer: it is cut off, corrupt or still being written")
	}
	if length > maxFooter {
		return nil, fmt.Errorf("the Parquet footer is larger than %d MiB", maxFooter>>20)
	}
	var footer []byte
	if start := size - 8 - length; start >= tailStart {
		footer = tail[start-tailStart:][:length]
	} else if footer, err = readAt(file, start, length); err != nil {
		return nil, err
	}
	if err := checkFooter(footer); err != nil {
		return nil, fmt.Errorf("the Parquet footer: %w", err)
	}
	meta, err := metadata.NewFileMetaData(footer, nil)
	if err != nil {
		return nil, fmt.Errorf("the Parquet footer is corrupt: %w", err)
	}
	if meta.IsSetEncryptionAlgorithm() {
		return nil, errEncrypted
	}
	return meta, checkRowCounts(meta)
}

// checkFooter sees that every count is backed by bytes, since Arrow's parser
// allocates for a count before reading what it counts.
func checkFooter(footer []byte) error {
	var open []int64 // members still to come, for each enclosing group
	var fields, members, depth int64
	walker := thriftWalker{bufio.NewReader(bytes.NewReader(footer)), func(path uint64, value int64) {
		switch {
		case path == footerFieldName:
			for len(open) > 0 && open[len(open)-1] == 0 {
				open = open[:len(open)-1]
			}
			if fields++; len(open) > 0 {
				open[len(open)-1]--
			}
		case path == footerChildCount && depth <= maxDepth:
			members += int64(min(uint64(value), maxColumns))
			open = append(open, value)
			depth = max(depth, int64(len(open)))
		}
	}}
	switch err := walker.structure(0, 0); {
	case depth > maxDepth:
		return errTooDeep
	case fields > maxColumns:
		return fmt.Errorf("there are more than %d columns", maxColumns)
	case err != nil || members >= fields:
		return errMetadata
	default:
		return nil
	}
}

func checkRowCounts(meta *metadata.FileMetaData) error {
	var total int64
	for i, group := range meta.RowGroups {
		if total += group.NumRows; group.NumRows < 0 || total < 0 || len(group.Columns) != meta.Schema.NumColumns() {
			return fmt.Errorf("the Parquet footer is corrupt at row group %d", i)
		}
	}
	// Some early writers left the file's count at 0.
	if meta.NumRows != 0 && meta.NumRows != total {
		return fmt.Errorf("the Parquet footer counts %d rows but its row groups hold %d", meta.NumRows, total)
	}
	meta.NumRows = total
	return nil
}

func readAt(file io.ReaderAt, offset, length int64) ([]byte, error) {
	out := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(file, offset, length), out); err != nil {
		return nil, fmt.Errorf("reading %d bytes at offset %d: %w", length, offset, err)
	}
	return out, nil
}
