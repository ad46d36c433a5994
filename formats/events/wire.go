package events

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
)

// maxDecimalBytes holds PostgreSQL's longest numeric. Printing takes more than linear time.
const maxDecimalBytes = 64 << 10

// scratch is the memory of one value's conversion.
type scratch struct {
	unescaped, bytes, text []byte
	node                   [1]jsonscan.Node
}

func (c *scratch) content(n *jsonscan.Node) []byte {
	if !n.Escaped {
		return n.Raw
	}
	c.unescaped = jsonscan.Unescape(c.unescaped[:0], n.Raw)
	return c.unescaped
}

func (c *scratch) value(kind jsonscan.Kind) jsonscan.Value {
	c.node[0] = jsonscan.Node{Kind: kind, Raw: c.text}
	return c.node[:]
}

func (c *scratch) binary(v jsonscan.Value, wire envelopes.Wire) (_ []byte, err error) {
	if v.Kind() != jsonscan.String {
		return nil, errors.New("bytes come as a string")
	}
	content := c.content(&v[0])
	switch c.bytes = c.bytes[:0]; wire {
	case envelopes.Raw, envelopes.RawDecimal:
		return content, nil
	case envelopes.Latin1:
		for _, r := range string(content) {
			if r > 0xff {
				return nil, errors.New("it has characters that stand for no byte")
			}
			c.bytes = append(c.bytes, byte(r))
		}
	default:
		encoding := base64.StdEncoding
		if bytes.IndexByte(content, '-') >= 0 || bytes.IndexByte(content, '_') >= 0 {
			encoding = base64.URLEncoding
		}
		if c.bytes, err = encoding.AppendDecode(c.bytes, content); err != nil {
			return nil, errors.New("it is not base64")
		}
	}
	return c.bytes, nil
}

func (c *scratch) hex(v jsonscan.Value) (_ []byte, err error) {
	c.bytes, err = hex.AppendDecode(c.bytes[:0], c.content(&v[0]))
	if err != nil || v.Kind() != jsonscan.String {
		return nil, errors.New("it is not a string of hexadecimal digits")
	}
	return c.bytes, nil
}

// unsigned respells a negative integer as the unsigned one with the same bits.
func (c *scratch) unsigned(v jsonscan.Value) jsonscan.Value {
	if v.Kind() != jsonscan.Integer || v[0].Int >= 0 {
		return v
	}
	c.text = strconv.AppendUint(c.text[:0], uint64(v[0].Int), 10)
	return c.value(jsonscan.Number)
}

// plain respells a value as the JSON that a person would write for it.
func (c *scratch) plain(v jsonscan.Value, shape *envelopes.Shape) (jsonscan.Value, error) {
	switch wire := shape.Wire; {
	case wire == envelopes.ScaledDecimal && v.Kind() == jsonscan.Object:
		scale := v.Get("scale")
		if scale.Kind() != jsonscan.Integer || int64(int32(scale[0].Int)) != scale[0].Int {
			return nil, errors.New("a decimal needs its scale")
		}
		return c.decimal(v.Get("value"), shape.Members[0].Shape.Wire, int(scale[0].Int))
	case wire == envelopes.Unsigned:
		return c.unsigned(v), nil
	case v.Kind() != jsonscan.String:
		return v, nil
	case wire == envelopes.EscapedCommas:
		c.text = bytes.ReplaceAll(c.content(&v[0]), []byte(`\,`), []byte(","))
		return c.value(jsonscan.String), nil
	case wire == envelopes.Base64Decimal || wire == envelopes.RawDecimal:
		return c.decimal(v, wire, shape.Scale)
	case wire == envelopes.EnumNumber || wire == envelopes.SetMask:
		return c.labels(v, shape), nil
	case wire == envelopes.Raw || wire == envelopes.Latin1:
		content, err := c.binary(v, wire)
		c.text = base64.StdEncoding.AppendEncode(c.text[:0], content)
		return c.value(jsonscan.String), err
	}
	return v, nil
}

func (c *scratch) decimal(v jsonscan.Value, wire envelopes.Wire, scale int) (jsonscan.Value, error) {
	unscaled, err := c.binary(v, wire)
	if err != nil {
		return nil, err
	}
	if len(unscaled) == 0 || len(unscaled) > maxDecimalBytes {
		return nil, errors.New("a decimal has 1 to 65,536 bytes")
	}
	c.text = scalars.AppendDecimal(c.text[:0], unscaled, scale)
	return c.value(jsonscan.Number), nil
}

// labels leaves alone what is not a number in range: some tools send the labels themselves.
func (c *scratch) labels(v jsonscan.Value, shape *envelopes.Shape) jsonscan.Value {
	n, err := strconv.ParseUint(string(v[0].Raw), 10, 64)
	if signed, negative := strconv.ParseInt(string(v[0].Raw), 10, 64); err != nil && negative == nil {
		n, err = uint64(signed), nil
	}
	switch c.text = c.text[:0]; {
	case err == nil && shape.Wire == envelopes.SetMask && bits.Len64(n) <= len(shape.Labels):
		for ; n != 0; n &= n - 1 {
			if c.text = append(c.text, shape.Labels[bits.TrailingZeros64(n)]...); n&(n-1) != 0 {
				c.text = append(c.text, ',')
			}
		}
	case err == nil && shape.Wire == envelopes.EnumNumber && n <= uint64(len(shape.Labels)):
		if n > 0 {
			c.text = append(c.text, shape.Labels[n-1]...)
		}
	default:
		return v
	}
	return c.value(jsonscan.String)
}

func bareText(raw []byte) (jsonscan.Value, error) {
	if !utf8.Valid(raw) || raw[0] == 0 {
		return nil, errors.New("the Kafka key is neither JSON nor text")
	}
	return jsonscan.Text(raw), nil
}
