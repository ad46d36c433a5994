package events

// This file removes dropped values from whole records, before they are stored as dead letters.

import (
	"bytes"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
)

// Redact returns a record's key and value without what the options leave out. ok is false if the value is not JSON, or
// not an event of the reader's format, because the dropped parts cannot then be found. The key is nil if it might
// reveal something dropped.
func (o *Options) Redact(record Record, reader envelopes.Reader) (key, value []byte, ok bool) {
	p := pruner{Options: o}
	var e envelopes.Event
	var document jsonscan.Value
	if record.Value != nil {
		var err error
		document, err = new(jsonscan.Parser).Parse(record.Value)
		if err == nil {
			err = reader.Read(record.Value, &e)
		}
		if err != nil {
			return p.redactKey(record.Key, nil, reader), nil, false
		}
	}
	value = record.Value
	switch {
	case document.Kind() != jsonscan.Object:
	case reader.Traits().Changes:
		value = p.redactEnvelope(document)[0].Raw
	case e.Shape != nil:
		value = p.redactWrapped(document)[0].Raw
	default:
		value = p.prune(document, "")[0].Raw
	}
	return p.redactKey(record.Key, value, reader), value, true
}

var (
	// rowMembers are the members of an envelope, in any format, that hold rows.
	rowMembers = []string{"before", "after", "data", "old"}
	// redundantMembers repeat the rows' values in another form, so they are removed whole.
	redundantMembers = []string{"sql", "query", "primary_key"}
)

func (p *pruner) redactEnvelope(envelope jsonscan.Value) jsonscan.Value {
	return rebuild(envelope, func(member jsonscan.Value) jsonscan.Value {
		name := member.Name()
		isDataWorksRow := member.Len() == 1 && member.Get("dataColumn").Kind() == jsonscan.Object
		switch {
		case slices.Contains(redundantMembers, name):
			return nil
		case slices.Contains(rowMembers, name) && isDataWorksRow:
			return rebuild(member, func(row jsonscan.Value) jsonscan.Value { return p.prune(row, "") })
		case slices.Contains(rowMembers, name):
			return p.prune(member, "")
		case (name == "payload" || name == "source") && member.Kind() == jsonscan.Object:
			return p.redactEnvelope(member)
		}
		return member
	})
}

// redactWrapped prunes the row inside Connect's {"schema", "payload"}.
func (p *pruner) redactWrapped(wrapper jsonscan.Value) jsonscan.Value {
	return rebuild(wrapper, func(member jsonscan.Value) jsonscan.Value {
		if member.Name() == "payload" {
			return p.prune(member, "")
		}
		return member
	})
}

// redactKey returns the key if it reveals nothing dropped, and otherwise nil. A key is safe if all its columns are
// kept, or if the redacted value contains its text.
func (p *pruner) redactKey(key, value []byte, reader envelopes.Reader) []byte {
	if len(key) == 0 || bytes.Contains(value, key) {
		return key
	}
	columns, _, err := reader.Key(key)
	if err != nil || columns.Kind() != jsonscan.Object {
		return nil
	}
	// prune returns the very same nodes if it removes nothing.
	if pruned := p.prune(columns, ""); &pruned[0] != &columns[0] {
		return nil
	}
	return key
}
