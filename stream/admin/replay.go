package admin

// This file reads the dead letters and decodes them. replay_later.go finds out what has happened to their rows since,
// replay_judge.go decides which letters those changes supersede, and replay_apply.go commits the others.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/internal/retry"
	"lakefeed/lake"
	"lakefeed/lake/backfill"
	"lakefeed/stream"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/partial"
	"lakefeed/stream/internal/sink"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/route"
)

// maxReplayBytes bounds the letters of one replay, which holds them all in memory.
const maxReplayBytes = 256 << 20

// replayRetries starts a replay again when the daemon has committed to one of its tables meanwhile.
var replayRetries = retry.Policy{FirstWait: 10 * time.Millisecond, MaxAttempts: 3, Retryable: lake.IsConflict}

// Outcome is what a replay made of a dead letter.
type Outcome string

// A letter that is Kept stays in the dead-letter table, and the others leave it.
const (
	Applied Outcome = "applied"
	// Superseded means that a later record has changed the row.
	Superseded Outcome = "superseded"
	// Present means that the table, which has no key, already has the very same row.
	Present Outcome = "present"
	// NoEffect means that the record makes no row, as when its table is excluded.
	NoEffect Outcome = "no effect"
	Kept     Outcome = "kept"
)

// Replayed is a dead letter after a replay. Its Reason says why one is Kept.
type Replayed struct {
	deadletter.Letter
	Outcome Outcome
}

func (l *Replayed) keep(reason string) {
	l.Outcome = Kept
	l.Reason = reason
}

// replay is one attempt.
type replay struct {
	pipeline *stream.Pipeline
	survey   *survey.Survey
	sinks    sink.Lake
	losses   *partial.Losses
	// letters holds the dead letters that may be applied, in offset order.
	letters map[checkpoint.Partition][]*Replayed
	tables  map[string]*replayTable
}

// replayTable is a table that some letters lead to.
type replayTable struct {
	loaded survey.Table
	rules  *route.Rules
	sink   *sink.Sink
	source checkpoint.Source
	// decoded is the decoder's copy, with the schema as the letters extend it.
	decoded events.Table
	// runs holds the letters' rows, in offset order for each partition.
	runs []letterRun
}

type letterRun struct {
	events.Changes
	partition checkpoint.Partition
}

// Replay applies the dead letters that the present configuration can read, of one topic or, for "", of all.
// It may be run again after any failure.
func Replay(ctx context.Context, p *stream.Pipeline, topic string) ([]Replayed, error) {
	replayed, err := retry.Get(ctx, replayRetries, func() ([]Replayed, error) { return replayOnce(ctx, p, topic) })
	if lake.IsConflict(err) {
		return nil, p.Wrap(fmt.Errorf("the daemon keeps committing to the table; stop it for the replay: %w", err))
	}
	return replayed, p.Wrap(err)
}

func replayOnce(ctx context.Context, p *stream.Pipeline, topic string) ([]Replayed, error) {
	all, err := readLetters(ctx, p, topic)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	r, err := newReplay(ctx, p)
	if err != nil {
		return nil, err
	}
	defer r.close()
	if err := r.selectLetters(ctx, all); err != nil {
		return nil, err
	}
	if err := r.decodeLetters(ctx); err != nil {
		return nil, err
	}
	later, err := r.readLaterRecords(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(r.tables)) {
		if err := r.apply(ctx, r.tables[name], later); err != nil {
			return nil, err
		}
	}
	return all, r.removeSettled(ctx, all)
}

// readLetters returns the dead letters in the order of their partitions and offsets.
func readLetters(ctx context.Context, p *stream.Pipeline, topic string) ([]Replayed, error) {
	var all []Replayed
	var size int64
	for letter, err := range deadletter.Read(ctx, p.Destination().Warehouse, p.Name, topic) {
		if err != nil {
			return nil, err
		}
		size += letter.Size()
		if size > maxReplayBytes {
			return nil, errors.New("the dead letters are over the 256 MiB that one replay takes; pick one topic " +
				"with --topic, or remove the table that they belong to, so that it is built again")
		}
		all = append(all, Replayed{Letter: letter, Outcome: NoEffect})
	}
	slices.SortFunc(all, func(a, b Replayed) int {
		return cmp.Or(a.From().Compare(b.From()), cmp.Compare(a.Offset, b.Offset))
	})
	return all, nil
}

func newReplay(ctx context.Context, p *stream.Pipeline) (*replay, error) {
	s, err := p.Survey(ctx)
	if err != nil {
		return nil, err
	}
	to := p.Destination()
	r := &replay{
		pipeline: p, survey: s,
		sinks:   sink.Lake{Warehouse: to.Warehouse, Jobs: backfill.NewWatcher(to.Store, p.Lake.Format, nil)},
		letters: map[checkpoint.Partition][]*Replayed{},
		tables:  map[string]*replayTable{},
	}
	r.losses = partial.NewLosses(&partial.History{Survey: s, Reader: p.NewEventReader(ctx), SchemaOf: r.schemaOf})
	return r, nil
}

func (r *replay) close() {
	for _, table := range r.tables {
		table.sink.Close()
	}
}

func (r *replay) schemaOf(name lake.Name) *rows.Schema {
	if table := r.tables[name.String()]; table != nil && table.decoded.Schema != nil {
		return table.decoded.Schema
	}
	return r.survey.Schema(name)
}

// selectLetters adds the letters below the low mark to r.letters, and marks the others in all as Kept.
func (r *replay) selectLetters(ctx context.Context, all []Replayed) error {
	for i := range all {
		letter := &all[i]
		if letter.Offset >= r.survey.Mark.Offsets[letter.From()].Next {
			letter.keep("the pipeline has yet to read past this record, and may apply it itself")
			continue
		}
		if err := r.restoreWithheld(ctx, &letter.Letter); err != nil {
			return err
		}
		r.letters[letter.From()] = append(r.letters[letter.From()], letter)
	}
	return nil
}

// restoreWithheld gives a letter whose value was withheld its bytes again, if the source still has its record.
func (r *replay) restoreWithheld(ctx context.Context, letter *deadletter.Letter) error {
	p := letter.From()
	log := r.survey.Logs[p]
	if !letter.IsWithheld() || letter.Offset < log.Start || letter.Offset >= log.Stable {
		return nil
	}
	return r.survey.Reread(ctx, p, letter.Offset, letter.Offset+1, func(chunk events.Chunk) error {
		for _, record := range chunk.Records {
			if record.Timestamp == letter.Timestamp.UnixMilli() {
				*letter = deadletter.New(p, record, letter.Reason)
			}
		}
		return nil
	})
}

// letterAt returns the selected letter of a record, or nil.
func (r *replay) letterAt(p checkpoint.Partition, offset int64) *Replayed {
	letters := r.letters[p]
	i, found := slices.BinarySearchFunc(letters, offset, func(l *Replayed, offset int64) int {
		return cmp.Compare(l.Offset, offset)
	})
	if !found {
		return nil
	}
	return letters[i]
}

func (r *replay) decodeLetters(ctx context.Context) error {
	decoder, err := events.NewDecoder(tolerantDecoding(ctx, r.pipeline))
	if err != nil {
		return err
	}
	for _, p := range checkpoint.Sorted(r.letters) {
		chunk := events.Chunk{Topic: p.Topic, Partition: p.ID, Sources: r.survey.TopicSources(p.Topic)}
		for _, letter := range r.letters[p] {
			chunk.Records = append(chunk.Records, letter.AsRecord())
		}
		tables := route.TablesFunc(func(source checkpoint.Source) (*events.Table, error) {
			return r.route(ctx, p.Topic, source)
		})
		result, err := decoder.Decode(chunk, tables)
		if err != nil {
			return err
		}
		if err := r.takeResult(p, result); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) route(ctx context.Context, topic string, source checkpoint.Source) (*events.Table, error) {
	to, err := r.pipeline.Routes.Route(topic, source)
	if to.Dropped() {
		return nil, err
	}
	table, err := r.open(ctx, to)
	if err != nil {
		return nil, err
	}
	table.source, err = to.Admit(table.source)
	if err != nil {
		return nil, &events.Refusal{Reason: err.Error()}
	}
	return &table.decoded, nil
}

func (r *replay) open(ctx context.Context, to route.Destination) (*replayTable, error) {
	name := to.Table.String()
	if table := r.tables[name]; table != nil {
		return table, nil
	}
	loaded, err := r.survey.Load(ctx, []lake.Name{to.Table})
	if err != nil {
		return nil, err
	}
	destination, err := sink.New(ctx, r.sinks, loaded[0], to.Rules)
	if err != nil {
		return nil, err
	}
	table := &replayTable{
		loaded: loaded[0], rules: to.Rules, sink: destination,
		source:  r.survey.SourceOf(name, loaded[0].Offsets),
		decoded: events.Table{Name: name, Schema: destination.Schema, Options: &to.Rules.Options},
	}
	r.tables[name] = table
	return table, destination.Open(ctx)
}

func (r *replay) takeResult(p checkpoint.Partition, result events.Result) error {
	if len(result.Halts) > 0 {
		halt := result.Halts[0]
		return fmt.Errorf("table %s: offset %d of partition %s: %w", halt.Table.Name, halt.Offset, p, halt.Err)
	}
	for _, reject := range result.Rejects {
		letter := r.letters[p][reject.Record]
		letter.keep(reject.Reason)
		r.losses.Add(letter.Letter)
	}
	for _, run := range result.Changes {
		if run.Truncate {
			r.letterAt(p, run.Offset).keep("it truncates the table, which would remove the rows that came after it")
		}
		table := r.tables[run.Table.Name]
		table.runs = append(table.runs, letterRun{Changes: run, partition: p})
	}
	return nil
}

// appliedUpTo returns how far a table had applied a partition when the replay opened it.
func (r *replay) appliedUpTo(table *replayTable, p checkpoint.Partition) checkpoint.Position {
	name := table.loaded.Name.String()
	state := checkpoint.State{Mark: r.survey.Mark, Tables: map[string]checkpoint.Table{name: table.loaded.Checkpoint()}}
	return state.AppliedUpTo(name, p)
}

// removeSettled deletes all but the Kept letters from the dead-letter table. It also redacts the letters in all.
func (r *replay) removeSettled(ctx context.Context, all []Replayed) error {
	p := r.pipeline
	redactor := deadletter.NewRedactor(p.Routes, p.NewEventReader(ctx))
	var settled []deadletter.Letter
	for i := range all {
		// A restored letter is shown to the user, and so must lose its dropped values again.
		redactor.Redact(&all[i].Letter)
		if all[i].Outcome != Kept {
			settled = append(settled, all[i].Letter)
		}
	}
	table := p.Destination().Warehouse.Table(deadletter.TableName(p.Name))
	writer, err := deadletter.Open(ctx, table, p.Routes.Defaults().Layout.Deletes)
	if err != nil {
		return err
	}
	defer writer.Close()
	return writer.Remove(ctx, settled)
}
