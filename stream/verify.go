package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/stream/ledger"
)

// Verdict accounts for the records that Kafka still has below the tables' offsets.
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

// verification works out from Kafka what the tables should hold.
type verification struct {
	*survey
	ledger  *ledger.Ledger
	verdict Verdict
	tables  map[string]*verifiedTable
	// dead holds the timestamp of each dead letter.
	dead map[checkpoint.Partition]map[int64]int64
}

type verifiedTable struct {
	*ledger.Table
	name string
	// view has the schema as it was at the records being read.
	view events.Table
}

// Verify compares the tables with what their topics say, in about this much
// memory and with the rest in temporary files. With backfilled, a row that no
// record explains is no difference. It changes nothing, and may run beside the daemon.
func (p *Pipeline) Verify(ctx context.Context, memory int64, backfilled bool) (verdict Verdict, err error) {
	defer func() { err = p.wrap(err) }()
	v := &verification{verdict: Verdict{Pipeline: p.Name}, tables: map[string]*verifiedTable{}, dead: map[checkpoint.Partition]map[int64]int64{}}
	if v.survey, err = p.takeSurvey(ctx, nil); err != nil {
		return verdict, err
	}
	var records int64
	for partition, log := range v.logs {
		records += log.End - log.Start
		if marked, has := v.mark.Offsets[partition]; has {
			if err := v.checkSame(ctx, partition, marked.Position); err != nil {
				return verdict, err
			}
		}
	}
	if v.ledger, err = ledger.New(records, memory); err != nil {
		return verdict, err
	}
	defer v.ledger.Close()
	// The tables come first, before their snapshots can expire.
	for _, name := range slices.Sorted(maps.Keys(v.states)) {
		if err := v.readTable(ctx, name, backfilled); err != nil {
			return verdict, err
		}
	}
	for l, err := range DeadLetters(ctx, p.lake.Warehouse, p.Name, "") {
		if err != nil {
			return verdict, err
		}
		if v.dead[l.source()] == nil {
			v.dead[l.source()] = map[int64]int64{}
		}
		v.dead[l.source()][l.Offset] = l.Timestamp.UnixMilli()
	}
	if err := v.undoRenames(ctx); err != nil {
		return verdict, err
	}
	config := p.decoding(ctx)
	config.MaxCells, config.HaltOnMisfit = limitsFor(memory).cells, false
	decoder, err := events.NewDecoder(config)
	if err == nil {
		err = v.eachChunk(ctx, func(p checkpoint.Partition, chunk events.Chunk) error { return v.expect(decoder, p, chunk) })
	}
	if err == nil {
		v.verdict.Balance, err = v.ledger.Settle(ctx)
	}
	if err != nil {
		return v.verdict, err
	}
	// A halted table equals its source up to its offsets, and is stale all the same.
	ahead, err := p.rehearse(ctx, max(memory, checkMemory), math.MaxInt64)
	v.verdict.Halted = []string{}
	for _, halt := range ahead.halts {
		v.verdict.Halted = append(v.verdict.Halted, halt.Error())
	}
	if broken := new(checkpoint.Break); errors.As(err, &broken) {
		v.verdict.Halted, err = append(v.verdict.Halted, err.Error()), nil
	}
	return v.verdict, err
}

func (v *verification) readTable(ctx context.Context, name string, backfilled bool) error {
	state := v.states[name]
	if err := v.lost(name); err != nil || state.Schema == nil {
		return err
	}
	for p := range state.Offsets {
		cover, covered := v.mark.Covers[p]
		backfilled = backfilled || !covered || v.logs[p].Start > cover.Start
	}
	t := &verifiedTable{Table: v.ledger.Table(name, state.Schema, backfilled), name: name, view: events.Table{Name: name, Schema: state.Schema}}
	v.tables[name] = t
	v.verdict.Tables++
	parsed, _ := lake.ParseName(name)
	for batch, err := range v.table(parsed).Scan(ctx, state.Schema) {
		if err != nil {
			return err
		}
		t.Found(&batch)
	}
	return nil
}

func (v *verification) eachChunk(ctx context.Context, visit func(checkpoint.Partition, events.Chunk) error) error {
	for _, p := range checkpoint.Sorted(v.logs) {
		to := v.mark.Offsets[p].Next
		for name := range v.tables {
			to = max(to, v.appliedUpTo(name, p).Next)
		}
		from := max(v.logs[p].Start, v.mark.Covers[p].Start)
		if err := v.reread(ctx, p, from, to, func(chunk events.Chunk) error { return visit(p, chunk) }); err != nil {
			return err
		}
	}
	return nil
}

// undoRenames gives the columns the names that they had at the first record.
func (v *verification) undoRenames(ctx context.Context) error {
	reader, err := envelopes.NewReader(v.Format, v.decoding(ctx).Schemas)
	if err != nil || !reader.Traits().Changes {
		return err
	}
	statements := map[*verifiedTable][][]envelopes.Rename{}
	err = v.eachChunk(ctx, func(p checkpoint.Partition, chunk events.Chunk) error {
		for _, record := range chunk.Records {
			var e envelopes.Event
			mayAlter := bytes.Contains(record.Value, []byte("LTER")) || bytes.Contains(record.Value, []byte("lter"))
			if mayAlter && reader.Read(record.Value, &e) == nil && e.Op == envelopes.RenameColumns {
				to, _ := v.routes.route(p.Topic, events.SourceOf(&e))
				if t := v.tables[to.name.String()]; t != nil && record.Offset < v.appliedUpTo(t.name, p).Next {
					statements[t] = append(statements[t], e.Renames)
				}
			}
		}
		return nil
	})
	for t, all := range statements {
		for _, renames := range slices.Backward(all) {
			earlier := *t.view.Schema
			earlier.Fields = slices.Clone(earlier.Fields)
			for i, f := range earlier.Fields {
				if at := slices.IndexFunc(renames, func(r envelopes.Rename) bool { return strings.EqualFold(r.To, f.Name) }); at >= 0 {
					earlier.Fields[i].Name = renames[at].From
				}
			}
			t.view.Schema = &earlier
		}
	}
	return err
}

func (v *verification) expect(decoder *events.Decoder, p checkpoint.Partition, chunk events.Chunk) error {
	all := len(chunk.Records)
	chunk.Records = slices.DeleteFunc(chunk.Records, func(r events.Record) bool {
		timestamp, isDead := v.dead[p][r.Offset]
		return isDead && timestamp == r.Timestamp
	})
	v.verdict.DeadLetters += int64(all - len(chunk.Records))
	skipsTruncates := map[string]bool{}
	route := routeFunc(func(source events.Source) (*events.Table, error) {
		to, err := v.routes.route(p.Topic, source)
		if err != nil || to.rules == nil {
			return nil, err
		}
		name := to.name.String()
		if v.tables[name] == nil {
			v.tables[name] = &verifiedTable{name: name, view: events.Table{Name: name}}
		}
		v.tables[name].view.Options, skipsTruncates[name] = &to.rules.options, to.rules.truncates == "skip"
		return &v.tables[name].view, nil
	})
	return decoder.DecodeAll(chunk, route, func(part events.Chunk, result events.Result) error {
		return v.expectResult(p, part, result, skipsTruncates)
	})
}

func (v *verification) expectResult(p checkpoint.Partition, chunk events.Chunk, result events.Result, skipsTruncates map[string]bool) error {
	v.verdict.Filtered += int64(len(chunk.Records) - len(result.Rejects))
	for _, reject := range result.Rejects {
		// Past the low mark, its dead letter may be still to come.
		if offset := chunk.Records[reject.Record].Offset; offset < v.mark.Offsets[p].Next {
			v.ledger.Differ("offset %d of %s is not a dead letter, and cannot be applied: %s", offset, p, reject.Reason)
		}
	}
	for _, changes := range result.Changes {
		t := v.tables[changes.Table.Name]
		below := v.appliedUpTo(t.name, p).Next
		v.verdict.Filtered -= int64(len(slices.Compact(slices.Clone(changes.Offsets))))
		switch {
		case changes.Offset >= below:
		case t.Table == nil:
			v.ledger.Differ("table %s is missing, and offset %d of %s belongs in it", t.name, changes.Offset, p)
		default:
			if changes.Truncate && !skipsTruncates[t.name] {
				t.Truncated(p, changes.Offset)
			}
			v.expectRows(t, p, changes, below)
		}
	}
	for _, halt := range result.Halts {
		if halt.Offset < v.appliedUpTo(halt.Table.Name, p).Next {
			return fmt.Errorf("table %s cannot be verified past offset %d of %s: %w", halt.Table.Name, halt.Offset, p, halt.Err)
		}
	}
	return nil
}

func (v *verification) expectRows(t *verifiedTable, p checkpoint.Partition, changes events.Changes, below int64) {
	stored := v.states[t.name].Schema
	for _, f := range changes.Batch.Schema.Fields {
		if stored.Index(f.ID) < 0 {
			column := changes.Batch.Column(f.ID)
			for row, offset := range changes.Offsets {
				if offset < below && column.IsValid(row) {
					v.ledger.Differ("table %s has no column %s, which offset %d of %s fills", t.name, f.Name, offset, p)
					break
				}
			}
		}
	}
	cells := changes.Unchanged
	for row, offset := range changes.Offsets {
		change := ledger.Change{Partition: p, Offset: offset, First: row == 0 || changes.Offsets[row-1] != offset}
		change.SourceKey = changes.SourceKey
		_, change.Unlocated = slices.BinarySearch(changes.Unlocated, int32(row))
		for ; len(cells) > 0 && int(cells[0].Row) == row; cells = cells[1:] {
			change.Unchanged, change.Moved = append(change.Unchanged, cells[0].Field), cells[0].Moved
		}
		if change.Deletes = changes.Batch.Op(row) == rows.Delete; offset < below {
			change.Optional = events.IsSoftDelete(&changes.Batch, row)
			t.Expect(&changes.Batch, row, change)
		}
	}
}
