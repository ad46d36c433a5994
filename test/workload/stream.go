// Package workload generates the seeded streams of the tests and the benchmark, and knows the rows they must leave.
//
// The model is the set of rows that a table must hold after the records generated so far. Start reading at Stream.Next,
// which updates the model, and Stream.Compare, which checks a reader's rows against it.
package workload

import (
	"math/rand/v2"
	"strconv"
)

// Stream is an endless sequence of Kafka records, with a model of the table after those given so far.
type Stream struct {
	seed uint64
	// changes is set for Debezium events, and unset for plain JSON rows.
	changes bool
	random  *rand.Rand
	events  int64
	// maxRows is the number of rows at which inserts pause, or 0.
	maxRows int

	// The model: versions[id-1] counts the writes to a row, and is 0 once the row is deleted.
	versions []uint32
	// live holds the ids of the rows that exist, in no order.
	live []int64
}

// Append returns a stream of keyless JSON events of about 300 bytes.
func Append(seed uint64) *Stream {
	return &Stream{seed: seed}
}

// Upsert returns a stream of Debezium events of about 600 bytes: 60% inserts, and 30% updates and 10% deletes of
// random earlier keys.
func Upsert(seed uint64) *Stream {
	return &Stream{seed: seed, changes: true, random: rand.New(rand.NewPCG(seed, 1))}
}

// Churn is Upsert for a table that grows to so many rows and no further.
func Churn(seed uint64, rows int) *Stream {
	s := Upsert(seed)
	s.maxRows = rows
	return s
}

// Next returns the next record and applies it to the model.
func (s *Stream) Next() (key, value []byte) {
	s.events++
	if !s.changes {
		return nil, s.insert().appendJSON(make([]byte, 0, 336))
	}
	roll := s.random.IntN(10)
	if s.maxRows > 0 && len(s.live) >= s.maxRows {
		roll = 6 + roll%4
	}
	if roll < 6 || len(s.live) == 0 {
		return s.debezium('c', nil, s.insert())
	}
	slot := s.random.IntN(len(s.live))
	id := s.live[slot]
	before, _ := s.Row(id)
	if roll < 9 {
		s.versions[id-1]++
		after, _ := s.Row(id)
		return s.debezium('u', &before, &after)
	}
	s.versions[id-1] = 0
	s.live[slot] = s.live[len(s.live)-1]
	s.live = s.live[:len(s.live)-1]
	return s.debezium('d', &before, nil)
}

// Len is the number of rows that the table must hold.
func (s *Stream) Len() int { return len(s.live) }

// Row returns the row that the table must hold for id, if any.
func (s *Stream) Row(id int64) (Row, bool) {
	if id < 1 || id > int64(len(s.versions)) || s.versions[id-1] == 0 {
		return Row{}, false
	}
	return makeRow(s.seed, id, s.versions[id-1]), true
}

func (s *Stream) insert() *Row {
	s.versions = append(s.versions, 1)
	id := int64(len(s.versions))
	s.live = append(s.live, id)
	row := makeRow(s.seed, id, 1)
	return &row
}

func (s *Stream) debezium(op byte, before, after *Row) (key, value []byte) {
	image := func(b []byte, row *Row) []byte {
		if row == nil {
			return append(b, "null"...)
		}
		return row.appendJSON(b)
	}
	at := firstCreatedMs + s.events*6
	b := image(append(make([]byte, 0, 960), `{"before":`...), before)
	b = image(append(b, `,"after":`...), after)
	b = append(b, `,"source":{"version":"3.2.0.Final","connector":"postgresql","name":"shop","ts_ms":`...)
	b = strconv.AppendInt(b, at, 10)
	b = append(b, `,"db":"shop","schema":"public","table":"orders","txId":`...)
	b = strconv.AppendInt(b, 1000+s.events/4, 10)
	b = strconv.AppendInt(append(b, `,"lsn":`...), 24_000_000+s.events*312, 10)
	b = append(append(b, `},"op":"`...), op)
	b = strconv.AppendInt(append(b, `","ts_ms":`...), at+3, 10)

	if after == nil {
		after = before
	}
	return append(strconv.AppendInt([]byte(`{"id":`), after.ID, 10), '}'), append(b, '}')
}
