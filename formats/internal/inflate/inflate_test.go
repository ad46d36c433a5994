package inflate_test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"lakefeed/formats/internal/inflate"
)

var levels = []int{flate.HuffmanOnly, flate.NoCompression, flate.BestSpeed, flate.DefaultCompression}

// sample has runs, matches of every distance, noise, and bytes so rare that their codes are long.
func sample(seed uint64, size int) (data []byte) {
	random := rand.New(rand.NewPCG(seed, 0))
	for len(data) < size {
		switch kind := random.IntN(4); {
		case kind == 0:
			data = fmt.Appendf(data, "%d,row,%x\n", len(data), random.Uint32())
		case kind == 1 && len(data) > 0:
			distance := 1 + random.IntN(min(len(data), 1<<random.IntN(16)))
			for range random.IntN(1 << random.IntN(10)) {
				data = append(data, data[len(data)-distance])
			}
		default:
			for range 20 {
				data = append(data, byte(16*bits.TrailingZeros64(random.Uint64())+random.IntN(4)))
			}
		}
	}
	return data[:size]
}

func gzipped(data []byte, level int) []byte {
	var file bytes.Buffer
	w, _ := gzip.NewWriterLevel(&file, level)
	w.Name, w.Extra = "rows.csv", []byte("extra")
	_, _ = w.Write(data[:len(data)/2])
	_ = w.Flush()
	_, _ = w.Write(data[len(data)/2:])
	_ = w.Close()
	return file.Bytes()
}

func gunzip(source io.Reader) ([]byte, error) {
	r, err := inflate.NewGzipReader(source)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func TestMembersAreUnpackedHoweverTheInputArrives(t *testing.T) {
	var file, want []byte
	for i, size := range []int{700_000, 0, 1, 40, 5000} {
		for _, level := range levels {
			data := sample(uint64(i), size)
			file, want = append(file, gzipped(data, level)...), append(want, data...)
		}
	}
	for i, deliver := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.OneByteReader, iotest.DataErrReader} {
		if got, err := gunzip(deliver(bytes.NewReader(file))); err != nil || !bytes.Equal(got, want) {
			t.Errorf("delivery %d gave %d bytes of %d: %v", i, len(got), len(want), err)
		}
	}
}

func TestACutFileGivesItsStartAndTheCause(t *testing.T) {
	data, outage := sample(1, 1500), errors.New("outage")
	for _, level := range levels {
		file := gzipped(data, level)
		for size := 1; size < len(file); size++ {
			for end, want := range map[error]error{io.EOF: io.ErrUnexpectedEOF, outage: outage} {
				got, err := gunzip(io.MultiReader(bytes.NewReader(file[:size]), iotest.ErrReader(end)))
				if !errors.Is(err, want) || !bytes.HasPrefix(data, got) {
					t.Fatalf("level %d, cut at %d of %d: %d bytes and %v", level, size, len(file), len(got), err)
				}
			}
		}
	}
}

func TestADamagedFileIsNeverMisread(t *testing.T) {
	data := sample(2, 1500)
	file := slices.Concat(gzipped(data[:700], flate.DefaultCompression), gzipped(data[700:], flate.NoCompression))
	for i := range file {
		damaged := slices.Clone(file)
		damaged[i] ^= 1 << (i % 8)
		if got, err := gunzip(bytes.NewReader(damaged)); err == nil && !bytes.Equal(got, data) {
			t.Fatalf("damage at byte %d gave other data", i)
		}
	}
}

func FuzzAgainstTheStandardLibrary(f *testing.F) {
	for _, level := range levels {
		for _, size := range []int{0, 30, 600, 20_000} {
			var stream bytes.Buffer
			w, _ := flate.NewWriter(&stream, level)
			_, _ = w.Write(sample(3, size))
			_ = w.Close()
			f.Add(stream.Bytes())
		}
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		// The standard library may want a few bytes behind the end.
		stream = slices.Concat(stream, make([]byte, 4))
		want, wantErr := io.ReadAll(flate.NewReader(bytes.NewReader(stream)))
		got, err := io.ReadAll(inflate.NewReader(bytes.NewReader(stream)))
		if errors.Is(wantErr, io.ErrUnexpectedEOF) && bytes.HasPrefix(got, want) {
			return
		}
		if (err == nil) != (wantErr == nil) || !bytes.Equal(got, want) {
			t.Fatalf("got %d bytes and %v, want %d and %v", len(got), err, len(want), wantErr)
		}
	})
}
