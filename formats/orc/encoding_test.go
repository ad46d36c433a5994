package orc

import (
	"encoding/hex"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

func TestIntegerExamplesOfTheSpecification(t *testing.T) {
	for _, c := range []struct {
		v2     bool
		stored string
		want   []int64
	}{
		{false, "610007", slices.Repeat([]int64{7}, 100)},
		{false, "fb020304070b", []int64{2, 3, 4, 7, 11}},
		{true, "0a2710", slices.Repeat([]int64{10000}, 5)},
		{true, "5e035ca1ab1edeadbeef", []int64{23713, 43806, 57005, 48879}},
		{true, "c609020222424246", []int64{2, 3, 5, 7, 11, 13, 17, 19, 23, 29}},
		{true, "8e132b2107d01e00147028323c46505a646e78828c96a0aab4befce8", []int64{
			2030, 2000, 2020, 1000000, 2040, 2050, 2060, 2070, 2080, 2090,
			2100, 2110, 2120, 2130, 2140, 2150, 2160, 2170, 2180, 2190,
		}},
	} {
		r := intReader{in: &input{source: &source{}, stored: must(hex.DecodeString(c.stored))}, v2: c.v2}
		var got []int64
		for range c.want {
			got = append(got, r.next())
		}
		if !slices.Equal(got, c.want) || r.in.err != nil {
			t.Errorf("%s gave %v, %v", c.stored, got, r.in.err)
		}
		r.next()
		if r.in.err != errShortStream {
			t.Errorf("reading beyond %s gave %v", c.stored, r.in.err)
		}
	}
}

func TestRescaleLosesNoDigit(t *testing.T) {
	for _, c := range []struct {
		stored, scale, want int64
		ok                  bool
	}{
		{15, 1, 150, true}, {-1500, 3, -150, true}, {1, -2, 10000, true},
		{1501, 3, 0, false}, {1000, 0, 0, false}, {1, -1 << 62, 0, false},
	} {
		got, ok := rescale(decimal128.FromI64(c.stored), c.scale, Type{Kind: Decimal, Precision: 5, Scale: 2})
		if ok != c.ok || ok && got != decimal128.FromI64(c.want) {
			t.Errorf("%+v gave %v, %v", c, got.BigInt(), ok)
		}
	}
}
