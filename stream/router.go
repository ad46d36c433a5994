package stream

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/partial"
	"lakefeed/stream/route"
	"lakefeed/stream/source"
)

// router is the second stage. It takes decoded parts in order and gives their rows to the tables. Everything that
// depends on the order of records is decided here: schemas, sources, halts and dead letters.
//
// A part is taken in two steps. prepare may fail and changes no position. accept cannot fail. So the positions always
// match the tables' rows, and any moment between two parts is a valid cut.
type router struct {
	*scope
	tables  *tableSet
	decoder *chunkDecoder
	letters *letterQueue

	// positions says how far each partition's records are in the tables' buffers or beyond.
	positions checkpoint.Positions
	held      map[checkpoint.Partition]heldRecords
	// parts counts the session's accepted parts. sinceCheckpoint counts the work since the last checkpoint began.
	parts           int64
	sinceCheckpoint tally

	history  *partial.History
	redactor *deadletter.Redactor
	losses   *partial.Losses
	// storedLossesRead says that losses has the letters of earlier sessions too.
	storedLossesRead bool
}

// heldRecords is the first half of a key change, which waits for the second. See chunkDecoder.holdBack.
type heldRecords struct {
	records []events.Record
	// readTo is how far the partition has been read, which is past its position if there are records.
	readTo int64
}

// tally counts accepted work.
type tally struct{ parts, records, rows int64 }

func (t *tally) add(more tally) {
	t.parts += more.parts
	t.records += more.records
	t.rows += more.rows
}

func newRouter(s *scope, letters *letterQueue) *router {
	tables := newTableSet(s, letters)
	history := &partial.History{Survey: s.survey, Reader: s.NewEventReader(s.work), SchemaOf: tables.schemaOf}
	return &router{
		scope:     s,
		tables:    tables,
		decoder:   newChunkDecoder(s, tables),
		letters:   letters,
		positions: maps.Clone(s.plan.Positions),
		held:      map[checkpoint.Partition]heldRecords{},
		history:   history,
		redactor:  deadletter.NewRedactor(s.Routes, history.Reader),
		losses:    partial.NewLosses(history),
	}
}

// hasReached reports whether every partition has been read up to the goal.
func (r *router) hasReached(goal source.Offsets) bool {
	for p, at := range r.positions {
		if max(at.Next, r.held[p].readTo) < goal[p] {
			return false
		}
	}
	return true
}

// lowMark returns where the low mark may go once the tables have committed what was accepted.
func (r *router) lowMark() checkpoint.Positions {
	intakes := make([]checkpoint.Intake, len(r.tables.all))
	for i, t := range r.tables.all {
		intakes[i] = t.intake
	}
	return checkpoint.LowMark(r.positions, intakes)
}

// prepare returns the next part of a chunk, ready to be accepted.
func (r *router) prepare(chunk *queuedChunk) (*decodedPart, error) {
	part, err := r.nextPart(chunk)
	if err != nil {
		return nil, err
	}
	if r.stopsOnError() && len(part.letters) > 0 {
		bad := part.letters[0]
		part, err = r.decoder.decodeInOrder(chunk, r.held[chunk.Partition].records, bad.Offset)
		if err != nil {
			return nil, err
		}
		part.stopsPipeline = stopError(bad)
		part.stopsAt = bad.Offset
	}
	return part, r.markStaleRows(part)
}

// nextPart takes a worker's decoding if that still holds, and otherwise decodes the part again.
func (r *router) nextPart(chunk *queuedChunk) (*decodedPart, error) {
	held := r.held[chunk.Partition].records
	if ahead := chunk.ahead; ahead != nil {
		if len(held) == 0 && ahead.isCurrent(r.tables) {
			return ahead, nil
		}
		if err := r.tables.open(ahead.unadmitted); err != nil {
			return nil, err
		}
	}
	return r.decoder.decodeInOrder(chunk, held, noLimit)
}

// markStaleRows notes a part's dead letters, and marks each record with gaps whose row has an earlier dead letter.
func (r *router) markStaleRows(part *decodedPart) error {
	if len(part.letters) > 0 && r.mayHaveGaps() {
		for _, letter := range part.letters {
			r.losses.Add(letter)
		}
	}
	if len(part.partial) == 0 {
		return nil
	}
	if err := r.readStoredLosses(); err != nil {
		return err
	}
	p := part.chunk.Partition
	for _, run := range part.Changes {
		rereadFrom := max(r.plan.Positions[p].Next, part.views[run.Table].table.applied[p].Next)
		if err := r.losses.MarkStale(r.reading, p, run, part.partial, rereadFrom); err != nil {
			return err
		}
	}
	return nil
}

// mayHaveGaps reports whether any of the session's tables can take values from stored rows.
func (r *router) mayHaveGaps() bool {
	hasKey := func(t *table) bool {
		return len(t.rules.Options.Key) > 0 || (t.schema != nil && len(t.schema.Key) > 0)
	}
	return r.history.Reader.Traits().Changes || slices.ContainsFunc(r.tables.all, hasKey)
}

func (r *router) readStoredLosses() error {
	if r.storedLossesRead {
		return nil
	}
	for letter, err := range deadletter.Read(r.work, r.lake.Warehouse, r.Name, "") {
		if err != nil {
			return err
		}
		r.losses.AddStored(letter)
	}
	r.storedLossesRead = true
	return nil
}

// accept gives the tables a part's schemas, rows and halts, and moves its partition's position past it.
func (r *router) accept(part *decodedPart) {
	p := part.chunk.Partition
	for decoded, view := range part.views {
		r.acceptTable(view, decoded, p)
	}
	for _, run := range part.Changes {
		r.acceptRun(part.views[run.Table].table, run, part)
	}
	for _, halt := range part.Halts {
		r.haltAt(part.views[halt.Table].table, p, halt)
	}
	for i := range part.letters {
		r.redactor.Redact(&part.letters[i])
	}
	r.letters.add(part.letters)
	r.tables.addSources(p.Topic, part.Sources)
	r.seenColumns.Add(part.Matched)

	r.positions[p] = positionAfter(part, r.positions[p])
	r.held[p] = heldRecords{records: part.heldBack, readTo: part.next}
	r.parts++
	r.sinceCheckpoint.add(tally{parts: 1, records: int64(part.Records)})
	r.board.accepted(part, r.positions[p].Next)
}

// acceptTable takes over what the decoder did to its copy of a table.
func (r *router) acceptTable(view *tableView, decoded *events.Table, p checkpoint.Partition) {
	t := view.table
	if decoded.Skipped {
		t.pending.skipped = true
	}
	if view.halted {
		t.stayAt(p, r.positions[p])
	} else if decoded.Schema != view.schema {
		r.tables.setSchema(t, decoded.Schema)
	}
}

func (r *router) acceptRun(t *table, run events.Changes, part *decodedPart) {
	p := part.chunk.Partition
	if t.halt != nil {
		return
	}
	if run.Truncate && t.rules.Truncates != route.SkipTruncates {
		if err := r.tables.checkTruncate(t, p); err != nil {
			r.haltAt(t, p, events.Halt{Offset: run.Offset, Err: err})
			return
		}
		t.pending.rows = partial.Buffer{}
		t.pending.truncate = true
	}
	t.pending.rows.Add(run, part.partial)
	t.pending.count += int64(run.Batch.Len)
	t.intake.Fed[p] = true
	r.sinceCheckpoint.rows += int64(run.Batch.Len)
}

// haltAt halts a table at a record of the part that is being accepted, unless it has halted before.
func (r *router) haltAt(t *table, p checkpoint.Partition, halt events.Halt) {
	if t.halt != nil {
		return
	}
	r.tables.halt(t, p, halt)
	at := r.positions[p]
	at.Next = halt.Offset
	t.stayAt(p, at)
}

// positionAfter returns where a partition stands once a part is accepted. Where the last applied record is not
// known, an earlier one serves to recognise the log.
func positionAfter(part *decodedPart, before checkpoint.Position) checkpoint.Position {
	after := before
	switch {
	case part.stopsPipeline != nil:
		after.Next = part.stopsAt
	case len(part.heldBack) > 0:
		after.Next = part.heldBack[0].Offset
	case part.last == checkpoint.Fingerprint{}:
		after.Next = part.next
	default:
		after.Next = part.next
		after.Last = part.last
	}
	return after
}

// warnOfUnseenColumns logs, once, each configured column name that no record has had. A later record may still
// have it, so no table halts.
func (r *router) warnOfUnseenColumns() {
	var inUse []route.TableInUse
	for _, t := range r.tables.all {
		if len(t.refusals) > 0 {
			inUse = append(inUse, route.TableInUse{Rules: t.rules, Schema: t.schema})
		}
	}
	if err := r.seenColumns.Check(inUse); err != nil && !r.dryRun {
		r.log.Warn("the configuration names columns that were not met so far", zap.Error(err))
	}
}
