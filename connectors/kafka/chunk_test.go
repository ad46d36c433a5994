package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
)

// sample describes a batch. An empty value stands for a record that compaction has removed.
type sample struct {
	base       int64
	epoch      int32
	producer   int64
	flags      int16
	key        []byte
	values     []string
	compressor compressor
}

type compressor struct {
	codec    int16
	compress func([]byte) []byte
}

func through(newWriter func(io.Writer) io.WriteCloser) func([]byte) []byte {
	return func(data []byte) []byte {
		var compressed bytes.Buffer
		w := newWriter(&compressed)
		if _, err := w.Write(data); errors.Join(err, w.Close()) != nil {
			panic("cannot compress")
		}
		return compressed.Bytes()
	}
}

func lz4With(options ...lz4.Option) compressor {
	return compressor{codecLZ4, through(func(to io.Writer) io.WriteCloser {
		w := lz4.NewWriter(to)
		if err := w.Apply(options...); err != nil {
			panic(err)
		}
		return w
	})}
}

var compressors = map[string]compressor{
	"none":   {},
	"gzip":   {codecGzip, through(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })},
	"snappy": {codecSnappy, func(data []byte) []byte { return s2.EncodeSnappy(nil, data) }},
	"xerial": {codecSnappy, func(data []byte) []byte { return xerial.Encode(nil, data) }},
	"lz4":    lz4With(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)),
	"lz4 decorated": {codecLZ4, func(data []byte) []byte {
		return lz4With(lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(data)))).compress(data)
	}},
	"zstd": {codecZstd, through(func(to io.Writer) io.WriteCloser {
		w, _ := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
		return w
	})},
}

func (s sample) encode() []byte {
	b := kmsg.RecordBatch{
		FirstOffset: s.base, PartitionLeaderEpoch: s.epoch, Magic: 2, Attributes: s.flags | s.compressor.codec,
		LastOffsetDelta: int32(len(s.values) - 1), FirstTimestamp: 1000, MaxTimestamp: 5000, ProducerID: s.producer,
	}
	for i, value := range s.values {
		if value != "" {
			r := kmsg.Record{
				TimestampDelta64: int64(i), OffsetDelta: int32(i), Key: s.key, Value: []byte(value),
				Headers: []kmsg.Header{{Key: "h"}},
			}
			r.Length = int32(len(r.AppendTo(nil)) - 1)
			b.Records = r.AppendTo(b.Records)
			b.NumRecords++
		}
	}
	if s.compressor.compress != nil {
		b.Records = s.compressor.compress(b.Records)
	}
	return seal(b.AppendTo(nil))
}

// seal sets the length and CRC of a batch.
func seal(b []byte) []byte {
	binary.BigEndian.PutUint32(b[atLength:], uint32(len(b)-atLeaderEpoch))
	binary.BigEndian.PutUint32(b[atCRC:], crc32.Checksum(b[atAttributes:], castagnoli))
	return b
}

func marker(offset, producer int64, kind byte) []byte {
	return sample{
		base: offset, producer: producer, flags: flagControl | flagTransactional,
		key: []byte{0, 0, 0, kind}, values: []string{"-"},
	}.encode()
}

type abortedList = []abortedTransaction

func splitLog(from int64, d *compressionStats, aborted abortedList, batches ...[]byte) ([]*Chunk, error) {
	part := &kmsg.FetchResponseTopicPartition{
		LastStableOffset: 1 << 62, AbortedTransactions: aborted, RecordBatches: slices.Concat(batches...),
	}
	chunks, _, err := splitIntoChunks(orders, from, part, d)
	return chunks, err
}

// render gives "offset:value" for each record, and then the next offset.
func render(from int64, aborted abortedList, batches ...[]byte) (string, error) {
	chunks, err := splitLog(from, new(compressionStats), aborted, batches...)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, chunk := range chunks {
		show := func(offset, _ int64, _, value []byte) { fmt.Fprintf(&text, "%d:%s ", offset, value) }
		if _, err := chunk.Read(new(Scratch), show); err != nil {
			return "", err
		}
		from = chunk.Next
	}
	return fmt.Sprint(text.String(), "next ", from), nil
}

func TestLogShapes(t *testing.T) {
	plain := func(base int64, values ...string) []byte { return sample{base: base, values: values}.encode() }
	inTransaction := func(base, producer int64, value string) []byte {
		return sample{base: base, producer: producer, flags: flagTransactional, values: []string{value}}.encode()
	}
	for name, c := range map[string]struct {
		from    int64
		aborted abortedList
		log     [][]byte
		want    string
	}{
		"gaps":             {log: [][]byte{plain(2, "", "a", ""), plain(9, "b")}, want: "3:a 9:b next 10"},
		"emptied batch":    {log: [][]byte{plain(0, "", "", "")}, want: "next 3"},
		"inside a batch":   {from: 1, log: [][]byte{plain(0, "a", "b")}, want: "1:b next 2"},
		"past its records": {from: 1, log: [][]byte{plain(0, "a", "")}, want: "next 2"},
		"partial batch":    {log: [][]byte{plain(0, "a"), plain(1, "b")[:65]}, want: "0:a next 1"},
		"partial header":   {log: [][]byte{plain(0, "a")[:10]}, want: "next 0"},
		"one producer aborts, commits and aborts": {
			aborted: abortedList{{ProducerID: 7, FirstOffset: 4}, {ProducerID: 7, FirstOffset: 0}},
			log: [][]byte{
				inTransaction(0, 7, "x"), marker(1, 7, 0), inTransaction(2, 7, "a"), marker(3, 7, 1),
				inTransaction(4, 7, "y"), marker(5, 7, 0),
			},
			want: "2:a next 6",
		},
	} {
		if got, err := render(c.from, c.aborted, c.log...); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, c.want)
		}
	}
}

func TestDamagedBatches(t *testing.T) {
	good := sample{values: []string{"a", "b"}}.encode()
	with := func(at int, value byte) []byte {
		damaged := slices.Clone(good)
		damaged[at] = value
		return damaged
	}
	for name, c := range map[string]struct {
		log  []byte
		want string
	}{
		"flipped data":        {with(len(good)-5, '?'), "CRC"},
		"flipped control bit": {with(atAttributes+1, flagControl), "CRC"},
		"flipped count":       {with(atRecordCount+3, 0), "CRC"},
		"old format":          {with(atMagic, 1), "message format v1"},
		"too few records":     {seal(with(atRecordCount+3, 3)), "malformed"},
		"too many records":    {seal(with(atRecordCount+3, 1)), "malformed"},
		"offsets repeat":      {slices.Concat(good, good), "malformed"},
		"unknown codec":       {seal(with(atAttributes+1, 7)), "codec 7"},
	} {
		if got, err := render(0, nil, c.log); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v, want an error with %q", name, got, err, c.want)
		}
	}
}

func events(first, count int) []string {
	values := make([]string, count)
	for i := range values {
		n := uint64(first + i)
		noise := n * 0x9e3779b97f4a7c15
		values[i] = fmt.Sprintf(`{"id":%10d,"customer":"%016x","email":"user%08d@example.com","status":"shipped",`+
			`"amount":%9d,"currency":"EUR","created_at":"2026-01-01T00:00:%02d.%06dZ","region":"eu-west-%d",`+
			`"address":"%6d Station Road, Springfield","note":"leave it with the neighbours, %016x"}`,
			n, noise, noise%1e8, noise%1e7, n%60, noise%1e6, n%3, noise%1e5, noise*noise)
	}
	return values
}

func TestRecordsOutliveTheGrowthOfScratch(t *testing.T) {
	for name, compressor := range compressors {
		var log [][]byte
		var want []string
		for _, count := range []int{1, 700, 3, 2000} {
			values := events(len(want), count)
			values[0] = strings.Repeat("z", 100*count)
			log = append(log, sample{base: int64(len(want)), values: values, compressor: compressor}.encode())
			want = append(want, values...)
		}
		optimistic := new(compressionStats)
		optimistic.observe(1, 1, 1)
		chunks, err := splitLog(0, optimistic, nil, log...)
		check(t, err)
		var got [][]byte
		_, err = chunks[0].Read(new(Scratch), func(_, _ int64, _, value []byte) { got = append(got, value) })
		if err != nil || !slices.EqualFunc(got, want, func(g []byte, w string) bool { return string(g) == w }) {
			t.Errorf("%s: the records differ (%v)", name, err)
		}
	}
}

func TestLinkedLZ4Blocks(t *testing.T) {
	frame := "\x04\x22\x4d\x18\x40\x40\xc0" +
		"\x04\x00\x00\x80abcd" + // stored
		"\x09\x00\x00\x00\x00\x04\x00\x50efghi" + // copies those four bytes, then five literals
		"\x00\x00\x00\x00"
	if got, err := new(Scratch).decompress(codecLZ4, []byte(frame)); err != nil || string(got) != "abcdabcdefghi" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestOutsizeBatchIsRefused(t *testing.T) {
	piece := make([]byte, 4<<20)
	const limit, pieces = 16 << 20, 5
	frame := lz4With(lz4.ChecksumOption(false)).compress(piece)
	for codec, data := range map[byte][]byte{
		codecGzip:   bytes.Repeat(compressors["gzip"].compress(piece), pieces),
		codecSnappy: binary.AppendUvarint(nil, limit+1),
		codecLZ4:    slices.Concat(frame[:7], bytes.Repeat(frame[7:len(frame)-4], pieces), make([]byte, 4)),
		codecZstd:   bytes.Repeat(compressors["zstd"].compress(piece), pieces),
	} {
		scratch := Scratch{limit: limit}
		if _, err := scratch.decompress(codec, data); !errors.Is(err, errTooLarge) {
			t.Errorf("codec %d: got %v", codec, err)
		}
		scratch.reset()
		if cap(scratch.out) > maxKeptScratch {
			t.Errorf("codec %d: scratch keeps %d bytes", codec, cap(scratch.out))
		}
	}
}

func TestChunksFollowTheObservedRatio(t *testing.T) {
	schema := strings.Join(events(0, 10), "")
	var log [][]byte
	for base := 0; base < 4000; base += 100 {
		values := events(base, 100)
		for i := range values {
			values[i] += schema
		}
		log = append(log, sample{base: int64(base), values: values, compressor: compressors["zstd"]}.encode())
	}
	d := new(compressionStats)
	for round := range 2 {
		chunks, err := splitLog(0, d, nil, log...)
		check(t, err)
		var scratch Scratch
		_, err = chunks[0].Read(&scratch, func(_, _ int64, _, _ []byte) {})
		check(t, err)
		if round == 1 && (scratch.decompressedBytes < 1<<20 || scratch.decompressedBytes > 2<<20) {
			t.Fatalf("%d bytes inflated to %d", chunks[0].Size(), scratch.decompressedBytes)
		}
	}
}

func TestTimestampsAndFingerprints(t *testing.T) {
	read := func(s sample) (times []int64, last checkpoint.Fingerprint) {
		chunks, err := splitLog(0, new(compressionStats), nil, s.encode())
		check(t, err)
		last, err = chunks[0].Read(new(Scratch), func(_, timestamp int64, _, _ []byte) {
			times = append(times, timestamp)
		})
		check(t, err)
		return times, last
	}
	created, whole := read(sample{values: []string{"a", "b"}})
	appended, _ := read(sample{values: []string{"a", "b"}, flags: flagLogAppendTime})
	if !slices.Equal(created, []int64{1000, 1001}) || !slices.Equal(appended, []int64{5000, 5000}) {
		t.Errorf("got create times %v and append times %v", created, appended)
	}
	timestampKeyAndValue := []byte("\x00\x00\x00\x00\x00\x00\x03\xe9\x00\x00\x00\x00b")
	stored := checkpoint.Fingerprint{Offset: 1, Sum: crc32.Checksum(timestampKeyAndValue, castagnoli)}
	_, compacted := read(sample{values: []string{"", "b"}, compressor: compressors["gzip"]})
	if whole != stored || compacted != stored {
		t.Errorf("got fingerprints %v and %v, want %v", whole, compacted, stored)
	}
	if _, none := read(sample{values: []string{""}}); none != (checkpoint.Fingerprint{}) {
		t.Errorf("got %v for no records", none)
	}
}

func FuzzBatches(f *testing.F) {
	for _, compressor := range compressors {
		seed := sample{values: []string{"a", "", strings.Repeat("b", 99)}, compressor: compressor}
		f.Add(seed.encode(), int64(1), true)
	}
	f.Add(slices.Concat(marker(0, 0, 0), marker(1, 0, 1)), int64(0), false)
	f.Fuzz(func(t *testing.T, log []byte, from int64, reseal bool) {
		log = slices.Clone(log)
		if reseal && len(log) >= batchHeaderSize {
			seal(log)
		}
		next := max(from, 0)
		chunks, _ := splitLog(next, new(compressionStats), abortedList{{}}, log)
		for _, chunk := range chunks {
			if chunk.From != next || chunk.Next <= next {
				t.Fatalf("chunk [%d, %d) follows %d", chunk.From, chunk.Next, next)
			}
			_, _ = chunk.Read(new(Scratch), func(offset, _ int64, _, _ []byte) {
				if offset < next || offset >= chunk.Next {
					t.Fatalf("offset %d is outside [%d, %d)", offset, next, chunk.Next)
				}
				next = offset + 1
			})
			next = chunk.Next
		}
	})
}

func FuzzTaggedFields(f *testing.F) {
	f.Add([]byte("\x02\x00\x01a\x05\x00body"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if rest, ok := skipTaggedFields(data); ok && (len(rest) >= len(data) || !bytes.HasSuffix(data, rest)) {
			t.Fatalf("%q does not follow a header in %q", rest, data)
		}
	})
}

// BenchmarkRead cuts and reads batches of 500 records of 300 bytes.
func BenchmarkRead(b *testing.B) {
	const count = 20000
	for _, name := range []string{"none", "gzip", "xerial", "lz4", "zstd"} {
		b.Run(name, func(b *testing.B) {
			part := &kmsg.FetchResponseTopicPartition{LastStableOffset: count}
			for base := 0; base < count; base += 500 {
				next := sample{base: int64(base), values: events(base, 500), compressor: compressors[name]}
				part.RecordBatches = append(part.RecordBatches, next.encode()...)
			}
			var scratch Scratch
			var d compressionStats
			b.SetBytes(int64(count * len(events(0, 1)[0])))
			b.ReportAllocs()
			for b.Loop() {
				chunks, _, err := splitIntoChunks(orders, 0, part, &d)
				check(b, err)
				for _, chunk := range chunks {
					_, err := chunk.Read(&scratch, func(_, _ int64, _, _ []byte) {})
					check(b, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/record")
		})
	}
}
