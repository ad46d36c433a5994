package maintain

import (
	"cmp"
	"slices"
)

// These limit the compaction that is done within one commit, because it delays the commit's own rows.
// A group is a set of files that are rewritten together, such as a Hudi file group.
const (
	// Choose takes at most extraRows more rows than the commit itself writes.
	extraRows = 1_000_000
	// Choose takes at most extraGroups more groups than the commit itself writes to.
	extraGroups = 16
	// A table's groups tend to fall due together. Below overdueUrgency they take turns, so that no commit is long:
	// a commit then rewrites at most spreadFactor times its own rows, or spreadRows if that is more.
	overdueUrgency = 1.5
	spreadFactor   = 4
	spreadRows     = 50_000
)

// Candidate is a group that a commit could rewrite as one file.
type Candidate[ID any] struct {
	ID ID
	// Urgency is the group's uncompacted changes, as a share of what the format allows. The group is due at 1.
	Urgency float64
	// Stale makes a group due because its changes are old, however few they are.
	Stale bool
	// Rows is how many rows the rewrite would read.
	Rows int64
}

// Commit describes a commit that compacts as a part of itself.
type Commit struct {
	// Rows counts the commit's own rows, and Groups the groups that they go to.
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
		// The first group is always taken, or one above the budget would never be rewritten.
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
	if urgency >= 1 && urgency < overdueUrgency && !c.InPass {
		return min(budget, max(spreadFactor*c.Rows, spreadRows))
	}
	return budget
}
