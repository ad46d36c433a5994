package sink

// Package backfill has the protocol between a pipeline and a job that load one table. This file handles a table that
// does not exist yet. The decoder can make no delete without a key's columns, so such a table takes the columns that
// the job would give it.

import (
	"context"
	"fmt"

	"lakefeed/lake"
	"lakefeed/lake/backfill"
)

// ErrCreatedByJob means that a new table's records must be decoded again, with the columns that a job gives it.
// It is a conflict, so that a daemon which is stopping does not take it for a failure.
var ErrCreatedByJob = fmt.Errorf("%w, which is creating it", lake.ErrConflict)

// adoptJobPlan gives a new table the schema and layout that a running job has planned for it, if one has.
func (s *Sink) adoptJobPlan(ctx context.Context) error {
	plan, err := s.jobPlan(ctx)
	if plan == nil {
		s.isNew = true
		return err
	}
	s.Schema = plan.Schema.Schema
	if len(s.layout.PartitionBy) == 0 {
		s.layout.PartitionBy = plan.PartitionBy
	}
	if len(s.layout.Options) == 0 {
		s.layout.Options = plan.Options
	}
	return nil
}

// jobPlan returns a running job's plan for the table, or nil. Only a plan with a key is of use to deletes.
func (s *Sink) jobPlan(ctx context.Context) (*backfill.Plan, error) {
	plans, err := s.in.Jobs.Plans(ctx, s.Name)
	for _, plan := range plans {
		schema := plan.Schema.Schema
		if len(schema.Key) > 0 && s.rules.CheckKey(schema) == nil {
			return &plan, nil
		}
	}
	return nil, err
}

// NoteSkipped records that the decoder has dropped a delete or a truncate, because the table has no columns.
func (s *Sink) NoteSkipped() { s.skipped = true }

// CheckStillNew must pass before a commit moves any offset past the table's records. It returns ErrCreatedByJob if a
// job has planned the table since New, or has created it while changes for it were dropped.
func (s *Sink) CheckStillNew(ctx context.Context) error {
	if !s.isNew {
		return nil
	}
	taken, err := s.isTakenByJob(ctx)
	if err != nil {
		return err
	}
	if taken {
		return fmt.Errorf("table %s: %w", s.Name, ErrCreatedByJob)
	}
	s.skipped = false
	return nil
}

func (s *Sink) isTakenByJob(ctx context.Context) (bool, error) {
	if s.skipped {
		if err := s.in.Jobs.AwaitPlans(ctx, s.Name); err != nil {
			return false, err
		}
	}
	plan, err := s.jobPlan(ctx)
	if err != nil || plan != nil || !s.skipped {
		return plan != nil, err
	}
	// A job ends only after its commit, so a job that the listing missed has already given the table a schema.
	state, err := s.in.Warehouse.Table(s.Name).Load(ctx)
	return state.Schema != nil, err
}
