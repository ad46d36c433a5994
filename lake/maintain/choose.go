package maintain

import (
	"cmp"
	"slices"
)

// These limit the compaction that is done within one commit, which delays its rows.
const (
	// extraRows is how many rows a commit rewrites by choice, beyond as many as it brings.
	extraRows = 1_000_000
	// extraGroups is how many groups it rewrites by choice, beyond as many as it touches.
	extraGroups = 16
	// A table's groups fall due together. Until their urgency is overdue they take turns, so that no commit
	// is long: it rewrites spreadFactor times the rows that it brings, or spreadRows if that is more.
	overdue      = 1.5
	spreadFactor = 4
	spreadRows   = 50_000
)

// Candidate is a group of files that a commit could rewrite as one.
type Candidate[ID any] struct {
	ID ID
	// Urgency is the group's uncompacted changes, as a share of what the format allows. It is due at 1.
	Urgency float64
	// Stale makes a group due because its changes are old, however few they are.
	Stale bool
	// Rows is how many the rewrite would read.
	Rows int64
}

// Commit describes a commit that compacts as a part of itself.
type Commit struct {
	// Rows is how many it brings, and Groups how many those touch.
	Rows   int64
	Groups int
	// InPass is set for a commit that a pass makes only to compact.
	InPass bool
}

// Choose returns the groups that a commit is to rewrite, the most urgent first. compare breaks ties.
func Choose[ID any](c *Controller, commit Commit, candidates []Candidate[ID], compare func(a, b ID) int) (chosen []ID) {
	if !c.Enabled() && !commit.InPass {
		return nil
	}
	due := slices.DeleteFunc(slices.Clone(candidates), func(group Candidate[ID]) bool {
		return group.Urgency < 1 && !group.Stale
	})
	slices.SortFunc(due, func(a, b Candidate[ID]) int {
		return cmp.Or(cmp.Compare(b.Urgency, a.Urgency), compare(a.ID, b.ID))
	})

	var rows int64
	for _, group := range due[:min(len(due), extraGroups+commit.Groups)] {
		rows += group.Rows
		// The first is always taken, or a large group would never be.
		if len(chosen) > 0 && rows > commit.rowBudget(group.Urgency) {
			break
		}
		chosen = append(chosen, group.ID)
	}
	return chosen
}

// rowBudget returns how many rows the commit may rewrite in all, if it takes a group of this urgency.
func (c Commit) rowBudget(urgency float64) int64 {
	budget := extraRows + c.Rows
	if urgency >= 1 && urgency < overdue && !c.InPass {
		return min(budget, max(spreadFactor*c.Rows, spreadRows))
	}
	return budget
}
