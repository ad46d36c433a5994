package checkpoint

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Mark is a pipeline's low mark: where to resume so that no table misses a
// row, including tables that no commit has created yet. For each partition it
// makes one claim: every record below the offset is in a table listed in the
// partition's Cover, below the offset listed there, or needs no table.
type Mark struct {
	Offsets Offsets
	Covers  map[Partition]Cover
	// Topics gives the sources that each topic has carried, as their events name them.
	Topics map[string][]Source
	// Sources gives, by table, the name of its source, or * for several. It serves tables whose stored offsets name
	// no source. Advance keeps these entries and adds none, because a commit stores the source in the table's
	// offsets.
	Sources map[string]string
}

// Cover lists the tables that hold the records below a partition's low mark.
type Cover struct {
	// Start is the offset at which the pipeline began.
	Start int64 `json:"start"`
	// Routing identifies the rules that led records to tables.
	Routing string `json:"routing"`
	// Tables gives each table's offset when the mark was set. A table found
	// below it was rolled back.
	Tables map[string]int64 `json:"tables,omitempty"`
}

// Advance returns the mark after a move, under the same rule as a table's offsets.
func (m Mark) Advance(move Move, covers map[Partition]Cover, topics map[string][]Source) (Mark, error) {
	offsets, err := move.Apply(m.Offsets)
	if err != nil {
		return Mark{}, err
	}
	next := Mark{Offsets: offsets, Covers: map[Partition]Cover{}, Topics: map[string][]Source{}, Sources: m.Sources}
	maps.Copy(next.Covers, m.Covers)
	for p := range move.To {
		next.Covers[p] = covers[p]
	}
	maps.Copy(next.Topics, m.Topics)
	for topic, sources := range topics {
		next.Topics[topic] = AddSources(m.Topics[topic], sources)
	}
	return next, nil
}

// Differs reports whether a partition's position or cover differs from the one in the mark.
func (m Mark) Differs(p Partition, at Position, cover Cover) bool {
	marked, exists := m.Offsets[p]
	old := m.Covers[p]
	return !exists || marked.Position != at || old.Routing != cover.Routing || !maps.Equal(old.Tables, cover.Tables)
}

// Lists reports whether the cover of any partition names the table.
func (m Mark) Lists(table string) bool {
	for _, cover := range m.Covers {
		if cover.Lists(table) {
			return true
		}
	}
	return false
}

// Lists reports whether the cover names the table.
func (c Cover) Lists(table string) bool {
	_, listed := c.Tables[table]
	return listed
}

// AddSources returns the list followed by the sources in more that it lacks. It does not change the list.
func AddSources(list, more []Source) []Source {
	known := make(map[Source]bool, len(list))
	for _, source := range list {
		known[source] = true
	}
	list = slices.Clip(list)
	for _, source := range more {
		if !known[source] {
			list = append(list, source)
			known[source] = true
		}
	}
	return list
}

type storedMark struct {
	Version int                 `json:"version"`
	Offsets Offsets             `json:"offsets"`
	Covers  []storedCover       `json:"covers"`
	Topics  map[string][]Source `json:"topics,omitempty"`
	Sources map[string]string   `json:"sources,omitempty"`
}

type storedCover struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Cover
}

// MarshalJSON writes the stored form.
func (m Mark) MarshalJSON() ([]byte, error) {
	stored := storedMark{Version: storedVersion, Offsets: m.Offsets, Topics: m.Topics, Sources: m.Sources}
	for _, p := range Sorted(m.Covers) {
		stored.Covers = append(stored.Covers, storedCover{p.Topic, p.ID, m.Covers[p]})
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads the stored form.
func (m *Mark) UnmarshalJSON(text []byte) error {
	var stored storedMark
	if err := json.Unmarshal(text, &stored); err != nil {
		return fmt.Errorf("the low mark is unreadable: %w", err)
	}
	if err := checkVersion(stored.Version); err != nil {
		return err
	}
	*m = Mark{Offsets: stored.Offsets, Covers: map[Partition]Cover{}, Topics: stored.Topics, Sources: stored.Sources}
	for _, c := range stored.Covers {
		m.Covers[Partition{c.Topic, c.Partition}] = c.Cover
	}
	return nil
}
