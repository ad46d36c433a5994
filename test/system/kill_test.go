//go:build realsystem && linux

package system

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakefeed/test/rig"
)

var fullKills = flag.Bool("full-kills", false,
	"give Paimon's and Hudi's kill tests as many events and kills as Iceberg's")

func killTestSize() (events, kills int) {
	if *fullKills {
		return 1_000_000, 20
	}
	return 160_000, 8
}

func TestMillionChangesSurviveKills(t *testing.T) {
	surviveKills(newMirror(t, setup{format: "debezium", partitions: 6}), 1_000_000, 20)
}

func TestAppendsSurviveKills(t *testing.T) {
	surviveKills(newMirror(t, setup{partitions: 3}), 160_000, 8)
}

// surviveKills gives each of several daemons a share of the events, and kills it while they are still arriving.
func surviveKills(m *mirror, events, kills int) {
	t := m.t
	m.OnError = "deadLetter" // some of the malformed records would halt a keyed table
	const bursts, burstGap = 50, 25 * time.Millisecond
	burst := events / kills / bursts
	random := rand.New(rand.NewPCG(*seed, 2))
	malformed := map[place]string{}
	var lastSnapshot int64
	progressed, interrupted := 0, 0

	for run := range kills {
		m.generate(burst * bursts / 5)
		daemon := m.start()
		// One run in four is killed in its start-up; the others first get to commit.
		if run%4 != 3 {
			m.awaitNewSnapshot(daemon, lastSnapshot)
		}
		sending := bursts - bursts/5
		killed := make(chan bool)
		go func(after time.Duration) {
			time.Sleep(after)
			wasRunning := daemon.Running()
			daemon.Kill()
			killed <- wasRunning
		}(time.Duration(random.Int64N(int64(sending) * int64(burstGap))))
		lagAtKill := -1
		for i := range sending {
			m.generate(burst)
			if i%8 == 0 {
				m.sendMalformed(malformed)
			}
			time.Sleep(burstGap)
			if lagAtKill < 0 && (i == sending-1 || !daemon.Running()) {
				if !<-killed {
					t.Fatalf("before it was killed, %s", daemon)
				}
				lagAtKill = m.tableLag()
			}
		}
		if lagAtKill > burst+1 { // more than can have arrived since the kill
			interrupted++
		}
		if snapshot := m.snapshot(); snapshot != lastSnapshot {
			progressed++
			lastSnapshot = snapshot
		}
	}
	t.Logf("seed %d: of %d killed runs, %d had committed and %d left records uncommitted",
		*seed, kills, progressed, interrupted)
	if progressed <= kills/2 || interrupted <= kills/2 {
		t.Error("too few kills landed in the middle of work to prove anything")
	}

	m.catchUp()
	m.expectModel(m.readers...)
	m.expectDeadLetters(malformed)
}

func (m *mirror) awaitNewSnapshot(daemon *rig.Process, last int64) {
	m.t.Helper()
	check(m.t, rig.Eventually(waitLimit, func() error {
		id, err := m.newest()
		if err == nil && id == last {
			return errors.New("the table has no new snapshot")
		}
		return err
	}, daemon))
}

type place struct {
	Topic     string
	Partition int32
	Offset    int64
}

// sendMalformed produces a record that no format accepts, and notes its key and value.
func (m *mirror) sendMalformed(sent map[place]string) {
	m.t.Helper()
	values := []string{
		`{"op":"c","after":{"id":1,`,
		"\x00\xff not JSON",
		`{"id":"abc","op":"c","after":{"id":"abc"}}`,
		`{"op":"c","after":{"id":1,"deep":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}}",
	}
	record := kgo.KeyStringRecord(fmt.Sprintf(`{"id":%d}`, -1-len(sent)), values[len(sent)%len(values)])
	check(m.t, m.topic.Send(record))
	sent[place{record.Topic, record.Partition, record.Offset}] = string(record.Key) + string(record.Value)
}

func (m *mirror) expectDeadLetters(want map[place]string) {
	m.t.Helper()
	type letter struct {
		place
		Key, Value []byte
		Reason     string
	}
	table := rig.Table{Warehouse: m.table.Warehouse, Name: "dead_letters." + m.Name, Format: m.table.Format}
	for _, reader := range m.readers {
		missing := maps.Clone(want)
		for _, got := range decode[letter](m.t, reader.Scan(table, "")) {
			content, ok := missing[got.place]
			if !ok || content != string(got.Key)+string(got.Value) || got.Reason == "" {
				m.t.Fatalf("%s: dead letter %v is repeated, altered or of a good record: %.80q, because %q",
					reader.Name(), got.place, got.Value, got.Reason)
			}
			delete(missing, got.place)
		}
		if len(missing) > 0 {
			m.t.Errorf("%s: %d of %d bad records have no dead letter", reader.Name(), len(missing), len(want))
		}
	}
}
