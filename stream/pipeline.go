package stream

import (
	"context"
	"sync/atomic"

	"go.uber.org/zap"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
	"lakefeed/stream/internal/lowmark"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/source"
)

// Lake is a warehouse, with the store at its root.
type Lake struct {
	Store     store.Store
	Warehouse lake.Warehouse
}

// Pipeline is one pipeline of the configuration, connected to its source and its warehouse.
type Pipeline struct {
	*Settings
	source source.Source
	lake   Lake
	log    *zap.Logger
	board  *statusBoard
	// memory is the pipeline's share of the budget.
	memory atomic.Int64
	// onTurn is nil, except in a simulation. See stage.beginTurn.
	onTurn func(stage string)
}

// Connect reaches the configured source, and writes nothing.
func Connect(ctx context.Context, settings *Settings, to Lake, log *zap.Logger) (*Pipeline, error) {
	from, err := settings.kafka.Dial(ctx, log.With(zap.String("pipeline", settings.Name)))
	if err != nil {
		return nil, settings.Wrap(err)
	}
	return New(settings, from, to, log), nil
}

// New returns a pipeline that reads the given source, and closes it in Close.
func New(settings *Settings, from source.Source, to Lake, log *zap.Logger) *Pipeline {
	log = log.With(zap.String("pipeline", settings.Name))
	// Some formats expire snapshots as they commit, so a reset or a replay must keep to the retention too.
	policy := settings.MaintenancePolicy(0)
	maintain.Configure(to.Warehouse, maintain.Options{Enabled: settings.Maintenance.Enabled, Policy: policy, Log: log})
	return &Pipeline{Settings: settings, source: from, lake: to, log: log, board: newStatusBoard()}
}

// Close drops the connections.
func (p *Pipeline) Close() { p.source.Close() }

// Source returns what the pipeline reads.
func (p *Pipeline) Source() source.Source { return p.source }

// Destination returns where the pipeline writes.
func (p *Pipeline) Destination() Lake { return p.lake }

// Log returns the logger that names the pipeline.
func (p *Pipeline) Log() *zap.Logger { return p.log }

// SetMemory changes the share of the budget of a pipeline that runs.
func (p *Pipeline) SetMemory(memory int64) { p.memory.Store(memory) }

func (p *Pipeline) limits() limits { return limitsFor(p.memory.Load()) }

// CheckStore proves that the warehouse can be written and refuses an overwrite, as exactly-once delivery needs.
func (p *Pipeline) CheckStore(ctx context.Context) error {
	return store.ProveExclusive(ctx, p.lake.Store, lowmark.Folder(p.Name))
}

// Survey reads the low mark, all of the pipeline's tables and the bounds of its logs. It changes nothing.
func (p *Pipeline) Survey(ctx context.Context) (*survey.Survey, error) {
	return survey.Take(ctx, p.surveyed(p.lake.Warehouse.Table), survey.AllPartitions)
}

func (p *Pipeline) surveyed(handle func(lake.Name) lake.Table) survey.Pipeline {
	return survey.Pipeline{
		Source:  p.source,
		Marks:   lowmark.NewStore(p.lake.Store, p.Name),
		Routes:  p.Routes,
		StartAt: p.Kafka.StartAt,
		Handle:  handle,
		Command: p.commandLine,
	}
}

// Forget deletes a pipeline's low mark.
func Forget(ctx context.Context, from store.Store, pipeline string) error {
	return store.DeleteAll(ctx, from, lowmark.Folder(pipeline)+"/")
}
