package stream

// This file keeps track of which source tables the topics carry, and which of them may feed a table.

import (
	"fmt"
	"slices"
	"strings"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
)

// admitSource lets a source feed the table, or says why it may not.
func (k *sink) admitSource(to destination) error {
	joined := k.source.Join(to.source)
	sameName := k.source.Name() == to.source.Name()
	switch {
	case joined != checkpoint.ManySources, k.source == checkpoint.ManySources, to.named && !sameName, to.mergesServers:
		k.source = joined
		return nil
	case sameName:
		return fmt.Errorf(`the servers %[1]s and %[2]s both have %[3]s, and their rows would overwrite each other; in tables.rename, `+
			`give one another table with "%[2]s/%[3]s": "{server}_{database}.{table}", or merge them with "*/%[3]s": "%[4]s"`,
			k.source.Server, to.source.Server, to.source.Name(), k.name)
	}
	return fmt.Errorf(`the sources %[1]s and %[2]s would both go to it; give one another name in tables.rename, `+
		`as in "%[2]s": "{database}.{schema}_{table}"`, k.source.Name(), to.source.Name())
}

// storedSource returns where a table's rows came from, as far as that was recorded.
func (s *survey) storedSource(name string) checkpoint.Source {
	state := s.states[name]
	source := state.Offsets.Source()
	if source == (checkpoint.Source{}) && state.Offsets != nil {
		return checkpoint.Source{Table: s.mark.Sources[name]}
	}
	return source
}

// topicSources returns the sources that a topic has carried, by the low mark.
func (s *survey) topicSources(topic string) []events.Source {
	if len(s.mark.Topics[topic]) == 0 {
		return s.guessTopicSources(topic)
	}
	return asEventSources(s.mark.Topics[topic])
}

func asEventSources(sources []checkpoint.Source) (converted []events.Source) {
	for _, source := range sources {
		converted = append(converted, events.Source(source))
	}
	return converted
}

// guessTopicSources serves a topic that the mark has no sources for. It takes those of the tables that the topic has
// fed, or else the one in the topic's name, which Debezium makes of a prefix, a schema or database, and a table.
func (s *survey) guessTopicSources(topic string) (sources []events.Source) {
	var named []events.Source
	if parts := strings.Split(topic, "."); len(parts) >= 3 {
		above, table := parts[len(parts)-2], parts[len(parts)-1]
		named = []events.Source{{Database: above, Table: table}, {Database: parts[0], Schema: above, Table: table}}
	}
	// A source that was left out has fed no table, so only a topic's name can rule one out.
	filtered := len(s.routes.include)+len(s.routes.exclude) > 0
	for _, name := range s.tablesFedBy(topic) {
		candidates := slices.Concat(parseSource(s.storedSource(name).Name()), named, []events.Source{{}})
		for _, source := range candidates {
			to, err := s.routes.route(topic, source)
			if err == nil && to.rules != nil && to.name.String() == name && (!filtered || source.Table == "" || source.HasTopicName(topic)) {
				sources = append(sources, source)
				break
			}
		}
	}
	return sources
}

// parseSource reads database.table or database.schema.table.
func parseSource(name string) []events.Source {
	switch parts := strings.Split(name, "."); len(parts) {
	case 2:
		return []events.Source{{Database: parts[0], Table: parts[1]}}
	case 3:
		return []events.Source{{Database: parts[0], Schema: parts[1], Table: parts[2]}}
	}
	return nil
}

func (s *survey) tablesFedBy(topic string) (names []string) {
	for id := range s.topics[topic].Partitions {
		p := checkpoint.Partition{Topic: topic, ID: int32(id)}
		for name := range s.mark.Covers[p].Tables {
			names = append(names, name)
		}
		if fixed, ok := s.routes.fixed(); ok && s.states[fixed.String()].Offsets[p].Next > 0 {
			names = append(names, fixed.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// knownSources returns those of a topic for a decoder, and how many have been recorded.
func (s *session) knownSources(topic string) (sources []events.Source, recorded int) {
	s.lock.RLock()
	defer s.lock.RUnlock()
	return s.tombstoneSources[topic], len(s.sources[topic])
}

// loadSources starts from what the survey knows of each topic.
func (s *session) loadSources() {
	for topic := range s.survey.topics {
		s.sources[topic] = s.survey.mark.Topics[topic]
		s.tombstoneSources[topic] = s.survey.topicSources(topic)
	}
}

// noteSources records those that some records of a topic named.
func (s *session) noteSources(topic string, seen []events.Source) {
	var more []checkpoint.Source
	for _, source := range seen {
		more = append(more, checkpoint.Source(source))
	}
	all := checkpoint.AddSources(s.sources[topic], more)
	if len(all) == len(s.sources[topic]) || len(all) > maxTables {
		return
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	s.sources[topic], s.tombstoneSources[topic] = all, asEventSources(all)
}
