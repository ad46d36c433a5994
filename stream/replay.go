package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const (
	maxReplayBytes = 256 * mebibyte
	replayAttempts = 3
)

// Outcome is what a replay made of a dead letter.
type Outcome string

// A letter that is Kept stays in the dead-letter table, and the others leave it.
const (
	Applied Outcome = "applied"
	// Superseded means that a later record has changed the row.
	Superseded Outcome = "superseded"
	// Present means that the table, which has no key, already has the very same row.
	Present Outcome = "present"
	// NoEffect means that the record now makes no row, as when its table is excluded.
	NoEffect Outcome = "no effect"
	Kept     Outcome = "kept"
)

// Replayed is a dead letter after a replay. Reason says why one is Kept.
type Replayed struct {
	DeadLetter
	Outcome Outcome
}

// replay is one attempt. It borrows a session's way of opening tables, without partitions of its own.
type replay struct {
	*session
	letters map[checkpoint.Partition][]*Replayed
	views   map[*sink]*events.Table
	// runs holds each table's decoded letters, in offset order for each partition.
	runs map[*sink][]letterRun
}

type letterRun struct {
	partition checkpoint.Partition
	events.Changes
}

// Replay applies the dead letters that the present configuration can read, of
// one topic or of all. It may be run again after any failure.
func (p *Pipeline) Replay(ctx context.Context, topic string) (replayed []Replayed, err error) {
	for range replayAttempts {
		if replayed, err = p.replayOnce(ctx, topic); !outdone(err) {
			return replayed, p.wrap(err)
		}
	}
	return nil, p.wrap(fmt.Errorf("the daemon keeps committing to the table; stop it for the replay: %w", err))
}

func (p *Pipeline) replayOnce(ctx context.Context, topic string) (all []Replayed, err error) {
	var size int64
	for letter, err := range DeadLetters(ctx, p.lake.Warehouse, p.Name, topic) {
		if size += letter.size(); err == nil && size > maxReplayBytes {
			err = errors.New("the dead letters are over the 256 MiB that one replay takes; pick one topic with --topic, or remove the table that they belong to, so that it is built again")
		}
		if err != nil {
			return nil, err
		}
		all = append(all, Replayed{letter, NoEffect})
	}
	if len(all) == 0 {
		return nil, nil
	}
	slices.SortFunc(all, func(a, b Replayed) int {
		return cmp.Or(a.source().Compare(b.source()), cmp.Compare(a.Offset, b.Offset))
	})

	s := p.newRun(ctx, maxReplayBytes).newSession()
	defer s.discard()
	if s.survey, err = p.takeSurvey(ctx, nil); err != nil {
		return nil, err
	}
	r := &replay{session: s, letters: map[checkpoint.Partition][]*Replayed{}, views: map[*sink]*events.Table{}, runs: map[*sink][]letterRun{}}
	for i := range all {
		if l := &all[i]; l.Offset >= s.survey.mark.Offsets[l.source()].Next {
			l.keep("the pipeline has yet to read past this record, and may apply it itself")
		} else if err := s.survey.restore(ctx, &l.DeadLetter); err != nil {
			return nil, err
		} else {
			r.letters[l.source()] = append(r.letters[l.source()], l)
		}
	}
	if err := r.decodeLetters(); err != nil {
		return nil, err
	}
	later, err := r.readLaterRecords()
	if err != nil {
		return nil, err
	}
	for k, runs := range r.runs {
		if err := r.applyLetters(k, runs, later); err != nil {
			return nil, err
		}
	}
	if s.dead, err = p.openDeadLetters(ctx, p.table(deadLetterName(p.Name))); err != nil {
		return nil, err
	}
	for i := range all {
		// A restored letter is shown, and so must lose its dropped values again.
		s.redact(&all[i].DeadLetter)
		if all[i].Outcome != Kept {
			s.dead.add([]DeadLetter{all[i].DeadLetter})
		}
	}
	_, err = s.dead.commit(ctx, rows.Delete)
	return all, err
}

func (l *Replayed) keep(reason string) { l.Outcome, l.Reason = Kept, reason }

func (r *replay) letter(p checkpoint.Partition, offset int64) *Replayed {
	letters := r.letters[p]
	if i, found := slices.BinarySearchFunc(letters, offset, func(l *Replayed, offset int64) int { return cmp.Compare(l.Offset, offset) }); found {
		return letters[i]
	}
	return nil
}

// newDecoder returns one that rejects what does not fit, so that the other letters can be applied.
func (r *replay) newDecoder() (*events.Decoder, error) {
	config := r.decoding(r.work)
	config.HaltOnMisfit = false
	return events.NewDecoder(config)
}

func (r *replay) decodeLetters() error {
	decoder, err := r.newDecoder()
	if err != nil {
		return err
	}
	for _, p := range checkpoint.Sorted(r.letters) {
		chunk := events.Chunk{Topic: p.Topic, Partition: p.ID, Sources: r.survey.topicSources(p.Topic)}
		sinks := map[*events.Table]*sink{}
		for _, l := range r.letters[p] {
			chunk.Records = append(chunk.Records, l.record())
		}
		result, err := decoder.Decode(chunk, routeFunc(func(source events.Source) (*events.Table, error) {
			to, err := r.routes.route(p.Topic, source)
			if err != nil || to.rules == nil {
				return nil, err
			}
			if err := r.admit(to); err != nil {
				return nil, err
			}
			k := r.sinks[to.name]
			if err := k.admitted[to.source]; err != nil {
				return nil, &events.Refusal{Reason: err.Error()}
			}
			if r.views[k] == nil {
				r.views[k] = &events.Table{Name: to.name.String(), Schema: k.schema, Options: &k.rules.options}
			}
			sinks[r.views[k]] = k
			return r.views[k], nil
		}))
		if err != nil {
			return err
		}
		if len(result.Halts) > 0 {
			return fmt.Errorf("table %s: offset %d of partition %s: %w", result.Halts[0].Table.Name, result.Halts[0].Offset, p, result.Halts[0].Err)
		}
		for _, reject := range result.Rejects {
			r.letters[p][reject.Record].keep(reject.Reason)
			r.noteLoss(r.letters[p][reject.Record].DeadLetter, false)
		}
		for _, changes := range result.Changes {
			if changes.Truncate {
				r.letter(p, changes.Offset).keep("it truncates the table, which would remove the rows that came after it")
			}
			r.runs[sinks[changes.Table]] = append(r.runs[sinks[changes.Table]], letterRun{p, changes})
		}
	}
	return nil
}

// applyLetters commits the rows that nothing newer stands against. The commit
// names the table's offsets, so it fails if the daemon has applied more since.
func (r *replay) applyLetters(k *sink, runs []letterRun, later *laterRecords) error {
	k.schema = r.views[k].Schema
	present, err := r.countStored(k, runs)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if err := r.addLetters(k, run, later, present); err != nil {
			return err
		}
	}
	if !k.dirty {
		return nil
	}
	unfilled, err := k.flush(r.work, r.lake.Warehouse, r.limits)
	if err != nil {
		return err
	}
	for _, row := range unfilled {
		if !row.deletesNothing {
			r.letter(row.record.source(), row.record.Offset).keep(row.cause.Error())
		}
	}
	to := map[checkpoint.Partition]checkpoint.Position{}
	for p := range r.survey.mark.Offsets {
		if _, has := k.stored[p]; has || k.fed[p] {
			to[p] = r.survey.appliedUpTo(k.name.String(), p)
		}
	}
	return k.writer.Commit(r.work, checkpoint.NewMove(k.stored, to))
}

// addLetters judges a run's rows, and buffers those that are to be applied.
func (r *replay) addLetters(k *sink, run letterRun, later *laterRecords, present storedRows) error {
	batch := rows.Conform(run.Batch, k.schema)
	keys := lake.HashKeys(nil, &batch, k.schema.Key)
	picked, records := events.Changes{}, map[int64]*partialRecord{}
	var picks []rows.Ref
	cells := run.Unchanged
	for row, offset := range run.Offsets {
		var own []events.Cell
		for ; len(cells) > 0 && int(cells[0].Row) == row; cells = cells[1:] {
			own = append(own, cells[0])
		}
		l := r.letter(run.partition, offset)
		if len(run.Unlocated) > 0 {
			l.keep("the table's key is not the source's, so later changes of the row cannot be told; have the source send the row again")
			continue
		}
		outcome, newer := later.judge(k, keys[row], l, batch.Op(row), own)
		if outcome == Applied && present.take(&batch, row) {
			outcome = Present
		}
		if outcome == Kept {
			r.noteLoss(l.DeadLetter, false)
		}
		if l.Outcome != Applied {
			l.Outcome = outcome
		}
		if outcome != Applied {
			continue
		}
		follows := len(picks) > 0 && int(picks[len(picks)-1].Row) == row-1
		for _, cell := range append(own, newer...) {
			cell.Row, cell.Moved = int32(len(picks)), cell.Moved && follows && len(newer) == 0
			picked.Unchanged = append(picked.Unchanged, cell)
		}
		picks, picked.Offsets = append(picks, rows.Ref{Row: int32(row)}), append(picked.Offsets, offset)
		records[offset] = &partialRecord{DeadLetter: l.DeadLetter}
	}
	if len(picks) == 0 {
		return nil
	}
	picked.Batch = rows.Gather([]rows.Batch{batch}, picks)
	if err := r.markRun(r.work, run.partition, picked, records, 0); err != nil {
		return err
	}
	k.add(run.partition, picked, records)
	return nil
}

// storedRows counts the table's rows that equal a letter's, by their JSON.
type storedRows map[string]int

// countStored serves tables without a key, where nothing else shows that a
// record was applied: by a replay that then failed, or when the table was built again.
func (r *replay) countStored(k *sink, runs []letterRun) (storedRows, error) {
	if len(k.schema.Key) > 0 || r.survey.states[k.name.String()].Schema == nil {
		return nil, nil
	}
	counts := storedRows{}
	for _, run := range runs {
		batch := rows.Conform(run.Batch, k.schema)
		for row := range batch.Len {
			counts[string(rows.AppendJSON(nil, &batch, row))] = 0
		}
	}
	var text []byte
	for batch, err := range r.table(k.name).Scan(r.work, k.schema) {
		if err != nil {
			return nil, err
		}
		for row := range batch.Len {
			text = rows.AppendJSON(text[:0], &batch, row)
			if _, wanted := counts[string(text)]; wanted {
				counts[string(text)]++
			}
		}
	}
	return counts, nil
}

func (s storedRows) take(batch *rows.Batch, row int) bool {
	if s == nil {
		return false
	}
	text := string(rows.AppendJSON(nil, batch, row))
	s[text]--
	return s[text] >= 0
}
