package hudi

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// maintenanceState is set only in the writers of a maintenance pass, which compacts and expires by commits without
// rows.
type maintenanceState struct {
	// passPolicy replaces the warehouse's maintenance policy.
	passPolicy *lake.Policy
	// compactUpTo is an instant. The logs of slices that began at or before it are due, however small they are.
	compactUpTo string
}

// expireInstants is trimTimeline with the retention that applies to this writer.
func (w *writer) expireInstants(timeline []instant, now time.Time) (kept []instant, expired []string) {
	t := w.table
	retention := t.retention(t.maintenance.Policy())
	if w.passPolicy != nil {
		retention = t.retention(*w.passPolicy)
	} else if !t.maintenance.Enabled() {
		retention.Age = maintain.Forever
	}
	return trimTimeline(timeline, retention, now)
}

// retention lets the option Retain overrule the policy.
func (t *Table) retention(policy lake.Policy) maintain.Retention {
	return maintain.Retention{
		Age:          cmp.Or(t.options.Retain, policy.Retention, defaultRetain),
		MinSnapshots: minInstants,
		MaxSnapshots: maxInstants,
	}
}

// Maintain implements lake.Maintainer.
func (t *Table) Maintain(ctx context.Context, policy lake.Policy) (lake.MaintenanceReport, error) {
	return maintain.Pass(ctx, policy, &pass{Table: t, policy: policy})
}

// pass implements maintain.Steps.
type pass struct {
	*Table
	policy lake.Policy
	// expirable counts what was due for expiry when the pass began. It is counted then because the pass's compaction
	// commits expire instants too.
	expirable lake.MaintenanceReport
}

func (*pass) Inline() bool { return true }

// Status never finds a foreign table, because only those that lakefeed created can be loaded at all.
func (p *pass) Status(ctx context.Context) (maintain.Status, error) {
	if err := p.refresh(ctx); err != nil {
		return maintain.Status{}, p.wrap(err)
	}
	p.expirable = p.countExpirable()
	return maintain.Status{Exists: p.head.exists()}, nil
}

func (p *pass) countExpirable() lake.MaintenanceReport {
	kept, files := trimTimeline(p.head.Timeline, p.retention(p.policy), time.Now())
	return lake.MaintenanceReport{SnapshotsExpired: len(p.head.Timeline) - len(kept), FilesDeleted: len(files)}
}

// PlanCompaction plans to merge every log that the table has now.
func (p *pass) PlanCompaction(context.Context) (maintain.Compaction, error) {
	if !p.head.exists() {
		return maintain.Compaction{}, lake.ErrDropped
	}
	upTo := p.head.instant()
	due := func(g group) bool { return len(g.Logs) > 0 && g.Instant <= upTo }
	var counts lake.MaintenanceReport
	for _, g := range p.head.Groups {
		if due(g) {
			counts.FilesCompacted += 1 + len(g.Logs)
			counts.FilesWritten++
		}
	}
	rewrite := func(ctx context.Context) (lake.MaintenanceReport, error) {
		// One commit rewrites only a limited number of rows, so several may be needed.
		for slices.ContainsFunc(p.head.Groups, due) {
			if err := p.commitWithoutRows(ctx, upTo); err != nil {
				return lake.MaintenanceReport{}, err
			}
		}
		return counts, nil
	}
	return maintain.Compaction{Estimate: counts, Rewrite: rewrite}, nil
}

func (p *pass) Expire(ctx context.Context) (lake.MaintenanceReport, error) {
	if !p.policy.DryRun && p.countExpirable().SnapshotsExpired > 0 {
		if err := p.commitWithoutRows(ctx, ""); err != nil {
			return lake.MaintenanceReport{}, err
		}
	}
	return p.expirable, nil
}

func (p *pass) commitWithoutRows(ctx context.Context, compactUpTo string) error {
	w := &writer{table: p.Table, schema: p.head.Schema.Schema}
	w.maintenanceState = maintenanceState{passPolicy: &p.policy, compactUpTo: compactUpTo}
	w.buildOn(p.head)
	defer w.Discard()
	return w.commit(ctx, checkpoint.Move{})
}

// Sweep implements maintain.Steps. It finds dead stages, and files that a stalled process published after their commit
// had expired. A file's ID is its path within the table. No fence is needed: a stage is dead only once another record
// has its number, so its writer cannot commit it.
func (p *pass) Sweep() maintain.Sweep {
	return maintain.Sweep{
		Store:  p.store,
		Folder: p.root,
		Identify: func(key string) (string, bool) {
			at := strings.TrimPrefix(key, p.root)
			return at, strings.HasPrefix(at, stageFolder) || strings.Contains(path.Base(at), "_"+writeToken)
		},
		Spare:  p.spareNeeded,
		Delete: p.deleteKeys,
	}
}

// spareNeeded removes from suspects the files that the timeline reads, and the stages that are not dead.
func (p *pass) spareNeeded(ctx context.Context, suspects maintain.Suspects) error {
	// A file is published only after its record is stored, so a head that is read after the suspects were listed
	// names every suspect that is needed.
	if err := p.refresh(ctx); err != nil {
		return err
	}
	// Until the head is published, readers still see the instants that it expires.
	if !p.head.exists() || !p.isPublished(p.head) {
		clear(suspects)
		return nil
	}
	deadStages, err := p.deadStages(ctx, p.policy.OrphanAge)
	if err != nil {
		return err
	}
	slices.Sort(deadStages)
	needed := p.head.neededPaths()
	for at := range suspects {
		_, dead := slices.BinarySearch(deadStages, at)
		if needed[at] || (strings.HasPrefix(at, stageFolder) && !dead) {
			delete(suspects, at)
		}
	}
	return nil
}

func (p *pass) Explain(_ context.Context, err error) error { return p.wrap(err) }
