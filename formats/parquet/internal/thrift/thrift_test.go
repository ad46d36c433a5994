package thrift

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"
)

type bufferInput struct{ *bytes.Buffer }

func (b bufferInput) Next(n int) ([]byte, error) {
	if n > b.Len() {
		return nil, io.ErrUnexpectedEOF
	}
	return b.Buffer.Next(n), nil
}

func readerOf(data []byte) *Reader { return NewReader(bufferInput{bytes.NewBuffer(data)}) }

func sample() []byte {
	var w Writer
	w.StructElement(func() {
		w.I8(1, -3)
		w.List(2, Struct, 20)
		for range 20 {
			w.StructElement(func() { w.String(4, "skipped") })
		}
		w.Bool(3, true)
		w.Struct(9, func() { w.I64(2, -1<<60) })
		w.String(10, "last")
	})
	return w.Out
}

func readSample(r *Reader) (values []any) {
	for id := range r.Fields() {
		switch id {
		case 1:
			values = append(values, r.I8())
		case 3:
			values = append(values, r.Bool())
		case 9:
			for range r.Fields() {
				values = append(values, r.I64())
			}
		case 10:
			values = append(values, r.String())
		}
	}
	return values
}

func TestFieldsThatAreNotReadAreSkipped(t *testing.T) {
	r := readerOf(sample())
	if got := fmt.Sprintln(readSample(r)...); got != "-3 true -1152921504606846976 last\n" || r.Err() != nil {
		t.Errorf("got %s%v", got, r.Err())
	}
}

func TestWrongTypesAndEndlessNestingAreRefused(t *testing.T) {
	for name, data := range map[string][]byte{
		"a string for an integer": {0x18, 1, 'x', 0},
		"endless structs":         bytes.Repeat([]byte{0x2c}, 1000),
		"elements without a type": {0x29, 0xf0, 0xff, 0xff, 0xff, 0x7f, 0},
	} {
		r := readerOf(data)
		readSample(r)
		if !errors.Is(r.Err(), ErrCorrupt) {
			t.Errorf("%s gave %v", name, r.Err())
		}
	}
}

func FuzzAStructThatIsCutOffFails(f *testing.F) {
	f.Add(sample())
	f.Fuzz(func(t *testing.T, data []byte) {
		in := bufferInput{bytes.NewBuffer(data)}
		whole := NewReader(in)
		readSample(whole)
		if whole.Err() != nil {
			return
		}
		cut := readerOf(data[:len(data)-in.Len()-1])
		readSample(cut)
		if cut.Err() == nil {
			t.Fatal("the struct was read without its last byte")
		}
	})
}
