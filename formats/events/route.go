package events

import (
	"errors"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/events/envelopes"
)

// route is where a source's events go.
type route struct {
	// buffer is nil for a source whose events are dropped.
	buffer *tableBuffer
	// blocked, if set, is why the table must halt at this source's events.
	blocked error
}

// cachedRoute saves a map look-up when an event has the same source as the one before it.
type cachedRoute struct {
	route
	sourceID []byte
	valid    bool
}

// appendSourceID appends the names of an event's source, each ended by a zero byte.
func appendSourceID(dst []byte, e *envelopes.Event) []byte {
	for _, part := range [][]byte{e.Server, e.Database, e.Schema, e.Table} {
		dst = append(dst, part...)
		dst = append(dst, 0)
	}
	return dst
}

// setSource gives a source to an event that names none.
func (d *Decoder) setSource(source checkpoint.Source) {
	e := &d.event
	e.Server = []byte(source.Server)
	e.Database = []byte(source.Database)
	e.Schema = []byte(source.Schema)
	e.Table = []byte(source.Table)
}

// SourceOf returns the source that an event names.
func SourceOf(e *envelopes.Event) checkpoint.Source {
	return checkpoint.Source{
		Server:   string(e.Server),
		Database: string(e.Database),
		Schema:   string(e.Schema),
		Table:    string(e.Table),
	}
}

// route returns the current event's route.
func (d *Decoder) route() (route, error) {
	last := &d.lastRoute
	d.sourceID = appendSourceID(d.sourceID[:0], &d.event)
	if last.valid && string(d.sourceID) == string(last.sourceID) {
		return last.route, nil
	}
	to, known := d.routes[string(d.sourceID)]
	if !known {
		var err error
		to, err = d.routeNewSource()
		if err != nil {
			return route{}, err
		}
		d.routes[string(d.sourceID)] = to
	}
	last.route = to
	last.sourceID = append(last.sourceID[:0], d.sourceID...)
	last.valid = true
	return to, nil
}

// routeNewSource asks Tables about a source that is new in this chunk.
func (d *Decoder) routeNewSource() (route, error) {
	source := SourceOf(&d.event)
	// The decoder itself assigns the source of a tombstone, or of a record that did not parse.
	isAssigned := d.traits.Changes && (d.event.Op == envelopes.Tombstone || d.event.Op == envelopes.None)
	if !isAssigned && !slices.Contains(d.result.Sources, source) {
		d.result.Sources = append(d.result.Sources, source)
	}
	table, err := d.tables.Route(source)
	if _, refused := errors.AsType[*Refusal](err); refused {
		return route{}, err
	}
	if blocked, ok := errors.AsType[*Blocked](err); ok {
		return route{buffer: d.bufferFor(blocked.Table), blocked: blocked.Err}, nil
	}
	if err != nil {
		return route{}, abortError{err}
	}
	return route{buffer: d.bufferFor(table)}, nil
}

// bufferFor returns a table's buffer. It reuses that of an earlier chunk if the schema and options are the same.
func (d *Decoder) bufferFor(table *Table) *tableBuffer {
	if table == nil {
		return nil
	}
	t := d.buffersByName[table.Name]
	if t != nil && t.table == table {
		return t
	}
	isReusable := t != nil && t.table == nil && t.schema == table.Schema && t.options == table.Options
	if !isReusable {
		t = &tableBuffer{options: table.Options, hasPaths: table.Options.hasPaths()}
	}
	t.begin(table)
	d.buffersByName[table.Name] = t
	d.buffers = append(d.buffers, t)
	return t
}
