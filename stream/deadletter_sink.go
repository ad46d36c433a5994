package stream

import (
	"context"
	"fmt"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// deadLetterBytes is how much of them waits in memory before it forces a commit.
const deadLetterBytes = 8 * mebibyte

// deadLetters writes a session's dead letters. They are committed before the
// tables, so after a crash some are met again; the table's key makes those
// replace themselves. Offsets could not: which records fail can depend on the
// order in which partitions shaped a schema, so one may fail only the second time.
type deadLetters struct {
	writer lake.Writer
	schema *rows.Schema

	buffer   []DeadLetter
	buffered int64
	// rehearsed counts the letters that a rehearsal would have made. The buffer has only the first.
	rehearsed int
}

func deadLetterName(pipeline string) lake.Name {
	return lake.Name{Database: deadLetterDatabase, Table: pipeline}
}

// loadDeadLetters returns the schema of a dead-letter table, or nil if it does not exist.
func loadDeadLetters(ctx context.Context, table lake.Table) (*rows.Schema, error) {
	state, err := table.Load(ctx)
	if err != nil || state.Schema == nil {
		return nil, err
	}
	for _, field := range deadLetterSchema.Fields {
		if i := state.Schema.Index(field.ID); i < 0 || !state.Schema.Fields[i].Type.Equal(field.Type) {
			return nil, fmt.Errorf("the table at %s has lost its column %s of type %s; move that table away", table.Describe().Location, field.Name, field.Type)
		}
	}
	keyed := *state.Schema
	keyed.Key = deadLetterSchema.Key
	return &keyed, nil
}

func (p *Pipeline) openDeadLetters(ctx context.Context, table lake.Table) (*deadLetters, error) {
	schema, err := loadDeadLetters(ctx, table)
	if err != nil {
		return nil, err
	}
	if schema == nil {
		schema = deadLetterSchema
	}
	writer, err := table.NewWriter(ctx, lake.Layout{Deletes: p.routes.base.layout.Deletes})
	if err != nil {
		return nil, err
	}
	return &deadLetters{writer: writer, schema: schema}, nil
}

func (d *deadLetters) add(letters []DeadLetter) {
	for _, letter := range letters {
		d.buffer, d.buffered = append(d.buffer, letter), d.buffered+letter.size()
	}
}

func (d *deadLetters) rehearse(letters []DeadLetter) {
	if d.rehearsed == 0 && len(letters) > 0 {
		d.buffer = letters[:1]
	}
	d.rehearsed += len(letters)
}

func (d *deadLetters) full() bool { return d.buffered >= deadLetterBytes }

// commit stores or deletes the buffered letters, and returns how many they were.
func (d *deadLetters) commit(ctx context.Context, op rows.Op) (int64, error) {
	letters := d.buffer
	if len(letters) == 0 {
		return 0, nil
	}
	d.buffer, d.buffered = nil, 0
	batch := deadLetterBatch(letters)
	batch.Ops = slices.Repeat([]rows.Op{op}, batch.Len)
	if err := d.writer.Write(ctx, []rows.Batch{rows.Conform(batch, d.schema)}); err != nil {
		return 0, err
	}
	move := checkpoint.NewMove(nil, nil)
	move.Reset = true
	return int64(len(letters)), d.writer.Commit(ctx, move)
}
