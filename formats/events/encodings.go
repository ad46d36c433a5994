package events

// This file decodes the values that JSON has no type for: see envelopes.Encoding.

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math/bits"
	"strconv"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
)

// maxDecimalBytes holds PostgreSQL's longest numeric. Printing takes more than linear time.
const maxDecimalBytes = 64 << 10

// scratch holds the buffers for converting one value. What its methods return is valid until the next value.
type scratch struct {
	unescaped, bytes, text []byte
	node                   [1]jsonscan.Node
}

// content returns a scalar's text, with any escapes resolved.
func (c *scratch) content(n *jsonscan.Node) []byte {
	if !n.Escaped {
		return n.Raw
	}
	c.unescaped = jsonscan.Unescape(c.unescaped[:0], n.Raw)
	return c.unescaped
}

// textAs returns c.text as a value.
func (c *scratch) textAs(kind jsonscan.Kind) jsonscan.Value {
	c.node[0] = jsonscan.Node{Kind: kind, Raw: c.text}
	return c.node[:]
}

// decodeBytes returns the bytes that a string stands for. The default encoding is base64, in either alphabet.
func (c *scratch) decodeBytes(v jsonscan.Value, encoding envelopes.Encoding) (_ []byte, err error) {
	if v.Kind() != jsonscan.String {
		return nil, errors.New("bytes come as a string")
	}
	content := c.content(&v[0])
	c.bytes = c.bytes[:0]
	switch encoding {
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
		alphabet := base64.StdEncoding
		if bytes.IndexByte(content, '-') >= 0 || bytes.IndexByte(content, '_') >= 0 {
			alphabet = base64.URLEncoding
		}
		c.bytes, err = alphabet.AppendDecode(c.bytes, content)
		if err != nil {
			return nil, errors.New("it is not base64")
		}
	}
	return c.bytes, nil
}

func (c *scratch) decodeHex(v jsonscan.Value) (_ []byte, err error) {
	c.bytes, err = hex.AppendDecode(c.bytes[:0], c.content(&v[0]))
	if err != nil || v.Kind() != jsonscan.String {
		return nil, errors.New("it is not a string of hexadecimal digits")
	}
	return c.bytes, nil
}

// decodeUnsigned returns, for a negative integer, the unsigned one with the same bits.
func (c *scratch) decodeUnsigned(v jsonscan.Value) jsonscan.Value {
	if v.Kind() != jsonscan.Integer || v[0].Int >= 0 {
		return v
	}
	c.text = strconv.AppendUint(c.text[:0], uint64(v[0].Int), 10)
	return c.textAs(jsonscan.OtherNumber)
}

// decode returns an encoded value as plain JSON: a decimal as a number, an enum as its label, and bytes as base64.
func (c *scratch) decode(v jsonscan.Value, shape *envelopes.Shape) (jsonscan.Value, error) {
	encoding := shape.Encoding
	switch {
	case encoding == envelopes.ScaledDecimal && v.Kind() == jsonscan.Object:
		scale := v.Get("scale")
		if scale.Kind() != jsonscan.Integer || int64(int32(scale[0].Int)) != scale[0].Int {
			return nil, errors.New("a decimal needs its scale")
		}
		return c.decodeDecimal(v.Get("value"), shape.Members[0].Shape.Encoding, int(scale[0].Int))
	case encoding == envelopes.Unsigned:
		return c.decodeUnsigned(v), nil
	case v.Kind() != jsonscan.String:
		return v, nil
	case encoding == envelopes.EscapedCommas:
		c.text = bytes.ReplaceAll(c.content(&v[0]), []byte(`\,`), []byte(","))
		return c.textAs(jsonscan.String), nil
	case encoding == envelopes.Base64Decimal || encoding == envelopes.RawDecimal:
		return c.decodeDecimal(v, encoding, shape.Scale)
	case encoding == envelopes.EnumNumber || encoding == envelopes.SetMask:
		return c.decodeLabels(v, shape), nil
	case encoding == envelopes.Raw || encoding == envelopes.Latin1:
		content, err := c.decodeBytes(v, encoding)
		c.text = base64.StdEncoding.AppendEncode(c.text[:0], content)
		return c.textAs(jsonscan.String), err
	}
	return v, nil
}

func (c *scratch) decodeDecimal(v jsonscan.Value, encoding envelopes.Encoding, scale int) (jsonscan.Value, error) {
	unscaled, err := c.decodeBytes(v, encoding)
	if err != nil {
		return nil, err
	}
	if len(unscaled) == 0 || len(unscaled) > maxDecimalBytes {
		return nil, errors.New("a decimal has 1 to 65,536 bytes")
	}
	c.text = scalars.AppendDecimal(c.text[:0], unscaled, scale)
	return c.textAs(jsonscan.OtherNumber), nil
}

// decodeLabels turns the number of a MySQL ENUM or SET into its labels. Anything but a number in range is returned as
// it is, because some tools send the labels themselves.
func (c *scratch) decodeLabels(v jsonscan.Value, shape *envelopes.Shape) jsonscan.Value {
	n, ok := parseBits(string(v[0].Raw))
	c.text = c.text[:0]
	switch {
	case ok && shape.Encoding == envelopes.SetMask && bits.Len64(n) <= len(shape.Labels):
		for n != 0 {
			c.text = append(c.text, shape.Labels[bits.TrailingZeros64(n)]...)
			n &= n - 1 // clears the lowest bit
			if n != 0 {
				c.text = append(c.text, ',')
			}
		}
	case ok && shape.Encoding == envelopes.EnumNumber && n <= uint64(len(shape.Labels)):
		if n > 0 {
			c.text = append(c.text, shape.Labels[n-1]...)
		}
	default:
		return v
	}
	return c.textAs(jsonscan.String)
}

// parseBits reads 64 bits that are written as a signed or an unsigned integer.
func parseBits(text string) (uint64, bool) {
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, true
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return uint64(n), err == nil
}
