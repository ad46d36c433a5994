package events

// This file reads the column names in Kafka keys. A change of the source's key must be noticed at any record, but
// parsing every key is slow. So most keys are only compared with a template of an earlier one.

import (
	"bytes"

	"lakefeed/formats/json/jsonscan"
)

// keyNamesCache has the column names that the Kafka keys share, from the current record to just before the index end.
type keyNamesCache struct {
	names []string
	err   error
	end   int
}

// readKeyNames parses the current record's Kafka key, and finds how many of the next ones have the same names.
func (d *Decoder) readKeyNames() keyNamesCache {
	key, err := d.kafkaKey(d.record())
	cache := keyNamesCache{err: err, end: d.index + 1}
	for column := range key.Children() {
		cache.names = append(cache.names, column.Name())
	}
	template := newKeyTemplate(d.record().Key, key)
	for ; cache.end < len(d.chunk.Records); cache.end++ {
		record := &d.chunk.Records[cache.end]
		if template.matches(record.Key) {
			continue
		}
		key, err := d.kafkaKey(record)
		if (err == nil) != (cache.err == nil) || !hasMembers(key, cache.names) {
			break
		}
	}
	return cache
}

// kafkaKey returns a record's key if that is an object.
func (d *Decoder) kafkaKey(record *Record) (jsonscan.Value, error) {
	if len(record.Key) == 0 {
		return nil, nil
	}
	key, _, err := d.reader.Key(record.Key)
	if key.Kind() != jsonscan.Object {
		return nil, err
	}
	return key, err
}

// hasMembers reports whether an object has exactly these members, in this order.
func hasMembers(object jsonscan.Value, names []string) bool {
	for member := range object.Children() {
		if len(names) == 0 || member.Name() != names[0] {
			return false
		}
		names = names[1:]
	}
	return len(names) == 0
}

// keyTemplate is the text before each value of a JSON key, and the text after the last. Nil matches nothing.
type keyTemplate [][]byte

// newKeyTemplate returns the template of a key whose values are integers and strings, or else nil.
func newKeyTemplate(text []byte, key jsonscan.Value) (template keyTemplate) {
	if key == nil || key[0].Raw == nil {
		return nil
	}
	from := 0
	for column := range key.Children() {
		// Raw is a slice of the text, so the difference of their capacities is its offset.
		raw := column[0].Raw
		start := cap(text) - cap(raw)
		isPlain := column.Kind() == jsonscan.Integer || column.Kind() == jsonscan.String
		if !isPlain || len(raw) == 0 || start <= from || start >= len(text) || &text[start] != &raw[0] {
			return nil
		}
		template = append(template, text[from:start])
		from = start + len(raw)
	}
	return append(template, text[from:])
}

func (f keyTemplate) matches(text []byte) bool {
	if f == nil {
		return false
	}
	for _, before := range f[:len(f)-1] {
		rest, found := bytes.CutPrefix(text, before)
		if !found {
			return false
		}
		length := 0
		if before[len(before)-1] == '"' {
			for length < len(rest) && rest[length] != '"' && rest[length] != '\\' {
				length++
			}
		} else {
			for length < len(rest) && '0' <= rest[length] && rest[length] <= '9' {
				length++
			}
		}
		text = rest[length:]
	}
	return bytes.Equal(text, f[len(f)-1])
}
