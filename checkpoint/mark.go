package checkpoint

import (
	"encoding/json"
	"fmt"
	"maps"
)

// Mark is a pipeline's low mark: where to resume so that no table misses a
// row, including tables that no commit has created yet. For each partition it
// makes one claim: every record below the offset is in a table listed in the
// partition's Cover, below the offset listed there, or needs no table.
type Mark struct {
	Offsets Offsets
	Covers  map[Partition]Cover
	// Sources gives the source table behind each table that took its name from
	// one, so that two sources never fall into one table by accident.
	Sources map[string]string
}

// Cover is what a partition's low mark rests on.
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
func (m Mark) Advance(move Move, covers map[Partition]Cover, sources map[string]string) (Mark, error) {
	offsets, err := move.Apply(m.Offsets)
	if err != nil {
		return Mark{}, err
	}
	next := Mark{Offsets: offsets, Covers: map[Partition]Cover{}, Sources: map[string]string{}}
	maps.Copy(next.Covers, m.Covers)
	for p := range move.To {
		next.Covers[p] = covers[p]
	}
	maps.Copy(next.Sources, m.Sources)
	maps.Copy(next.Sources, sources)
	return next, nil
}

type storedMark struct {
	Version int               `json:"version"`
	Offsets Offsets           `json:"offsets"`
	Covers  []storedCover     `json:"covers"`
	Sources map[string]string `json:"sources,omitempty"`
}

type storedCover struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Cover
}

// MarshalJSON writes the stored form.
func (m Mark) MarshalJSON() ([]byte, error) {
	stored := storedMark{Version: storedVersion, Offsets: m.Offsets, Sources: m.Sources}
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
	*m = Mark{Offsets: stored.Offsets, Covers: map[Partition]Cover{}, Sources: stored.Sources}
	for _, c := range stored.Covers {
		m.Covers[Partition{c.Topic, c.Partition}] = c.Cover
	}
	return nil
}
