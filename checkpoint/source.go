package checkpoint

import (
	"cmp"
	"slices"
	"strings"
)

// Source names a table of a source database. Parts that its events do not give are empty. It is not the log that
// carries the events, which is a source.Source.
type Source struct {
	Server   string `json:"server,omitempty"`
	Database string `json:"database,omitempty"`
	Schema   string `json:"schema,omitempty"`
	Table    string `json:"table,omitempty"`
}

// ManySources stands for the source of a table that the configuration feeds from several.
var ManySources = Source{Table: "*"}

// Name returns the source's name within its server.
func (s Source) Name() string {
	parts := slices.DeleteFunc([]string{s.Database, s.Schema, s.Table}, func(part string) bool { return part == "" })
	return strings.Join(parts, ".")
}

func (s Source) String() string {
	if s.Server == "" {
		return s.Name()
	}
	return s.Server + "/" + s.Name()
}

// HasTopicName reports whether a topic has the name that Debezium gives the topic of this source.
func (s Source) HasTopicName(topic string) bool {
	return strings.HasSuffix(topic, "."+cmp.Or(s.Schema, s.Database)+"."+s.Table)
}

// Join returns the source of a table that has rows of both s and other. That is ManySources if the two differ. An
// empty Server matches any server.
func (s Source) Join(other Source) Source {
	switch {
	case other == Source{}:
		return s
	case s == Source{}, s.Name() == other.Name() && s.Server == "":
		return other
	case s.Name() == other.Name() && (other.Server == "" || other.Server == s.Server):
		return s
	}
	return ManySources
}

// Source returns the source of the table's rows, which is empty if no commit has named one.
func (o Offsets) Source() (source Source) {
	for _, entry := range o {
		source = source.Join(entry.Source)
	}
	return source
}
