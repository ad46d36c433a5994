package checkpoint

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
)

// ErrFenced means that another writer moved an offset first. The refused work
// must be dropped and read again from the stored offsets.
var ErrFenced = errors.New("another writer has moved the offsets")

// Move is the change that one commit makes to stored offsets.
type Move struct {
	ID string
	// From is the table's offsets as the writer last saw them.
	From Offsets
	// To holds the writer's own partitions. Other entries are left alone.
	To map[Partition]Position
	// Reset marks an operator's move, which may replace offsets that were lost.
	Reset bool
	// Source, if set, is where the table's rows come from. The commit is refused if
	// another writer has fed the table from elsewhere since From.
	Source Source
	// Pinned refuses the commit if any partition has moved since From, not only those of To.
	Pinned bool
}

// NewMove returns a move with a fresh id.
func NewMove(from Offsets, to map[Partition]Position) Move {
	return Move{ID: rand.Text()[:12], From: from, To: to}
}

// Apply returns the offsets after the move. It returns ErrFenced unless each partition in To has the same entry in
// current as in From. An entry names its commit, so an offset that changed and changed back still fences.
func (m Move) Apply(current Offsets) (Offsets, error) {
	if m.Pinned && !maps.Equal(current, m.From) {
		return nil, ErrFenced
	}
	if err := m.checkSource(current.Source()); err != nil {
		return nil, err
	}
	next := make(Offsets, len(current)+len(m.To))
	maps.Copy(next, current)
	for _, p := range Sorted(m.To) {
		if current[p] != m.From[p] {
			return nil, fmt.Errorf("%w: %s is at %d, and this commit started from %d",
				ErrFenced, p, current[p].Next, m.From[p].Next)
		}
		next[p] = Entry{Position: m.To[p], Commit: m.ID, Source: cmp.Or(m.Source, current[p].Source)}
	}
	return next, nil
}

// checkSource refuses the move if another writer has fed the table from a different source since From.
func (m Move) checkSource(current Source) error {
	unchanged := current == m.From.Source()
	compatible := m.Source == Source{} || current.Join(m.Source) == m.Source
	if unchanged || compatible {
		return nil
	}
	return fmt.Errorf("%w: the table has rows of %s, and this commit those of %s", ErrFenced, current, m.Source)
}

// LandedIn reports whether the offsets have an entry that this move wrote.
func (m Move) LandedIn(current Offsets) bool {
	for p := range m.To {
		if current[p].Commit == m.ID {
			return true
		}
	}
	return false
}

// Seen returns From with the move made: what the writer builds on next. Other
// writers' changes stay out of it, so that they fence this writer if it ever
// touches their partitions.
func (m Move) Seen() Offsets {
	next, _ := m.Apply(m.From)
	return next
}
