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

const (
	encodingDirect = iota
	encodingDictionary
	encodingDirectV2
	encodingDictionaryV2
)

// A stripe's chunks and dictionaries may take this much memory, plus a multiple
// of its size in the file. A thousand constant columns need the first.
const (
	baseAllowance     = 256 << 20
	allowancePerStore = 16
)

type streamKey struct{ column, kind int64 }

type encoding struct{ kind, dictionarySize int64 }

// stripe is an open stripe: the streams of the wanted columns.
type stripe struct {
	*source
	tail      *tail
	rows      int64
	streams   map[streamKey]*input
	encodings []encoding
	zone      string
}

// openStripe reads a stripe's footer. wanted has an entry for each column number.
func openStripe(file io.ReaderAt, t *tail, info stripeInfo, wanted []bool) (*stripe, error) {
	end := info.offset + info.index + info.data
	s := &stripe{source: t.source(file, maxMetadata), tail: t, rows: info.rows, streams: map[streamKey]*input{}}
	footer, err := (&input{source: s.source, offset: end, end: end + info.footer}).all()
	if err != nil {
		return nil, err
	}
	s.allowance = baseAllowance + allowancePerStore*info.data

	var inOrder []*input
	offset := info.offset
	err = message(footer).each(func(f protoField) error {
		switch f.number {
		case 1:
			var key streamKey
			var size int64
			if err := f.bytes.numbers(&key.kind, &key.column, &size); err != nil {
				return err
			}
			if offset += size; offset > end || s.streams[key] != nil {
				return errors.New("its streams do not add up: the file is corrupt")
			}
			if key.kind <= streamSecondary && key.column < int64(len(wanted)) && wanted[key.column] {
				s.streams[key] = &input{source: s.source, offset: offset - size, end: offset}
				inOrder = append(inOrder, s.streams[key])
			}
		case 2:
			var e encoding
			if f.bytes.numbers(&e.kind, &e.dictionarySize) != nil || e.kind > encodingDictionaryV2 || len(s.encodings) > maxColumns {
				return errMessage
			}
			s.encodings = append(s.encodings, e)
		case 3:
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

// prefetch fetches neighbouring short streams together, to save requests.
func prefetch(file io.ReaderAt, streams []*input) error {
	for len(streams) > 0 {
		start, n := streams[0].offset, 0
		for end := start; n < len(streams) && streams[n].offset == end && streams[n].unread() <= window; n++ {
			end = streams[n].end
		}
		if n > 0 {
			stored := make([]byte, streams[n-1].end-start)
			if err := readAt(file, stored, start); err != nil {
				return err
			}
			for _, in := range streams[:n] {
				in.stored, in.offset = stored[in.offset-start:in.end-start], in.end
			}
		}
		streams = streams[max(n, 1):]
	}
	return nil
}

// stream returns an empty stream for one that the writer left out.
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
