package events

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"lakefeed/formats/events/envelopes"
)

// adoptTombstone gives a Debezium tombstone its source, and reports whether it is to be applied. It usually follows
// a delete that has done its work, but compaction can leave it alone.
func (d *Decoder) adoptTombstone() (bool, error) {
	key := d.record().Key
	if key == nil || !d.traits.Placeholders || d.followsItsDelete() {
		return false, nil
	}
	sources := d.topicSources()
	if len(sources) > 1 {
		// Without a gap before it, its delete was read too.
		if !d.followsGap() {
			return false, nil
		}
		sources = d.likelySources(sources)
	}
	var first *target
	for i, source := range sources {
		d.setSource(source)
		to, err := d.route()
		if err != nil {
			return false, err
		}
		if i == 0 {
			first = to.target
		} else if to.target != first {
			return false, errors.New("a tombstone has lost its delete to compaction, and its topic carries several tables; " +
				"have Debezium's router add the table to the key, with key.enforce.uniqueness=true")
		}
	}
	return len(sources) > 0, nil
}

func (d *Decoder) followsItsDelete() bool {
	if d.index == 0 || d.last.target == nil {
		return false
	}
	before := &d.chunk.Records[d.index-1]
	// An update that changes the key deletes a row too, but then writes one.
	t := d.last.target
	return t.justDeleted() && t.deletedAt == before.Offset && bytes.Equal(before.Key, d.record().Key)
}

func (d *Decoder) followsGap() bool {
	if d.index == 0 {
		return d.record().Offset > d.chunk.From
	}
	return d.record().Offset > d.chunk.Records[d.index-1].Offset+1
}

// topicSources returns all that the chunk's topic is known to carry.
func (d *Decoder) topicSources() []Source {
	sources := slices.Clone(d.result.Sources)
	for _, known := range d.chunk.Sources {
		// A source that was noted without its server is the same as one with it.
		isSame := func(seen Source) bool {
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
func (d *Decoder) likelySources(sources []Source) []Source {
	name := cmp.Or(d.shard(), d.chunk.Topic)
	named := slices.DeleteFunc(slices.Clone(sources), func(source Source) bool { return !source.Names(name) })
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

// Names reports whether a topic has the name that Debezium gives the source's.
func (s Source) Names(topic string) bool {
	return strings.HasSuffix(topic, "."+cmp.Or(s.Schema, s.Database)+"."+s.Table)
}
