package events

// This file reads the column names in Kafka keys. Every record's are checked, so most are not parsed but compared
// with the text around the values of the key before.

import (
	"bytes"

	"lakefeed/formats/json/jsonscan"
)

// keyRun is a stretch of records whose Kafka keys have the same columns.
type keyRun struct {
	names []string
	err   error
	end   int
}

// startKeyRun reads the present record's Kafka key, and finds how far the next ones are like it.
func (d *Decoder) startKeyRun() {
	key, err := d.kafkaKey(d.record())
	run := keyRun{err: err, end: d.index + 1}
	for column := range key.Children() {
		run.names = append(run.names, column.Name())
	}
	form := formOf(d.record().Key, key)
	for ; run.end < len(d.chunk.Records); run.end++ {
		record := &d.chunk.Records[run.end]
		if form.matches(record.Key) {
			continue
		}
		key, err := d.kafkaKey(record)
		if (err == nil) != (run.err == nil) || !hasMembers(key, run.names) {
			break
		}
	}
	d.lookahead.keys = run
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

func hasMembers(object jsonscan.Value, names []string) bool {
	for member := range object.Children() {
		if len(names) == 0 || member.Name() != names[0] {
			return false
		}
		names = names[1:]
	}
	return len(names) == 0
}

// keyForm is the text before each value of a JSON key, and that after the last. The nil form matches nothing.
type keyForm [][]byte

// formOf returns the form of a key whose values are integers and strings, or nil.
func formOf(text []byte, key jsonscan.Value) (form keyForm) {
	if key == nil || key[0].Raw == nil {
		return nil
	}
	from := 0
	for column := range key.Children() {
		// A value is a slice of the text, so their capacities give its place.
		raw := column[0].Raw
		start := cap(text) - cap(raw)
		isPlain := column.Kind() == jsonscan.Integer || column.Kind() == jsonscan.String
		if !isPlain || len(raw) == 0 || start <= from || start >= len(text) || &text[start] != &raw[0] {
			return nil
		}
		form, from = append(form, text[from:start]), start+len(raw)
	}
	return append(form, text[from:])
}

func (f keyForm) matches(text []byte) bool {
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
