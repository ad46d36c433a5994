package deadletter

import (
	"strings"

	"lakefeed/formats/events"
	"lakefeed/formats/events/envelopes"
	"lakefeed/stream/route"
)

// withheldNote ends the reason of a letter whose value is left empty. Stored letters are recognised by it.
const withheldNote = " (its bytes are left in Kafka, because they may hold a dropped column)"

// IsWithheld reports whether the letter's value was left empty, and must be read from the source again.
func (l *Letter) IsWithheld() bool { return strings.HasSuffix(l.Reason, withheldNote) }

// Redactor removes from letters the values of columns that the configuration drops. It is not safe for concurrent use.
type Redactor struct {
	routes *route.Routes
	reader envelopes.Reader
	// dropping holds the options of all tables that drop something.
	dropping []*events.Options
}

// NewRedactor takes a reader of the pipeline's event format.
func NewRedactor(routes *route.Routes, reader envelopes.Reader) *Redactor {
	r := &Redactor{routes: routes, reader: reader}
	for _, rules := range routes.AllRules() {
		if rules.Options.Drops() {
			r.dropping = append(r.dropping, &rules.Options)
		}
	}
	return r
}

// Redact removes the dropped values from the letter, in place. Where it cannot tell which bytes they are, it
// withholds the whole value.
func (r *Redactor) Redact(letter *Letter) {
	for _, options := range r.optionsFor(letter) {
		var redacted bool
		letter.Key, letter.Value, redacted = options.Redact(letter.AsRecord(), r.reader)
		r.reader.Release()
		if !redacted {
			letter.Value = []byte{} // null would make it a tombstone
			letter.Reason += withheldNote
			return
		}
	}
}

// optionsFor returns the options of the letter's table if that drops something. If the table is not known, it
// returns those of all that do.
func (r *Redactor) optionsFor(letter *Letter) []*events.Options {
	if len(r.dropping) == 0 {
		return nil
	}
	defer r.reader.Release()
	var event envelopes.Event
	if r.reader.Read(letter.Value, &event) != nil {
		return r.dropping
	}
	to, _ := r.routes.Route(letter.Topic, events.SourceOf(&event))
	switch {
	case to.Dropped():
		return r.dropping
	case to.Rules.Options.Drops():
		return []*events.Options{&to.Rules.Options}
	default:
		return nil
	}
}
