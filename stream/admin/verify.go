package admin

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/stream"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/ledger"
	"lakefeed/stream/internal/survey"
)

// Verdict accounts for the records that the source still has below the tables' offsets.
type Verdict struct {
	Pipeline string `json:"pipeline"`
	Tables   int    `json:"tables"`
	// Filtered counts the records that make no row: heartbeats, tombstones, DDL and excluded tables.
	Filtered    int64 `json:"filtered"`
	DeadLetters int64 `json:"deadLetters"`
	// Halted says which tables stop at a record that they have yet to apply, and why.
	Halted []string `json:"halted"`
	ledger.Balance
}

// verification enters the tables' rows, and the changes that should have made them, into a ledger.
type verification struct {
	pipeline *stream.Pipeline
	survey   *survey.Survey
	ledger   *ledger.Ledger
	verdict  Verdict
	// entered holds, by name, the tables that exist.
	entered map[string]*ledger.Table
	// scratch has the tables' schemas as they were at the records being read.
	scratch *scratchTables
	// letterTimes holds the timestamp of each dead letter, by partition and offset.
	letterTimes map[checkpoint.Partition]map[int64]int64
}

// Verify compares the tables with what their topics say, in about this much memory and with the rest in temporary
// files. With backfilled, a row that no record explains is no difference. It changes nothing.
func Verify(ctx context.Context, p *stream.Pipeline, memory int64, backfilled bool) (Verdict, error) {
	v := &verification{
		pipeline: p, verdict: Verdict{Pipeline: p.Name},
		entered: map[string]*ledger.Table{}, letterTimes: map[checkpoint.Partition]map[int64]int64{},
	}
	err := v.compare(ctx, memory, backfilled)
	if err == nil {
		// A halted table equals its source up to its offsets, and is stale all the same.
		v.verdict.Halted, err = findHalts(ctx, p, memory)
	}
	return v.verdict, p.Wrap(err)
}

func (v *verification) compare(ctx context.Context, memory int64, backfilled bool) (err error) {
	v.survey, err = v.pipeline.Survey(ctx)
	if err != nil {
		return err
	}
	v.scratch = newScratchTables(v.survey)
	records, err := v.checkLogs(ctx)
	if err != nil {
		return err
	}
	v.ledger, err = ledger.New(records, memory)
	if err != nil {
		return err
	}
	defer v.ledger.Close()

	// The tables come first, before their snapshots can expire.
	for _, name := range slices.Sorted(maps.Keys(v.survey.Loaded)) {
		if err := v.enterTable(ctx, name, backfilled); err != nil {
			return err
		}
	}
	if err := v.readDeadLetters(ctx); err != nil {
		return err
	}
	if err := v.undoRenames(ctx); err != nil {
		return err
	}
	if err := v.enterRecords(ctx, memory); err != nil {
		return err
	}
	v.verdict.Balance, err = v.ledger.Settle(ctx)
	return err
}

// checkLogs makes sure that the logs are those that the pipeline has read, and returns how many records they have.
func (v *verification) checkLogs(ctx context.Context) (records int64, err error) {
	for p, log := range v.survey.Logs {
		records += log.End - log.Start
		marked, hasMark := v.survey.Mark.Offsets[p]
		if !hasMark {
			continue
		}
		if err := v.survey.CheckSame(ctx, p, marked.Position); err != nil {
			return 0, err
		}
	}
	return records, nil
}

func (v *verification) enterTable(ctx context.Context, name string, backfilled bool) error {
	table := v.survey.Loaded[name]
	if err := v.survey.LostOffsets(name); err != nil || table.Schema == nil {
		return err
	}
	hasOtherRows := backfilled
	for p := range table.Offsets {
		cover, covered := v.survey.Mark.Covers[p]
		if !covered || v.survey.Logs[p].Start > cover.Start {
			hasOtherRows = true // retention has removed some of the table's records
		}
	}
	entered := v.ledger.Table(name, table.Schema, hasOtherRows)
	v.entered[name] = entered
	v.verdict.Tables++
	for batch, err := range table.Handle.Scan(ctx, table.Schema) {
		if err != nil {
			return err
		}
		entered.Found(&batch)
	}
	return nil
}

func (v *verification) readDeadLetters(ctx context.Context) error {
	for letter, err := range deadletter.Read(ctx, v.pipeline.Destination().Warehouse, v.pipeline.Name, "") {
		if err != nil {
			return err
		}
		p := letter.From()
		if v.letterTimes[p] == nil {
			v.letterTimes[p] = map[int64]int64{}
		}
		v.letterTimes[p][letter.Offset] = letter.Timestamp.UnixMilli()
	}
	return nil
}

// eachChunk visits the pipeline's records that any table has applied, as far as the source still has them.
func (v *verification) eachChunk(ctx context.Context, visit func(checkpoint.Partition, events.Chunk) error) error {
	s := v.survey
	for _, p := range s.Listing.Partitions {
		from := max(s.Logs[p].Start, s.Mark.Covers[p].Start)
		to := s.Mark.Offsets[p].Next
		for name := range v.entered {
			to = max(to, s.AppliedUpTo(name, p).Next)
		}
		if err := s.Reread(ctx, p, from, to, func(chunk events.Chunk) error { return visit(p, chunk) }); err != nil {
			return err
		}
	}
	return nil
}

// findHalts tries the records that are not applied yet.
func findHalts(ctx context.Context, p *stream.Pipeline, memory int64) ([]string, error) {
	halted := []string{}
	// The comparison may have taken long, and a daemon may have gone on meanwhile.
	s, err := p.Survey(ctx)
	if err != nil {
		return halted, err
	}
	run, err := p.DryRun(ctx, s, max(memory, checkMemory), math.MaxInt64)
	if _, isBreak := errors.AsType[*checkpoint.Break](err); isBreak {
		return append(halted, err.Error()), nil
	}
	for _, halt := range run.Halts {
		halted = append(halted, halt.Error())
	}
	return halted, err
}
