package sourcetest

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/stream/source"
)

// Partitions are those that a Fixture's source must have.
var Partitions = []checkpoint.Partition{{Topic: "orders", ID: 0}, {Topic: "orders", ID: 1}}

// Fixture is a system with empty Partitions.
type Fixture struct {
	// Connect returns a new process's source.
	Connect func() source.Source
	Append  func(p checkpoint.Partition, key, value []byte)
	// Acknowledged returns the offsets that the system has taken note of.
	Acknowledged func() source.Offsets
}

// Conformance tests that a source keeps the contract.
func Conformance(t *testing.T, newFixture func(*testing.T) Fixture) {
	tests := map[string]func(*testing.T, Fixture, source.Source){
		"positions":       testPositions,
		"records":         testRecords,
		"past the end":    testPastTheEnd,
		"claims":          testClaims,
		"acknowledgement": testAcknowledgement,
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			for _, value := range [][]byte{[]byte("a"), nil, []byte("c")} {
				f.Append(Partitions[0], []byte("key"), value)
			}
			test(t, f, f.connect(t))
		})
	}
}

func (f Fixture) connect(t *testing.T) source.Source {
	s := f.Connect()
	t.Cleanup(s.Close)
	t.Cleanup(s.Unclaim)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testPositions(t *testing.T, _ Fixture, s source.Source) {
	listing, err := s.Discover(t.Context())
	must(t, err)
	if !slices.Equal(listing.Partitions, Partitions) || listing.Missing != nil {
		t.Errorf("discovered %+v", listing)
	}
	logs, err := s.Logs(t.Context(), Partitions)
	must(t, err)
	if log := logs[Partitions[0]]; log.Start != 0 || log.Stable != 3 || log.End != 3 || logs[Partitions[1]].End != 0 {
		t.Errorf("the logs are %+v", logs)
	}
	for fromNow, want := range map[time.Duration]int64{-time.Hour: 0, time.Hour: 3} {
		offsets, err := s.OffsetsAt(t.Context(), Partitions[:1], time.Now().Add(fromNow))
		must(t, err)
		if offsets[Partitions[0]] != want {
			t.Errorf("%v from now is at %v, want offset %d", fromNow, offsets, want)
		}
	}
}

func testRecords(t *testing.T, _ Fixture, s source.Source) {
	p := Partitions[0]
	var values []string
	var last checkpoint.Fingerprint
	err := source.Range{Partition: p, From: 1, To: 3}.EachChunk(t.Context(), s, func(chunk *source.Chunk) error {
		part, err := s.NewUnpacker().Unpack(nil, chunk, chunk.From, source.PartBytes)
		for _, record := range part.Records {
			values = append(values, describe(record))
		}
		last = part.Last
		return err
	})
	must(t, err)
	if want := []string{"key=null", "key=c"}; !slices.Equal(values, want) {
		t.Errorf("got %v, want %v", values, want)
	}

	other := checkpoint.Fingerprint{Offset: 0, Sum: last.Sum}
	for record, want := range map[checkpoint.Fingerprint]bool{last: true, other: false} {
		if got, err := s.Recognises(t.Context(), p, record); got != want || err != nil {
			t.Errorf("recognises %v: got %v, %v", record, got, err)
		}
	}
}

func describe(record events.Record) string {
	if record.Value == nil {
		return string(record.Key) + "=null"
	}
	return string(record.Key) + "=" + string(record.Value)
}

func testPastTheEnd(t *testing.T, _ Fixture, s source.Source) {
	err := s.Fetch(t.Context(), checkpoint.Positions{Partitions[0]: {Next: 4}}, 1<<20, func(*source.Chunk) error {
		return errors.New("a chunk was emitted")
	})
	if !errors.Is(err, source.ErrLogChanged) {
		t.Errorf("got %v", err)
	}
}

func claim(t *testing.T, s source.Source) source.Claim {
	claim, err := s.Claim(t.Context(), []string{Partitions[0].Topic}, false)
	if err != nil {
		t.Error(err)
	}
	return claim
}

func testClaims(t *testing.T, f Fixture, first source.Source) {
	must(t, first.CheckClaim(t.Context()))
	alone := claim(t, first)
	if !slices.Equal(alone.Partitions, Partitions) || claim(t, first).Revoked != alone.Revoked {
		t.Fatalf("one process has %v, or gets another claim each time", alone.Partitions)
	}

	second := f.connect(t)
	joined := make(chan source.Claim)
	go func() { joined <- claim(t, second) }()
	<-alone.Revoked
	mine, theirs := claim(t, first), <-joined
	if len(mine.Partitions) != 1 || len(theirs.Partitions) != 1 || mine.Partitions[0] == theirs.Partitions[0] {
		t.Fatalf("two processes have %v and %v", mine.Partitions, theirs.Partitions)
	}

	second.Unclaim()
	<-mine.Revoked
	if again := claim(t, first); !slices.Equal(again.Partitions, Partitions) {
		t.Errorf("the process that is left has %v", again.Partitions)
	}
}

func testAcknowledgement(t *testing.T, f Fixture, s source.Source) {
	claim(t, s)
	offsets := source.Offsets{Partitions[0]: 2, Partitions[1]: 0}
	must(t, s.Acknowledge(t.Context(), offsets))
	if got := f.Acknowledged(); !maps.Equal(got, offsets) {
		t.Errorf("got %v", got)
	}
}
