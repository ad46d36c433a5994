package stream

// This file keeps dropped values out of the dead letters.

import (
	"context"
	"strings"

	"lakefeed/formats/events"
	"lakefeed/formats/events/envelopes"
)

// withheld ends the reason of a letter whose value is left empty.
const withheld = " (its bytes are left in Kafka, because they may hold a dropped column)"

// keepLetters buffers dead letters for the next commit.
func (s *session) keepLetters(letters []DeadLetter) {
	for i := range letters {
		s.redact(&letters[i])
	}
	if s.dry {
		s.dead.rehearse(letters)
	} else {
		s.dead.add(letters)
	}
}

func (s *session) redact(letter *DeadLetter) {
	for _, options := range s.optionsFor(letter) {
		if !options.Drops() {
			continue
		}
		var redacted bool
		letter.Key, letter.Value, redacted = options.Redact(letter.record(), s.reader())
		s.reader().Release()
		if !redacted {
			// Null would make it a tombstone.
			letter.Value, letter.Reason = []byte{}, letter.Reason+withheld
			return
		}
	}
}

// optionsFor returns those of the letter's table, or all if it has none.
func (s *session) optionsFor(letter *DeadLetter) (all []*events.Options) {
	for _, rules := range s.routes.allRules() {
		if rules.options.Drops() {
			all = append(all, &rules.options)
		}
	}
	var e envelopes.Event
	if all == nil || s.reader().Read(letter.Value, &e) != nil {
		return all
	}
	if to, _ := s.routes.route(letter.Topic, events.SourceOf(&e)); to.rules != nil {
		return []*events.Options{&to.rules.options}
	}
	return all
}

// restore gives a withheld letter its bytes again, if Kafka still has its record.
func (s *survey) restore(ctx context.Context, letter *DeadLetter) error {
	log := s.logs[letter.source()]
	if !strings.HasSuffix(letter.Reason, withheld) || letter.Offset < log.Start || letter.Offset >= log.Stable {
		return nil
	}
	return s.reread(ctx, letter.source(), letter.Offset, letter.Offset+1, func(chunk events.Chunk) error {
		for _, record := range chunk.Records {
			if record.Timestamp == letter.Timestamp.UnixMilli() {
				*letter = newDeadLetter(letter.source(), record, letter.Reason)
			}
		}
		return nil
	})
}
