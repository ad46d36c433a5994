package checkpoint

// This file has the rules of an operator's reset.

// TableReset is what a reset does to one table in one partition.
type TableReset struct {
	Partition Partition
	// From is nil when the table has no offset there.
	From *Position
	To   Position
}

// Rewinds reports whether the table has applied records past the target, and would apply them again.
func (r TableReset) Rewinds() bool { return r.From != nil && r.From.Next > r.To.Next }

// ResetTable returns, in partition order, the offsets that a table gets from a reset to the targets.
func (s *State) ResetTable(name string, targets Positions) []TableReset {
	var resets []TableReset
	for _, p := range Sorted(s.Logs) {
		stored, hasOffset := s.Tables[name].Offsets[p]
		feedsTable := hasOffset || s.Mark.Covers[p].Lists(name) || s.Routing.OnlyTable != ""
		target, selected := targets[p]
		marked, hasMark := s.Mark.Offsets[p]
		if !selected && hasMark && s.LostOffsets(name) != nil {
			// With no offset of its own here, the table would read the whole partition again.
			target, selected = marked.Position, true
		}
		if !feedsTable || !selected {
			continue
		}
		reset := TableReset{Partition: p, To: target}
		if hasOffset {
			reset.From = &stored.Position
		}
		resets = append(resets, reset)
	}
	return resets
}

// ResetCovers returns the covers of a low mark at the targets. They list no tables yet.
func (s *State) ResetCovers(targets Positions) Covers {
	covers := Covers{}
	for p, target := range targets {
		start := target.Next
		marked, hasMark := s.Mark.Offsets[p]
		if hasMark && marked.Origin.Matches(target.Origin) {
			start = min(start, s.Mark.Covers[p].Start)
		}
		covers[p] = Cover{Start: start, Routing: s.Routing.Fingerprint, Tables: map[string]int64{}}
	}
	return covers
}
