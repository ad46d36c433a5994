package decode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"lakefeed/formats/parquet/internal/thrift"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	// trailerBytes end a file: the footer's length, and the magic.
	trailerBytes = 8
	// tailBytes usually cover the footer, which then takes one request.
	tailBytes = 16 << 10
	// A footer of up to heldFooterBytes stays in memory. Of a larger one, each Read fetches its row group's part.
	heldFooterBytes = 2 << 20
)

var errEncrypted = errors.New("encrypted Parquet files are not supported")

// findFooter returns where the footer lies, and sets f.footer.
func (f *File) findFooter() (span, error) {
	size := f.source.size
	tail, err := f.source.fetchRange(span{max(0, size-tailBytes), size})
	if err != nil {
		return span{}, err
	}
	trailer := tail.held[len(tail.held)-trailerBytes:]
	end := size - trailerBytes
	footer := span{end - int64(binary.LittleEndian.Uint32(trailer)), end}
	switch lastMagic := string(trailer[4:]); {
	case lastMagic == encryptedMagic:
		return span{}, errEncrypted
	case lastMagic != magic || footer.start < int64(len(magic)):
		return span{}, f.explainMissingFooter()
	case footer.size() > f.options.MaxFooterBytes:
		return span{}, fmt.Errorf("the Parquet footer is larger than %d MiB", f.options.MaxFooterBytes>>20)
	case footer.size() > heldFooterBytes:
		f.footer = f.source
	case footer.start >= tail.heldStart:
		f.footer = tail
	default:
		f.footer, err = f.source.fetchRange(footer)
	}
	return footer, err
}

func (f *File) explainMissingFooter() error {
	head, err := f.source.fetchRange(span{0, int64(len(magic))})
	if err == nil && string(head.held) != magic {
		return errors.New(`not a Parquet file: it does not start with "PAR1"`)
	}
	return errors.New("the Parquet file has no valid footer: it is cut off, corrupt or still being written")
}

// footerStream reads a part of the footer. Its memory needs no limit, since the footer's size has one.
func (f *File) footerStream(at span) *stream {
	return f.footer.stream(at, heldFooterBytes, &memory{left: math.MaxInt64}, thrift.ErrCorrupt)
}

// readFooter reads a FileMetaData.
func (f *File) readFooter(at span) error {
	const schema, rows, rowGroups, keyValues, createdBy, encryptionAlgorithm = 2, 3, 4, 5, 6, 8
	in := f.footerStream(at)
	r := thrift.NewReader(in)
	var elements []schemaElement
	hasRowGroups := false
	for id := range r.Fields() {
		switch id {
		case schema:
			elements = readSchemaElements(r, f.options.MaxFields)
		case rows:
			f.Rows = r.I64()
		case rowGroups:
			f.RowGroups = locateRowGroups(r, in)
			hasRowGroups = true
		case keyValues:
			f.Metadata = readKeyValues(r)
		case createdBy:
			f.CreatedBy = r.String()
		case encryptionAlgorithm:
			r.Fail(errEncrypted)
		}
	}
	if !hasRowGroups {
		r.Fail(thrift.ErrCorrupt)
	}
	if r.Err() != nil {
		return r.Err()
	}
	root, err := buildSchema(elements, f.options.MaxDepth)
	if err != nil {
		return err
	}
	f.SchemaName = root.Name()
	f.Fields, f.Leaves, err = FieldsOf(root)
	return err
}

// The fields of a RowGroup.
const (
	rowGroupChunks = 1
	rowGroupRows   = 3
)

// locateRowGroups steps over a list of RowGroup, and keeps only their counts and positions.
func locateRowGroups(r *thrift.Reader, in *stream) (groups []RowGroup) {
	for range r.Elements() {
		group := RowGroup{Rows: -1}
		group.metadata.start = in.offset()
		for id := range r.Fields() {
			switch id {
			case rowGroupChunks:
				for range r.Elements() {
					group.chunks++
				}
			case rowGroupRows:
				group.Rows = r.I64()
			}
		}
		group.metadata.end = in.offset()
		groups = append(groups, group)
		if group.Rows < 0 {
			r.Fail(thrift.ErrCorrupt)
		}
	}
	return groups
}

func readKeyValues(r *thrift.Reader) map[string]string {
	const keyID, valueID = 1, 2
	entries := map[string]string{}
	for range r.Elements() {
		var key, value string
		for id := range r.Fields() {
			switch id {
			case keyID:
				key = r.String()
			case valueID:
				value = r.String()
			}
		}
		entries[key] = value
	}
	return entries
}
