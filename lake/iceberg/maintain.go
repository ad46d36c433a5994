package iceberg

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// createdKey is the property that marks the tables that lakefeed created.
const createdKey = "lakefeed.created"

// Maintain implements lake.Maintainer. Manifests need no pass, because each commit merges them.
func (t *Table) Maintain(ctx context.Context, policy lake.Policy) (lake.MaintenanceReport, error) {
	return maintain.Pass(ctx, policy, &pass{Table: t, policy: policy, planned: map[string]bool{}})
}

// pass implements maintain.Steps. Its other methods are in compact.go, expire.go and orphans.go.
type pass struct {
	*Table
	policy lake.Policy
	// planned holds the keys of the partitions that compaction has looked at.
	// Each is looked at once, so a pass ends however fast files arrive.
	planned map[string]bool
}

func (*pass) Inline() bool { return false }

func (p *pass) Status(ctx context.Context) (maintain.Status, error) {
	if err := p.refresh(ctx); err != nil || p.head.metadata == nil {
		return maintain.Status{}, p.wrap(err)
	}
	properties := p.head.metadata.Properties()
	return maintain.Status{
		Exists:    true,
		Foreign:   !properties.GetBool(createdKey, false),
		Lost:      p.state.Lost,
		KeepFiles: !properties.GetBool(table.GCEnabledKey, true),
	}, nil
}

func (p *pass) Explain(ctx context.Context, err error) error { return p.wrap(p.asConflict(ctx, err)) }
