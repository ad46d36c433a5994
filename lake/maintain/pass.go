package maintain

import (
	"context"
	"errors"

	"lakefeed/lake"
)

// Steps are a format's part of one pass over one table. They follow the pass's policy, dry runs included.
type Steps interface {
	// Inline reports whether the format's writers compact and expire as they commit.
	Inline() bool
	// Status loads the table's newest state.
	Status(ctx context.Context) (Status, error)
	// Accepts and Repair are those of lake.Table.
	Accepts(ctx context.Context, layout lake.Layout) error
	Repair(ctx context.Context) error

	// PlanCompaction chooses files to rewrite, and changes nothing.
	PlanCompaction(ctx context.Context) (Compaction, error)
	// Expire drops the snapshots that are no longer retained, and the files that only they use.
	Expire(ctx context.Context) (lake.MaintenanceReport, error)
	// Sweep describes the search for the table's orphans.
	Sweep() Sweep
	// Explain adds the table's name to an error of compaction, expiry or the sweep, and turns it into
	// lake.ErrConflict if another writer's work may have caused it. It returns nil for nil.
	Explain(ctx context.Context, err error) error
}

// Status is what a pass must know to choose its steps.
type Status struct {
	Exists bool
	// Foreign is set if another tool created the table.
	Foreign bool
	// Lost is as in lake.State. Such a table keeps its history, from which it may yet be restored.
	Lost error
	// WriteOnly is set if the table itself tells writers to leave compaction and expiry to a separate job.
	WriteOnly bool
	// KeepFiles is set if the table forbids deleting any file, as it does when other tables share its files.
	KeepFiles bool
}

// Compaction is a plan to replace some files of a table in one step.
type Compaction struct {
	// Estimate counts the files that the plan would compact and write. If it compacts none, there is nothing to do.
	Estimate lake.MaintenanceReport
	// Rewrite writes the new files and commits them. It returns what it did, also if it fails.
	Rewrite func(ctx context.Context) (lake.MaintenanceReport, error)
	// More is set if files may be left for a further plan, which the pass then asks for.
	More bool
}

// tasks are the parts that a pass consists of.
type tasks struct{ compact, expire, sweep bool }

// chooseTasks leaves out what the writer does inline, and what the policy or the table forbids.
func chooseTasks(policy lake.Policy, inline bool, status Status) tasks {
	chosen := tasks{compact: true, expire: true, sweep: policy.OrphanAge > 0}
	if policy.BesideWriter && inline {
		chosen.compact = false
		chosen.expire = policy.Idle && !status.WriteOnly
	}
	if status.KeepFiles {
		chosen.expire = false
		chosen.sweep = false
	}
	return chosen
}

// compactionConflict is the error of a pass whose compaction lost to a writer, and whose other tasks succeeded.
type compactionConflict struct{ error }

func (e compactionConflict) Unwrap() error { return e.error }

// Pass implements lake.Maintainer for a format.
func Pass(ctx context.Context, policy lake.Policy, steps Steps) (report lake.MaintenanceReport, err error) {
	// A status can only take tasks away, so if the zero Status leaves none, the table need not be loaded.
	if chooseTasks(policy, steps.Inline(), Status{}) == (tasks{}) {
		return report, nil
	}
	status, err := steps.Status(ctx)
	switch {
	case err != nil || !status.Exists:
		return report, err
	case status.Foreign && !policy.Adopt:
		return report, steps.Explain(ctx, lake.ErrForeign)
	case status.Lost != nil:
		return report, status.Lost
	}
	if err := steps.Accepts(ctx, lake.Layout{}); err != nil {
		return report, err
	}
	chosen := chooseTasks(policy, steps.Inline(), status)
	// Expiry must not remove what is needed to finish a dead writer's commit.
	if chosen.expire && !policy.DryRun {
		if err := steps.Repair(ctx); err != nil {
			return report, err
		}
	}

	var compactionErr error
	if chosen.compact {
		report, err = compact(ctx, policy, steps)
		compactionErr = steps.Explain(ctx, err)
	}
	// A compaction that loses to a writer must not keep the snapshots from expiring.
	if compactionErr != nil && !errors.Is(compactionErr, lake.ErrConflict) {
		return report, compactionErr
	}
	cleaned, err := clean(ctx, policy, steps, chosen)
	report.Add(cleaned)
	if err != nil {
		return report, steps.Explain(ctx, err)
	}
	if compactionErr != nil {
		return report, compactionConflict{compactionErr}
	}
	return report, nil
}

func compact(ctx context.Context, policy lake.Policy, steps Steps) (report lake.MaintenanceReport, err error) {
	for {
		plan, err := steps.PlanCompaction(ctx)
		if err != nil || plan.Estimate.FilesCompacted == 0 {
			return report, err
		}
		done := plan.Estimate
		if !policy.DryRun {
			done, err = plan.Rewrite(ctx)
		}
		report.Add(done)
		if err != nil || !plan.More {
			return report, err
		}
	}
}

// clean runs the tasks that delete files.
func clean(ctx context.Context, policy lake.Policy, steps Steps, chosen tasks) (lake.MaintenanceReport, error) {
	var report lake.MaintenanceReport
	var err error
	if chosen.expire {
		report, err = steps.Expire(ctx)
	}
	if err != nil || !chosen.sweep {
		return report, err
	}
	swept, err := steps.Sweep().run(ctx, policy)
	report.Add(swept)
	return report, err
}
