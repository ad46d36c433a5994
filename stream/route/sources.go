package route

// This file says which sources may share a table, and which a topic may have carried.

import (
	"fmt"
	"slices"
	"strings"

	"lakefeed/checkpoint"
)

// Admit decides whether the destination's source may feed a table whose rows have so far come from current.
// It returns where they come from afterwards.
func (d Destination) Admit(current checkpoint.Source) (checkpoint.Source, error) {
	joined := current.Join(d.Source)
	sameName := current.Name() == d.Source.Name()
	sameSource := joined != checkpoint.ManySources
	sharedOnPurpose := current == checkpoint.ManySources || (d.namedByConfig && !sameName) || d.mergesServers
	switch {
	case sameSource || sharedOnPurpose:
		return joined, nil
	case sameName:
		return current, fmt.Errorf(`the servers %[1]s and %[2]s both have %[3]s, and their rows would overwrite `+
			`each other; in tables.rename, give one another table with "%[2]s/%[3]s": "{server}_{database}.{table}", `+
			`or merge them with "*/%[3]s": "%[4]s"`, current.Server, d.Source.Server, d.Source.Name(), d.Table)
	default:
		return current, fmt.Errorf(`the sources %[1]s and %[2]s would both go to it; give one another name in `+
			`tables.rename, as in "%[2]s": "{database}.{schema}_{table}"`, current.Name(), d.Source.Name())
	}
}

// GuessSource finds the source by which a topic has fed a table, where the low mark does not record it. It tries
// the one that the table's offsets name, then the one in the topic's name, and then none, as for plain JSON.
func (r *Routes) GuessSource(topic, table string, stored checkpoint.Source) (checkpoint.Source, bool) {
	candidates := slices.Concat(parseSource(stored.Name()), sourcesInTopicName(topic), []checkpoint.Source{{}})
	// A source that was left out has fed no table, so only the topic's name can rule it out.
	leavesSomeOut := len(r.include)+len(r.exclude) > 0
	for _, source := range candidates {
		certain := !leavesSomeOut || source.Table == "" || source.HasTopicName(topic)
		if certain && r.TableOf(topic, source) == table {
			return source, true
		}
	}
	return checkpoint.Source{}, false
}

// parseSource reads database.table or database.schema.table.
func parseSource(name string) []checkpoint.Source {
	parts := strings.Split(name, ".")
	switch len(parts) {
	case 2:
		return []checkpoint.Source{{Database: parts[0], Table: parts[1]}}
	case 3:
		return []checkpoint.Source{{Database: parts[0], Schema: parts[1], Table: parts[2]}}
	}
	return nil
}

// sourcesInTopicName reads a name that Debezium makes of a prefix, a database or schema, and a table.
func sourcesInTopicName(topic string) []checkpoint.Source {
	parts := strings.Split(topic, ".")
	if len(parts) < 3 {
		return nil
	}
	prefix, parent, table := parts[0], parts[len(parts)-2], parts[len(parts)-1]
	return []checkpoint.Source{
		{Database: parent, Table: table},
		{Database: prefix, Schema: parent, Table: table},
	}
}
