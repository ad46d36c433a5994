package stream_test

// This file is the simulation's source database, and the check that the lake equals it.

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/lowmark"
	"lakefeed/stream/source"
	"lakefeed/stream/source/sourcetest"
)

// All tables share all partitions, so that each one's progress matters to the others.
var simulatedPartitions = []checkpoint.Partition{{Topic: "one", ID: 0}, {Topic: "one", ID: 1}, {Topic: "two", ID: 0}}

const (
	// keyedTable has updates that leave a long value out, haltingTable has changes that do not fit, and keylessTable
	// shows any record that is applied twice.
	keyedTable   = "shop.keyed"
	haltingTable = "shop.halting"
	keylessTable = "shop.keyless"

	simulatedKeys = 9
)

type simulatedRow struct {
	ID   int    `json:"id"`
	N    int    `json:"n"`
	Text string `json:"text"`
}

// sentRecord is what a record means. One without a table must become a dead letter.
type sentRecord struct {
	table   string
	row     simulatedRow
	deletes bool
}

// database sends changes as Debezium does, and remembers them.
type database struct {
	*sourcetest.Memory
	random *rand.Rand
	sent   map[checkpoint.Partition][]sentRecord
	// texts holds the long value of each row of keyedTable.
	texts   map[int]string
	changes int
	misfits int
}

func newDatabase(random *rand.Rand) *database {
	return &database{
		Memory: sourcetest.NewMemory(simulatedPartitions...), random: random,
		sent: map[checkpoint.Partition][]sentRecord{}, texts: map[int]string{},
	}
}

// change sends one record for a table, or sometimes garbage.
func (d *database) change(table string) {
	d.changes++
	row := simulatedRow{ID: d.random.IntN(simulatedKeys), N: d.changes, Text: fmt.Sprint("text ", d.changes)}
	meaning := sentRecord{table: table, row: row}
	key := fmt.Appendf(nil, `{"id":%d}`, row.ID)
	op, before, after := "u", "null", fmt.Sprintf(`{"id":%d,"n":%d,"text":%q}`, row.ID, row.N, row.Text)
	storedText, exists := d.texts[row.ID]

	switch choice := d.random.IntN(12); {
	case choice == 0:
		d.send(row.ID, sentRecord{}, nil, "garbage")
		return
	case table == keylessTable:
		key, op = nil, "c"
	case table == haltingTable && choice == 1:
		d.misfits++
		meaning = sentRecord{}
		after = fmt.Sprintf(`{"id":%d,"n":"misfit","text":""}`, row.ID)
	case table == haltingTable:
	case exists && choice < 4:
		meaning.deletes = true
		op, before, after = "d", after, "null"
		delete(d.texts, row.ID)
	case exists && choice < 8:
		meaning.row.Text = storedText
		after = fmt.Sprintf(`{"id":%d,"n":%d,"text":%s}`, row.ID, row.N, unavailable)
	default:
		d.texts[row.ID] = row.Text
	}
	event := fmt.Sprintf(`{"before":%s,"after":%s,"source":{"db":"shop","table":%q},"op":%q}`,
		before, after, strings.TrimPrefix(table, "shop."), op)
	d.send(row.ID, meaning, key, event)
}

func (d *database) send(id int, meaning sentRecord, key []byte, value string) {
	p := simulatedPartitions[id%len(simulatedPartitions)]
	d.sent[p] = append(d.sent[p], meaning)
	d.Append(p, key, []byte(value))
}

func (d *database) ends() source.Offsets {
	ends := source.Offsets{}
	for p, records := range d.sent {
		ends[p] = int64(len(records))
	}
	return ends
}

// rowsBelow returns what a table holds after the records below some offsets.
func (d *database) rowsBelow(table string, offsets source.Offsets) []simulatedRow {
	live := map[int]simulatedRow{}
	for p, records := range d.sent {
		for _, record := range records[:offsets[p]] {
			key := record.row.ID
			if table == keylessTable {
				key = record.row.N
			}
			if record.table == table && record.deletes {
				delete(live, key)
			} else if record.table == table {
				live[key] = record.row
			}
		}
	}
	return slices.SortedFunc(maps.Values(live), byChange)
}

func byChange(a, b simulatedRow) int { return a.N - b.N }

// readTable returns a table's rows and offsets.
func (s *simulation) readTable(name string) ([]simulatedRow, source.Offsets) {
	parsed, err := lake.ParseName(name)
	s.must(err)
	table := s.openWarehouse(s.store).Table(parsed)
	state, err := table.Load(s.Context())
	s.must(err)
	s.must(state.Lost)
	if state.Schema == nil {
		return nil, nil
	}
	var all []simulatedRow
	for batch, err := range table.Scan(s.Context(), state.Schema) {
		s.must(err)
		for i := range batch.Len {
			var row simulatedRow
			s.must(json.Unmarshal(rows.AppendJSON(nil, &batch, i), &row))
			all = append(all, row)
		}
	}
	slices.SortFunc(all, byChange)
	return all, nextOffsets(state.Offsets)
}

func nextOffsets(offsets checkpoint.Offsets) source.Offsets {
	next := source.Offsets{}
	for p, entry := range offsets {
		next[p] = entry.Next
	}
	return next
}

// checkInvariants holds at any moment. Each table has exactly the rows of the records below its offsets. No table
// needs a record below the low mark, and the bad records there are dead letters.
func (s *simulation) checkInvariants() {
	mark, err := lowmark.NewStore(s.store, "test").Load(s.Context())
	s.must(err)
	marked := nextOffsets(mark.Offsets)
	for _, name := range s.tables {
		got, offsets := s.readTable(name)
		if want := s.database.rowsBelow(name, offsets); !slices.Equal(got, want) {
			s.fatalf("at offsets %v, %s has\n%v, want\n%v", offsets, name, got, want)
		}
		for p, next := range marked {
			skipped := s.database.sent[p][min(offsets[p], next):next]
			if !s.rolledBack && slices.ContainsFunc(skipped, func(r sentRecord) bool { return r.table == name }) {
				s.fatalf("the low mark is at %v, past a row that %s lacks at %v", marked, name, offsets)
			}
		}
	}
	s.checkDeadLetters(marked)
}

// checkDeadLetters checks that all bad records below some offsets are dead letters, once, and that no other is.
func (s *simulation) checkDeadLetters(below source.Offsets) {
	type place struct {
		checkpoint.Partition
		offset int64
	}
	letters := map[place]int{}
	for letter, err := range deadletter.Read(s.Context(), s.openWarehouse(s.store), "test", "") {
		s.must(err)
		letters[place{letter.From(), letter.Offset}]++
	}
	for p, records := range s.database.sent {
		for offset, record := range records {
			count, isBad := letters[place{p, int64(offset)}], record.table == ""
			if count > 1 || count == 1 && !isBad || count == 0 && isBad && int64(offset) < below[p] {
				s.fatalf("offset %d of %s (%+v) has %d dead letters", offset, p, record, count)
			}
		}
	}
}

// checkCaughtUp checks that tables have applied all of their records.
func (s *simulation) checkCaughtUp(tables ...string) {
	for _, name := range tables {
		got, _ := s.readTable(name)
		if want := s.database.rowsBelow(name, s.database.ends()); !slices.Equal(got, want) {
			s.fatalf("after catching up, %s has\n%v, want\n%v", name, got, want)
		}
	}
}
