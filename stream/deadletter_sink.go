package stream

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// deadLetterBytes is how much of them waits in memory before it forces a commit.
const deadLetterBytes = 8 * mebibyte

// deadLetters writes a session's dead letters. They are committed before the
// tables, so after a crash some are met again. Which records fail can depend on
// the order in which partitions shaped a schema, so those are recognised one by
// one: skipping by offset could lose a record that fails only the second time.
type deadLetters struct {
	table   lake.Table
	writer  lake.Writer
	schema  *rows.Schema
	started map[checkpoint.Partition]checkpoint.Position
	// opened is the table's offsets when the session began, and stored what the next commit builds on.
	opened, stored checkpoint.Offsets
	// reset is set while the table has no offsets to trust; its rows are then the only record.
	reset bool
	// known is read from the table when first needed.
	known map[xxh3.Uint128]struct{}

	buffer   []DeadLetter
	buffered int64
}

func (p *Pipeline) deadLetterName() lake.Name {
	return lake.Name{Database: deadLetterDatabase, Table: p.Name}
}

// loadDeadLetters returns the pipeline's dead-letter table, which need not exist.
func (p *Pipeline) loadDeadLetters(ctx context.Context) (lake.Table, lake.State, error) {
	table := p.table(p.deadLetterName())
	state, err := table.Load(ctx)
	if err != nil || state.Schema == nil {
		return table, state, err
	}
	for _, field := range deadLetterSchema.Fields {
		if i := state.Schema.Index(field.ID); i < 0 || !state.Schema.Fields[i].Type.Equal(field.Type) {
			return nil, state, fmt.Errorf("table %s has lost its column %s of type %s; move that table away", p.deadLetterName(), field.Name, field.Type)
		}
	}
	return table, state, nil
}

func (s *session) openDeadLetters() (*deadLetters, error) {
	table, state, err := s.loadDeadLetters(s.work)
	if err != nil {
		return nil, err
	}
	d := &deadLetters{table: table, schema: state.Schema, started: s.started, opened: state.Offsets, stored: state.Offsets, reset: state.Lost != nil}
	if d.schema == nil {
		d.schema = deadLetterSchema
	}
	d.writer, err = table.NewWriter(s.work, lake.Layout{})
	return d, err
}

func (d *deadLetters) add(ctx context.Context, letters []DeadLetter) error {
	for _, letter := range letters {
		if letter.Offset < d.opened[letter.source()].Next || d.reset {
			if err := d.readKnown(ctx); err != nil {
				return err
			}
		}
		if len(d.known) > 0 {
			if _, repeated := d.known[letter.identity()]; repeated {
				continue
			}
		}
		d.buffer, d.buffered = append(d.buffer, letter), d.buffered+letter.size()
	}
	return nil
}

func (d *deadLetters) readKnown(ctx context.Context) error {
	if d.known != nil {
		return nil
	}
	d.known = map[xxh3.Uint128]struct{}{}
	for letter, err := range scanDeadLetters(ctx, d.table) {
		if err != nil {
			return err
		}
		if began, owned := d.started[letter.source()]; owned && letter.Offset >= began.Next {
			d.known[letter.identity()] = struct{}{}
		}
	}
	return nil
}

func (d *deadLetters) full() bool { return d.buffered >= deadLetterBytes }

// commit stores the buffered letters and returns how many they were.
func (d *deadLetters) commit(ctx context.Context, positions map[checkpoint.Partition]checkpoint.Position) (int64, error) {
	letters := d.buffer
	if len(letters) == 0 {
		return 0, nil
	}
	d.buffer, d.buffered = nil, 0
	to := map[checkpoint.Partition]checkpoint.Position{}
	for i := range letters {
		p := letters[i].source()
		if to[p] = positions[p]; d.stored[p].Next > to[p].Next && d.stored[p].Origin == to[p].Origin {
			to[p] = d.stored[p].Position
		}
	}
	move := checkpoint.NewMove(d.stored, to)
	move.Reset = d.reset
	if err := d.writer.Write(ctx, []rows.Batch{rows.Conform(deadLetterBatch(letters), d.schema)}); err != nil {
		return 0, err
	}
	if err := d.writer.Commit(ctx, move); err != nil {
		return 0, err
	}
	d.stored = move.Seen()
	return int64(len(letters)), nil
}
