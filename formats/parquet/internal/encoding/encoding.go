// Package encoding holds the encodings in which Parquet pages store values and levels, one to a file.
// It decodes all of the specification's, and encodes those that lakefeed writes. Start at Values and NewDecoder.
package encoding

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"
)

// The encodings, numbered as page headers number them.
const (
	Plain                = 0
	PlainDictionary      = 2 // the old name of both a plain dictionary and RLEDictionary
	RLE                  = 3
	BitPacked            = 4 // the old encoding of levels
	DeltaBinaryPacked    = 5
	DeltaLengthByteArray = 6
	DeltaByteArray       = 7
	RLEDictionary        = 8
	ByteStreamSplit      = 9
)

// ErrCorrupt says that a page does not hold what its header and its encoding promise.
var ErrCorrupt = errors.New("a page is corrupt")

// Decoder decodes the values of one page, a part at a time.
type Decoder interface {
	// Fit returns a number of the next values, from 1 to count, that can be decoded without taking much more than
	// room bytes. It lets the caller bound its memory, since a small page of byte arrays can expand without limit.
	Fit(count, room int) int
	// Decode appends the next count values.
	Decode(to *Values, count int) error
}

// fixedWidth gives Fit to the decoders of values whose size the caller already knows.
type fixedWidth struct{}

func (fixedWidth) Fit(count, _ int) int { return count }

// Page is the part of a page that holds values.
type Page struct {
	Data     []byte
	Encoding int
	Type     parquet.Type
	// Width is that of the Values that the page is decoded into.
	Width int
	// MaxValues is the count in the page's header, which includes nulls.
	MaxValues int
	// Dictionary is that of the page's column chunk, or nil.
	Dictionary *Dictionary
}

// NewDecoder starts to decode a page. The decoder reads from p.Data until it is done.
func NewDecoder(p Page) (Decoder, error) {
	isInteger := p.Type == parquet.Types.Int32 || p.Type == parquet.Types.Int64
	isBytes := p.Type == parquet.Types.ByteArray || p.Type == parquet.Types.FixedLenByteArray
	switch {
	case p.Encoding == Plain || len(p.Data) == 0: // a page of nulls may lack even its encoding's header
		return newPlainDecoder(p), nil
	case p.Encoding == RLEDictionary || p.Encoding == PlainDictionary:
		return newDictionaryDecoder(p)
	case p.Encoding == RLE && p.Type == parquet.Types.Boolean:
		return newRLEBooleans(p.Data)
	case p.Encoding == DeltaBinaryPacked && isInteger:
		return newDeltaIntegers(p.Data)
	case (p.Encoding == DeltaLengthByteArray || p.Encoding == DeltaByteArray) && isBytes:
		return newDeltaByteArrays(p)
	case p.Encoding == ByteStreamSplit && p.Width > 0 && p.Type != parquet.Types.Boolean:
		return newByteStreamSplit(p)
	default:
		return nil, fmt.Errorf("%w: encoding %d does not apply to %v", ErrCorrupt, p.Encoding, p.Type)
	}
}
