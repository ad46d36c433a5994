package events_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

// mirror applies a decoder's results to tables in memory.
type mirror struct {
	options events.Options
	tables  map[string]*events.Table
	// rows holds each table's rows, as text by field ID.
	rows           map[string][]map[int]string
	rejects, halts []string
	// history has every row as it came.
	history []string
	offset  int64
	sources []checkpoint.Source
}

func newMirror(options events.Options) *mirror {
	return &mirror{options: options, tables: map[string]*events.Table{}, rows: map[string][]map[int]string{}}
}

func (m *mirror) Route(source checkpoint.Source) (*events.Table, error) {
	if m.tables[source.Table] == nil {
		m.tables[source.Table] = &events.Table{Name: source.Table, Options: &m.options}
	}
	return m.tables[source.Table], nil
}

func newDecoder(t testing.TB, config events.Config) *events.Decoder {
	d, err := events.NewDecoder(config)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// feed decodes "key => value" or "value" records as one chunk.
func (m *mirror) feed(t testing.TB, d *events.Decoder, texts ...string) {
	chunk := events.Chunk{Topic: "shop.db.t", From: m.offset, Sources: m.sources}
	for _, text := range texts {
		r := events.Record{Offset: m.offset, Value: []byte(text)}
		if key, value, keyed := strings.Cut(text, " =>"); keyed {
			r.Key, r.Value = []byte(key), []byte(strings.TrimPrefix(value, " "))
			if value == "" {
				r.Value = nil
			}
		}
		// The fast path needs spare capacity, which a record in a Kafka batch has.
		r.Value = append(r.Value, make([]byte, 32*min(len(r.Value), 1))...)[:len(r.Value)]
		chunk.Records = append(chunk.Records, r)
		m.offset++
	}
	result, err := d.Decode(chunk, m)
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range result.Sources {
		if !slices.Contains(m.sources, source) {
			m.sources = append(m.sources, source)
		}
	}
	for _, reject := range result.Rejects {
		m.rejects = append(m.rejects, reject.Reason)
	}
	for _, halt := range result.Halts {
		m.halts = append(m.halts, halt.Err.Error())
	}
	for _, changes := range result.Changes {
		m.apply(t, changes)
	}
}

func (m *mirror) apply(t testing.TB, changes events.Changes) {
	batch, name := &changes.Batch, changes.Table.Name
	if changes.Truncate {
		m.rows[name] = nil
	}
	for i, column := range batch.Columns {
		if column.Len() != batch.Len {
			t.Fatalf("column %s has %d of %d rows", batch.Schema.Fields[i].Name, column.Len(), batch.Len)
		}
	}
	m.history = append(m.history, fmt.Sprintln("unchanged", changes.Unchanged))
	for r := range batch.Len {
		row := map[int]string{}
		for i, f := range batch.Schema.Fields {
			if batch.Columns[i].IsValid(r) {
				row[f.ID] = string(rows.AppendText(nil, f.Type, batch.Columns[i], r))
			}
		}
		m.history = append(m.history, fmt.Sprintln(name, changes.Offsets[r], batch.Op(r), row))
		m.rows[name] = slices.DeleteFunc(m.rows[name], func(old map[int]string) bool {
			key := batch.Schema.Key
			same := len(key) > 0 && !slices.ContainsFunc(key, func(id int) bool { return old[id] != row[id] })
			for _, cell := range changes.Unchanged {
				if value, has := old[cell.Field]; same && has && int(cell.Row) == r {
					row[cell.Field] = value
				}
			}
			return same
		})
		if batch.Op(r) == rows.Put {
			m.rows[name] = append(m.rows[name], row)
		}
	}
}

// columns shows a table's schema as "name type, …".
func (m *mirror) columns(table string) string {
	var shown []string
	for i := 0; m.tables[table] != nil && m.tables[table].Schema != nil && i < len(m.tables[table].Schema.Fields); i++ {
		f := m.tables[table].Schema.Fields[i]
		shown = append(shown, fmt.Sprint(f.Name, " ", f.Type))
	}
	return strings.Join(shown, ", ")
}

// shown gives the rows, sorted, as "a|b; a|b" of the named columns, or of all. Null is "-".
func (m *mirror) shown(table string, columns ...string) string {
	var lines []string
	for _, row := range m.rows[table] {
		var cells []string
		for _, f := range m.tables[table].Schema.Fields {
			value, has := row[f.ID]
			if !has {
				value = "-"
			}
			if columns == nil || slices.Contains(columns, f.Name) {
				cells = append(cells, value)
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

// expectation is records and what they must give.
type expectation struct {
	format  string
	key     []string
	types   map[string]string
	records []string
	// columns and rows are as mirror shows them. rejects and halts are parts of their messages.
	columns, rows  string
	rejects, halts []string
}

func (e expectation) check(t *testing.T, table string) {
	t.Helper()
	m := newMirror(events.Options{Key: e.key, Types: map[string]events.Declared{}})
	for name, text := range e.types {
		declared, err := events.ParseDeclared(text)
		if err != nil {
			t.Fatal(err)
		}
		m.options.Types[name] = declared
	}
	d := newDecoder(t, events.Config{Format: e.format, MaxRecordBytes: 1 << 20, Schemas: avroSchemas})
	for chunk := range strings.SplitSeq(strings.Join(e.records, "\x1e"), "\x1e"+nextChunk+"\x1e") {
		m.feed(t, d, strings.Split(chunk, "\x1e")...)
	}
	if got := m.columns(table); got != e.columns {
		t.Errorf("columns: %s\nwant:    %s", got, e.columns)
	}
	if got := m.shown(table); got != e.rows {
		t.Errorf("rows: %s\nwant: %s", got, e.rows)
	}
	if !slices.EqualFunc(m.rejects, e.rejects, strings.Contains) ||
		!slices.EqualFunc(m.halts, e.halts, strings.Contains) {
		t.Errorf("rejects %q, halts %q\nwant %q, %q", m.rejects, m.halts, e.rejects, e.halts)
	}
}

const nextChunk = "next chunk"

type list = []string
