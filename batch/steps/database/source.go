package database

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/connectors/database"
	"lakefeed/formats/convert/sqlrows"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// chunkBytes is about how much of the database's answer makes one chunk.
const chunkBytes = 512 << 10

// Source reads tables and queries that all have the same columns. Call Add at least once before any other method.
type Source struct {
	run     *flow.Run
	schema  *rows.Schema
	results []result
}

// result is the rows of one table or query.
type result struct {
	// name is for messages, and is part of a window's tag.
	name      string
	isMySQL   bool
	selection database.Selection
	snapshot  *database.Snapshot
	*database.Plan
	// columns are the plan's, with distinct names.
	columns []sqlrows.Column
	// estimatedRows is 0 if it is not known.
	estimatedRows int64
}

// NewSource returns a source without tables.
func NewSource(r *flow.Run) *Source { return &Source{run: r} }

// Add plans the reading of one more table or query, from a snapshot of the database at the given address.
func (s *Source) Add(
	ctx context.Context, db database.Config, snapshot *database.Snapshot, selection database.Selection,
) (err error) {
	added := result{
		name:      fmt.Sprintf("%s, query %d", db, len(s.results)+1),
		isMySQL:   db.Kind == database.MySQL,
		selection: selection,
		snapshot:  snapshot,
	}
	t := selection.Table
	if t != nil {
		added.name = fmt.Sprintf("%s, table %s", db, t)
		if selection.Where == "" && selection.Window.Column == "" {
			added.estimatedRows = t.Rows
		}
		if t.Caveat != "" {
			s.run.Notes.Addf("%s: %s", t, t.Caveat)
		}
	}
	added.Plan, err = snapshot.Plan(ctx, selection)
	if err != nil {
		return fmt.Errorf("%s: %w", added.name, err)
	}
	// A sync tries to split every table, though its script has not asked for that.
	if added.Unsplit != "" && !s.run.IsDatabaseSync {
		s.run.Notes.Addf("%s is not split, because %s", t, added.Unsplit)
	}
	added.nameColumns()
	if err := s.mergeSchema(added); err != nil {
		return err
	}
	// The ranges of one table have no order to keep.
	if len(added.Parts) > 1 {
		s.run.Unordered = true
	}
	s.results = append(s.results, added)
	return nil
}

// nameColumns fills in columns. A join can repeat a name, and an expression can lack one.
func (r *result) nameColumns() {
	for i, column := range r.Columns {
		isTaken := slices.ContainsFunc(r.columns, func(c sqlrows.Column) bool { return c.Name == column.Name })
		if isTaken || column.Name == "?column?" || column.Name == "" {
			column.Name = fmt.Sprintf("col%d", i)
		}
		r.columns = append(r.columns, sqlrows.Column(column))
	}
}

// mergeSchema takes the schema of the first result, and checks that each later one has it too.
func (s *Source) mergeSchema(added result) error {
	schema := flow.NewSchema(sqlrows.Fields(added.columns))
	switch {
	case s.schema == nil:
		for _, at := range added.Key {
			schema.Key = append(schema.Key, schema.Fields[at].ID)
		}
		s.schema = schema
	case !slices.EqualFunc(schema.Fields, s.schema.Fields, rows.Field.Equal):
		return fmt.Errorf("%s has the columns %s, and %s has %s: "+
			"choose the same ones with column, or copy each table to its own place with tables",
			s.results[0].name, typedNames(s.schema), added.name, typedNames(schema))
	default:
		s.schema.Key = nil // a key's value may be in both tables
	}
	return nil
}

func typedNames(schema *rows.Schema) string {
	var all []string
	for _, field := range schema.Fields {
		all = append(all, fmt.Sprintf("%q %v", field.Name, field.Type))
	}
	return strings.Join(all, ", ")
}

func (s *Source) String() string {
	if more := len(s.results) - 1; more > 0 {
		return fmt.Sprintf("%s, and %d more", s.results[0].name, more)
	}
	return s.results[0].name
}

// Schema implements flow.Source.
func (s *Source) Schema() *rows.Schema { return s.schema }

// Window implements flow.WindowedSource.
func (s *Source) Window() *flow.Window {
	if slices.ContainsFunc(s.results, func(r result) bool { return r.selection.Window.Column == "" }) {
		return nil
	}
	first := s.results[0].selection
	column, _ := first.Table.Column(first.Window.Column)
	return &flow.Window{
		Tag:       s.windowTag(),
		Column:    column.Name,
		Position:  flow.FindField(s.schema.Fields, column.Name),
		From:      first.Window.From,
		To:        first.Window.To,
		ParseTime: first.Window.Time,
	}
}

// windowTag hashes the tables and the window. The tag is stored in file names, so its inputs must never change.
func (s *Source) windowTag() [8]byte {
	hash := sha256.New()
	for _, r := range s.results {
		window := r.selection.Window
		fmt.Fprintf(hash, "%q %q %q %q %q %q\n",
			r.name, r.selection.Columns, r.selection.Where, window.Column, window.From, window.To)
	}
	return [8]byte(hash.Sum(nil))
}

// Survey implements flow.Source. It measures in rows.
func (s *Source) Survey(_ context.Context, visit func(string, int64)) error {
	for _, r := range s.results {
		visit("", r.estimatedRows)
	}
	return nil
}

// Splits implements flow.Source. Each is a query, a table, or a range of a table's keys.
func (s *Source) Splits(ctx context.Context) iter.Seq2[flow.Split, error] {
	return func(yield func(flow.Split, error) bool) {
		for _, r := range s.results {
			for _, part := range r.Parts {
				// Splits take connections in their order, so that none waits for one that a later split holds.
				lease, err := r.snapshot.Lease(ctx)
				reader := &partReader{run: s.run, schema: s.schema, result: r, part: part, lease: lease}
				if !yield(flow.Split{Memory: splitMemory, Read: reader.read}, err) || err != nil {
					return
				}
			}
		}
	}
}

// splitMemory allows four chunks, beyond those in flight, for the connection and the chunk being built.
func splitMemory(depth int) int64 { return int64(depth+4) * chunkBytes }

// partReader reads one split.
type partReader struct {
	run    *flow.Run
	schema *rows.Schema
	result result
	part   database.Part
	lease  database.Lease
	// emitted counts the rows so far.
	emitted int64
}

func (p *partReader) read(ctx context.Context, emit flow.Emit) error {
	builder := sqlrows.NewBuilder(p.result.columns, p.schema)
	err := p.lease.Scan(ctx, p.part.Statement, p.result.Columns, func(values [][]byte) error {
		builder.Add(values)
		if builder.Bytes() < chunkBytes {
			return nil
		}
		return emit(p.takePiece(builder))
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("reading %s: %w", p.result.name, err)
	case builder.Bytes() > 0:
		return emit(p.takePiece(builder))
	}
	return nil
}

// takePiece empties the builder. The piece rejects the rows whose values did not fit their types.
func (p *partReader) takePiece(builder *sqlrows.Builder) flow.Piece {
	before := p.emitted
	size := builder.Bytes()
	batch, misfits := builder.Take()
	p.emitted += int64(batch.Len)
	p.run.Progress.Done.Add(int64(batch.Len))
	p.run.ObjectBytes.Add(size)
	return func() (*flow.Chunk, error) {
		c := &flow.Chunk{Batch: batch, Object: p.result.name, Bytes: size}
		c.Locate = func(row int) (string, int64) { return p.part.Range, before + int64(row) + 1 }
		faults := make([]text.Fault, len(misfits))
		for i, misfit := range misfits {
			faults[i] = text.Fault(misfit)
		}
		c.Reject(faults)
		return c, nil
	}
}
