package paimon

import (
	"context"
	"errors"
	"fmt"
	"math"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// createdOption marks the tables that lakefeed created.
const createdOption = "lakefeed.created"

// maintenanceState is what a writer keeps for the compaction and expiry that follow its commits.
type maintenanceState struct {
	inline maintain.Inline
	// compaction is the one that is under way, or finished and not yet committed.
	compaction *compaction
}

// inlineSteps implements maintain.Writer.
type inlineSteps struct{ w *writer }

func (s inlineSteps) Backlogged() bool {
	for _, files := range s.w.table.files.buckets {
		if s.w.isBacklog(files, s.w.schema.keyed()) {
			return true
		}
	}
	return false
}

func (s inlineSteps) StartCompaction(ctx context.Context) (background bool, err error) {
	if err := s.w.table.refreshFiles(ctx); err != nil {
		return false, err
	}
	s.w.startCompaction(ctx)
	return s.w.compactsInBackground(), nil
}

func (s inlineSteps) CommitCompaction(ctx context.Context, wait bool) error {
	_, err := s.w.commitCompaction(ctx, wait)
	return err
}

func (s inlineSteps) ExpireSome(ctx context.Context) (more bool, err error) {
	limit := s.w.expireLimit
	report, err := s.w.expire(ctx, s.w.table.maintenance.Policy(), limit)
	return int64(report.SnapshotsExpired) >= limit, err
}

// Maintain implements lake.Maintainer. The table's own options say when to compact.
func (t *Table) Maintain(ctx context.Context, policy lake.Policy) (lake.MaintenanceReport, error) {
	return maintain.Pass(ctx, policy, &pass{Table: t, policy: policy})
}

// pass implements maintain.Steps. Sweep is in orphans.go.
type pass struct {
	*Table
	policy lake.Policy
}

func (*pass) Inline() bool { return true }

func (p *pass) Status(ctx context.Context) (maintain.Status, error) {
	if err := p.refresh(ctx); err != nil || p.head == nil || p.latestSchema == nil {
		return maintain.Status{}, p.wrap(err)
	}
	return maintain.Status{
		Exists:    true,
		Foreign:   p.latestSchema.Options[createdOption] != "true",
		Lost:      p.lost,
		WriteOnly: isWriteOnly(p.latestSchema.Options),
	}, nil
}

// newPassWriter returns a writer without rows, for a step that needs the table's settings and files.
func (p *pass) newPassWriter(ctx context.Context) (*writer, error) {
	switch {
	case p.head == nil || p.latestSchema == nil:
		return nil, lake.ErrDropped
	case p.lost != nil:
		return nil, fmt.Errorf("%w: %w", lake.ErrConflict, p.lost)
	}
	if err := p.refreshFiles(ctx); err != nil {
		return nil, err
	}
	return p.newWriter(ctx, lake.Layout{})
}

func (p *pass) PlanCompaction(ctx context.Context) (maintain.Compaction, error) {
	w, err := p.newPassWriter(ctx)
	if err != nil {
		return maintain.Compaction{}, err
	}
	c := w.planCompaction(p.policy)
	rewrite := func(ctx context.Context) (lake.MaintenanceReport, error) {
		defer w.Discard()
		w.runInBackground(ctx, c)
		return w.commitCompaction(ctx, true)
	}
	return maintain.Compaction{Estimate: c.estimate, Rewrite: rewrite}, nil
}

func (p *pass) Expire(ctx context.Context) (lake.MaintenanceReport, error) {
	w, err := p.newPassWriter(ctx)
	if err != nil {
		return lake.MaintenanceReport{}, err
	}
	// The option snapshot.expire.limit is there to keep commits short, and no commit waits for a pass.
	return w.expire(ctx, p.policy, math.MaxInt32)
}

func (p *pass) Explain(_ context.Context, err error) error {
	// Expiry by another process makes no new snapshot, so a file that it deleted cannot be told from a lost one.
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%w: a file went during the pass, as when another process expires snapshots; try again: %w",
			lake.ErrConflict, err)
	}
	return p.wrap(err)
}
