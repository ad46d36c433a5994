package parquet

// A footer describes every column of every row group, and takes five times its size once parsed. That of a table
// with thousands of columns is therefore parsed one row group at a time.

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	compact "github.com/apache/thrift/lib/go/thrift"
)

const (
	// wholeFooterBytes is the size up to which a footer is parsed at once.
	wholeFooterBytes = 2 << 20
	trailerBytes     = 8

	rowGroupsField = 4
	rowCountField  = 3
	// oneStruct is the header of a list of one struct.
	oneStruct = 1<<4 | thriftStruct
)

// footer gives the metadata of each row group.
type footer struct {
	// counts has the number of rows in each.
	counts []int64
	whole  *metadata.FileMetaData

	// A large footer is left in the file, but for what comes before and after its list of row groups.
	// The row groups lie between successive bounds.
	source        *io.SectionReader
	before, after []byte
	bounds        []int64
}

func readFooter(source io.ReaderAt, size int64) (*footer, error) {
	trailer, err := readRange(io.NewSectionReader(source, 0, size), size-trailerBytes, size)
	if err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	if string(trailer[4:]) != magic || length > size-trailerBytes {
		return nil, errors.New("it does not end as a Parquet file without encryption does")
	}
	f := &footer{source: io.NewSectionReader(source, size-trailerBytes-length, length)}
	if length > wholeFooterBytes {
		return f, f.findRowGroups()
	}
	content, err := readRange(f.source, 0, length)
	if err != nil {
		return nil, err
	}
	if f.whole, err = metadata.NewFileMetaData(content, nil); err != nil {
		return nil, fmt.Errorf("its footer: %w", err)
	}
	for _, group := range f.whole.RowGroups {
		f.counts = append(f.counts, group.NumRows)
	}
	return f, nil
}

func readRange(source *io.SectionReader, from, to int64) ([]byte, error) {
	if from < 0 {
		return nil, errors.New("it is too short for a Parquet file")
	}
	content := make([]byte, to-from)
	_, err := io.ReadFull(io.NewSectionReader(source, from, to-from), content)
	return content, err
}

// metadataOf returns metadata that has a row group, and its index there.
func (f *footer) metadataOf(group int) (*metadata.FileMetaData, int, error) {
	if f.whole != nil {
		return f.whole, group, nil
	}
	content, err := readRange(f.source, f.bounds[group], f.bounds[group+1])
	if err != nil {
		return nil, 0, err
	}
	parsed, err := metadata.NewFileMetaData(slices.Concat(f.before, []byte{oneStruct}, content, f.after), nil)
	return parsed, 0, err
}

// footerScanner steps through a footer and keeps none of it.
type footerScanner struct {
	*compact.TCompactProtocol
	source   *io.SectionReader
	buffered *bufio.Reader
}

func (s *footerScanner) position() int64 {
	read, _ := s.source.Seek(0, io.SeekCurrent) // this seek cannot fail
	return read - int64(s.buffered.Buffered())
}

// readStruct calls read for one field of a struct, and skips the others.
func (s *footerScanner) readStruct(ctx context.Context, wanted int16, read func() error) error {
	if _, err := s.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, kind, id, err := s.ReadFieldBegin(ctx)
		switch {
		case err != nil:
		case kind == compact.STOP:
			return s.ReadStructEnd(ctx)
		case id == wanted:
			err = read()
		default:
			err = s.Skip(ctx, kind)
		}
		if err != nil {
			return err
		}
	}
}

func (f *footer) findRowGroups() error {
	ctx := context.Background()
	s := &footerScanner{source: f.source, buffered: bufio.NewReaderSize(f.source, wholeFooterBytes)}
	s.TCompactProtocol = compact.NewTCompactProtocolConf(&compact.StreamTransport{Reader: s.buffered}, nil)
	var listStart int64
	readCount := func() (err error) {
		f.counts[len(f.counts)-1], err = s.ReadI64(ctx)
		return err
	}
	err := s.readStruct(ctx, rowGroupsField, func() error {
		listStart = s.position()
		_, count, err := s.ReadListBegin(ctx)
		f.counts, f.bounds = nil, []int64{s.position()}
		for i := 0; i < count && err == nil; i++ {
			f.counts = append(f.counts, 0)
			err = s.readStruct(ctx, rowCountField, readCount)
			f.bounds = append(f.bounds, s.position())
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("its footer: %w", err)
	}
	if f.bounds == nil {
		return errors.New("its footer has no list of row groups")
	}
	if f.before, err = readRange(f.source, 0, listStart); err != nil {
		return err
	}
	f.after, err = readRange(f.source, f.bounds[len(f.bounds)-1], f.source.Size())
	return err
}
