package events

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/events/envelopes"
)

// resolveTombstone gives a Debezium tombstone its source, and reports whether it must be applied. Most follow a delete
// that has removed the row already, but Kafka's compaction can remove the delete and leave the tombstone.
func (d *Decoder) resolveTombstone() (bool, error) {
	key := d.record().Key
	// Among the formats of change events, only Debezium has placeholders, and only its tombstones mean a delete.
	if key == nil || !d.traits.Placeholders || d.followsItsDelete() {
		return false, nil
	}
	sources := d.topicSources()
	if len(sources) > 1 {
		// If no offset is missing before the tombstone, its delete was read too.
		if !d.followsGap() {
			return false, nil
		}
		sources = d.likelySources(sources)
	}
	var first *tableBuffer
	for i, source := range sources {
		d.setSource(source)
		to, err := d.route()
		if err != nil {
			return false, err
		}
		if i == 0 {
			first = to.buffer
		} else if to.buffer != first {
			return false, errors.New("a tombstone has lost its delete to compaction, " +
				"and its topic carries several tables; " +
				"have Debezium's router add the table to the key, with key.enforce.uniqueness=true")
		}
	}
	return len(sources) > 0, nil
}

// followsItsDelete reports whether the record before the current tombstone deleted the same Kafka key.
func (d *Decoder) followsItsDelete() bool {
	if d.index == 0 || d.lastRoute.buffer == nil {
		return false
	}
	before := &d.chunk.Records[d.index-1]
	// An update that changes the key deletes a row too, but its last row is a put.
	t := d.lastRoute.buffer
	return t.justDeleted() && t.deleteOffset == before.Offset && bytes.Equal(before.Key, d.record().Key)
}

// followsGap reports whether offsets are missing just before the current record, as after compaction.
func (d *Decoder) followsGap() bool {
	if d.index == 0 {
		return d.record().Offset > d.chunk.From
	}
	return d.record().Offset > d.chunk.Records[d.index-1].Offset+1
}

// topicSources returns the sources that the chunk's topic is known to carry, from this chunk or from earlier ones.
func (d *Decoder) topicSources() []checkpoint.Source {
	sources := slices.Clone(d.result.Sources)
	for _, known := range d.chunk.Sources {
		// A source that was noted without its server is the same as one with it.
		isSame := func(seen checkpoint.Source) bool {
			if known.Server == "" {
				seen.Server = ""
			}
			return seen == known
		}
		if !slices.ContainsFunc(d.result.Sources, isSame) {
			sources = append(sources, known)
		}
	}
	return sources
}

// likelySources keeps the sources that the record's key or topic is named after, if there are any.
func (d *Decoder) likelySources(sources []checkpoint.Source) []checkpoint.Source {
	name := cmp.Or(d.shard(), d.chunk.Topic)
	hasOtherName := func(source checkpoint.Source) bool { return !source.HasTopicName(name) }
	named := slices.DeleteFunc(slices.Clone(sources), hasOtherName)
	if len(named) == 0 {
		return sources
	}
	return named
}

// shard returns the table that Debezium's router has noted in the record's key, or "".
func (d *Decoder) shard() string {
	key, _, _ := d.reader.Key(d.record().Key) // a key that cannot be read notes none
	return string(key.Get(envelopes.ShardColumn).Bytes())
}
