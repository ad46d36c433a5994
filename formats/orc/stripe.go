package orc

import (
	"errors"
	"io"
)

// The kinds of stream that hold values. Indexes and Bloom filters are not read.
const (
	streamPresent    = 0
	streamData       = 1
	streamLength     = 2
	streamDictionary = 3
	streamSecondary  = 5
)

// The kinds of a column's encoding. V2 is the version of the run-length encoding of its integers.
const (
	encodingDirect = iota
	encodingDictionary
	encodingDirectV2
	encodingDictionaryV2
)

// A stripe's chunks and dictionaries may take baseMemoryBytes, plus a multiple of the stripe's size in the file.
// The base is for a stripe of a thousand constant columns, which is tiny in the file.
const (
	baseMemoryBytes     = 256 << 20
	memoryPerStoredByte = 16
)

type streamKey struct{ column, kind int64 }

type encoding struct{ kind, dictionarySize int64 }

// stripe is an open stripe.
type stripe struct {
	*source
	tail *tail
	rows int64
	// streams are those of the wanted columns.
	streams map[streamKey]*input
	// encodings has an entry for each column ID.
	encodings []encoding
	// zone is Java's name for the writer's time zone, or empty.
	zone string
}

// openStripe reads a stripe's footer. wanted has an entry for each column ID.
func openStripe(file io.ReaderAt, t *tail, info stripeInfo, wanted []bool) (*stripe, error) {
	s := &stripe{source: t.source(file, maxMetadataBytes), tail: t, rows: info.rows, streams: map[streamKey]*input{}}
	footerInput := &input{source: s.source, offset: info.footerOffset(), end: info.end()}
	footer, err := footerInput.all()
	if err != nil {
		return nil, err
	}
	s.memoryLeft = baseMemoryBytes + memoryPerStoredByte*info.dataBytes

	// The footer gives only the streams' sizes, in the order in which they are stored.
	var inOrder []*input
	offset := info.offset
	err = message(footer).each(func(f protoField) error {
		switch f.number {
		case stripeFooterStreams:
			var key streamKey
			var size int64
			if err := f.bytes.numbers(&key.kind, &key.column, &size); err != nil {
				return err
			}
			offset += size
			if offset > info.footerOffset() || s.streams[key] != nil {
				return errors.New("its streams do not add up: the file is corrupt")
			}
			if key.kind <= streamSecondary && key.column < int64(len(wanted)) && wanted[key.column] {
				s.streams[key] = &input{source: s.source, offset: offset - size, end: offset}
				inOrder = append(inOrder, s.streams[key])
			}
		case stripeFooterEncodings:
			return s.addEncoding(f.bytes)
		case stripeFooterZone:
			s.zone = string(f.bytes)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(s.encodings) < len(wanted) {
		return nil, errMessage
	}
	return s, prefetch(file, inOrder)
}

func (s *stripe) addEncoding(encoded message) error {
	var e encoding
	err := encoded.numbers(&e.kind, &e.dictionarySize)
	if err != nil || e.kind > encodingDictionaryV2 || len(s.encodings) > maxColumns {
		return errMessage
	}
	s.encodings = append(s.encodings, e)
	return nil
}

// prefetch fetches neighbouring short streams together, to save requests.
func prefetch(file io.ReaderAt, streams []*input) error {
	for len(streams) > 0 {
		start := streams[0].offset
		end := start
		n := 0
		for n < len(streams) && streams[n].offset == end && streams[n].unread() <= windowBytes {
			end = streams[n].end
			n++
		}
		stored := make([]byte, end-start)
		if err := readAt(file, stored, start); err != nil {
			return err
		}
		for _, in := range streams[:n] {
			in.preload(stored, start)
		}
		streams = streams[max(n, 1):]
	}
	return nil
}

// stream returns one of a column's streams. A stream that the writer left out is empty.
func (s *stripe) stream(column int, kind int64) *input {
	if in := s.streams[streamKey{int64(column), kind}]; in != nil {
		return in
	}
	return &input{source: s.source}
}

func (s *stripe) integers(column int, kind int64, signed bool) *intReader {
	return &intReader{in: s.stream(column, kind), signed: signed, v2: s.encodings[column].kind >= encodingDirectV2}
}

// present returns nil when the column has no nulls.
func (s *stripe) present(column int) *bitReader {
	if in := s.stream(column, streamPresent); in.unread() > 0 {
		return &bitReader{bytes: byteReader{in: in}}
	}
	return nil
}
