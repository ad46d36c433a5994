package zstdpage

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"

	"lakefeed/test/workload"
)

var decoder, _ = zstd.NewReader(nil)

func expectRoundTrip(t *testing.T, e *Encoder, page []byte, integers bool) []byte {
	t.Helper()
	frame := e.Append([]byte("kept"), page, integers)
	got, err := decoder.DecodeAll(frame[4:], nil)
	if err != nil || !bytes.Equal(got, page) || string(frame[:4]) != "kept" {
		t.Fatalf("a page of %d bytes came back as %d: %v", len(page), len(got), err)
	}
	defer func(was bool) { hasKernels = was }(hasKernels)
	hasKernels = false
	if !bytes.Equal(frame, e.Append([]byte("kept"), page, integers)) {
		t.Fatalf("a page of %d bytes comes out otherwise without the kernels", len(page))
	}
	return frame[4:]
}

// patchwork joins noise, runs, copies and integers, of lengths on every scale.
func patchwork(random *rand.Rand, size int) (page []byte) {
	scale, kinds := 1+random.IntN(18), 1+random.IntN(15)
	for len(page) < size {
		n, kind := 1+random.IntN(1<<random.IntN(scale+1)), random.IntN(4)
		switch {
		case kinds>>kind&1 == 0:
		case kind == 0:
			for symbols := 1 << random.IntN(9); n > 0; n-- {
				page = append(page, byte(random.IntN(symbols)))
			}
		case kind == 1:
			page = append(page, bytes.Repeat([]byte{byte(random.Uint32())}, n)...)
		case kind == 2:
			page = append(page, byte(random.Uint32()))
			for from := random.IntN(len(page)); n > 0; from, n = from+1, n-1 {
				page = append(page, page[from])
			}
		default:
			for value, shift := random.Uint64(), random.IntN(65); n > 0; n-- {
				page = binary.LittleEndian.AppendUint64(page, value+random.Uint64()>>shift)
			}
		}
	}
	return page[len(page)-size:]
}

func TestAnotherDecoderGivesThePageBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var e Encoder
	for i := range 3000 {
		size := random.IntN(1 << random.IntN(15))
		if i%25 == 0 {
			edges := []int{256, blockBytes, 3 * blockBytes, 4 * blockBytes, segmentBytes}
			size = edges[i/25%5] + random.IntN(3) - 1
		}
		expectRoundTrip(t, &e, patchwork(random, size), i%2 == 0)
	}
}

func TestBlockWithMoreSequencesThanTwoBytesCount(t *testing.T) {
	e := Encoder{}
	page := bytes.Repeat([]byte("abc"), 0x7f20)
	var matches []match
	for at := uint32(4); len(matches) < 0x7f10; at += 3 {
		matches = append(matches, match{at, at - 3, 3})
	}
	e.split(page, 0, matches)
	block := e.appendSequences(e.appendLiterals(nil))
	header := len(block)<<3 | compressedBlock<<1 | 1
	frame := []byte{0x28, 0xb5, 0x2f, 0xfd, 0, (segmentLog - 10) << 3}
	frame = append(frame, byte(header), byte(header>>8), byte(header>>16))
	frame = append(frame, block...)
	if got, err := decoder.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, page) {
		t.Errorf("got %d bytes: %v", len(got), err)
	}
}

// columnPages are plain pages of the benchmark's columns that have no dictionary.
func columnPages() map[string][]byte {
	pages, stream := map[string][]byte{}, workload.Append(1)
	for id := int64(1); id <= 1<<16; id++ {
		stream.Next()
		row, _ := stream.Row(id)
		for name, value := range map[string]any{
			"id": row.ID, "customer": row.CustomerID, "price": row.Price, "email": row.Email, "note": row.Note,
		} {
			if len(pages[name]) > 768<<10 {
				continue
			}
			if text, ok := value.(string); ok {
				pages[name] = append(binary.LittleEndian.AppendUint32(pages[name], uint32(len(text))), text...)
			} else {
				pages[name], _ = binary.Append(pages[name], binary.LittleEndian, value)
			}
		}
	}
	return pages
}

func general() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithAllLitEntropyCompression(true))
	return encoder
}

func TestPagesAreAboutAsSmallAsAGeneralEncoders(t *testing.T) {
	for name, page := range columnPages() {
		ours := len(expectRoundTrip(t, new(Encoder), page, name == "id" || name == "customer"))
		theirs := len(general().EncodeAll(page, nil))
		if 100*ours > 105*theirs {
			t.Errorf("%s takes %d bytes, against %d", name, ours, theirs)
		}
	}
}

func FuzzEncoder(f *testing.F) {
	for _, page := range columnPages() {
		f.Add(page[:1500], true, uint8(0))
	}
	f.Add([]byte("so good they named it twice, so good they named it thrice"), false, uint8(200))
	var e Encoder
	f.Fuzz(func(t *testing.T, part []byte, integers bool, repeats uint8) {
		expectRoundTrip(t, &e, bytes.Repeat(part, 1+int(repeats)), integers)
		if repeats%16 == 1 {
			random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE(part)), 1))
			noise := patchwork(random, 3*blockBytes+len(part)*int(repeats)%segmentBytes)
			expectRoundTrip(t, &e, append(noise, part...), integers)
		}
	})
}

func BenchmarkPage(b *testing.B) {
	var e Encoder
	var out []byte
	other := general()
	for name, page := range columnPages() {
		for side, compress := range map[string]func(){
			"ours":    func() { out = e.Append(out[:0], page, name == "id" || name == "customer") },
			"general": func() { out = other.EncodeAll(page, out[:0]) },
		} {
			b.Run(name+"/"+side, func(b *testing.B) {
				b.SetBytes(int64(len(page)))
				for b.Loop() {
					compress()
				}
				b.ReportMetric(float64(len(page))/float64(len(out)), "ratio")
			})
		}
	}
}
