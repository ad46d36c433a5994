package commit_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
	"lakefeed/lake"
	"lakefeed/lake/commit"
)

var orders = checkpoint.Partition{Topic: "orders"}

// table is a format whose only state is its offsets.
type table struct {
	head commit.Head
	// failures are the results of the next calls of Publish. The last one repeats.
	failures []error
	// landsAt is the call of Publish that lands whatever it returns, counted from 1.
	landsAt   int
	publishes int
}

func (f *table) steps() commit.Steps[checkpoint.Offsets] {
	return commit.Steps[checkpoint.Offsets]{
		Load: func(context.Context) (commit.Head, error) { return f.head, nil },
		Build: func(_ context.Context, offsets checkpoint.Offsets) (checkpoint.Offsets, error) {
			return offsets, nil
		},
		Publish: func(_ context.Context, offsets checkpoint.Offsets) error {
			err := f.failures[min(f.publishes, len(f.failures)-1)]
			f.publishes++
			if err == nil || f.publishes == f.landsAt {
				f.head.Offsets = offsets
			}
			return err
		},
	}
}

func TestRun(t *testing.T) {
	refused, outage := errors.New("refused"), store.ErrUnavailable
	moved := checkpoint.Offsets{orders: {Position: checkpoint.Position{Next: 3}, Commit: "rival"}}
	for name, c := range map[string]struct {
		table     table
		want      error
		publishes int
		recovered bool
	}{
		"rivals and outages are outlasted": {
			table:     table{failures: []error{commit.ErrTaken, outage, commit.ErrUnconfirmed, nil}},
			publishes: 4,
		},
		"a lost reply is recognised, even the last": {
			table:     table{failures: []error{outage}, landsAt: 3},
			publishes: 3, recovered: true,
		},
		"the format recognises a commit": {table: table{head: commit.Head{HasCommit: true}}, recovered: true},
		"a long outage is reported":      {table: table{failures: []error{outage}}, want: outage, publishes: 3},
		"endless rivals are a conflict": {
			table: table{failures: []error{commit.ErrTaken}},
			want:  lake.ErrConflict, publishes: 50,
		},
		"another error is not retried": {table: table{failures: []error{refused}}, want: refused, publishes: 1},
		"a permanent outage is not retried": {
			table: table{failures: []error{commit.Permanent(outage)}},
			want:  outage, publishes: 1,
		},
		"moved offsets fence": {table: table{head: commit.Head{Offsets: moved}}, want: checkpoint.ErrFenced},
		"lost offsets refuse": {table: table{head: commit.Head{Lost: refused}}, want: lake.ErrConflict},
	} {
		synctest.Test(t, func(t *testing.T) {
			move := checkpoint.NewMove(nil, map[checkpoint.Partition]checkpoint.Position{orders: {Next: 7}})
			recovered, err := commit.Run(t.Context(), move, c.table.steps())
			if !errors.Is(err, c.want) || recovered != c.recovered || c.table.publishes != c.publishes {
				t.Errorf("%s: got %v, recovered %v, after %d publishes", name, err, recovered, c.table.publishes)
			}
		})
	}
}

func TestACancelledCommitStopsRetrying(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	contended := table{failures: []error{commit.ErrTaken}}
	_, err := commit.Run(ctx, checkpoint.Move{}, contended.steps())
	if !errors.Is(err, context.Canceled) || contended.publishes != 1 {
		t.Errorf("got %v after %d publishes", err, contended.publishes)
	}
}

func TestAHintThatIsAlwaysOvertakenIsNoRefusal(t *testing.T) {
	err := commit.UpdateHint(t.Context(), func() error { return commit.ErrHeadMoved })
	if !retry.IsTransient(err) || errors.Is(err, lake.ErrConflict) {
		t.Errorf("got %v, want a transient error", err)
	}
}
