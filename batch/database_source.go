package batch

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"lakefeed/connectors/database"
	"lakefeed/formats/convert/sqlrows"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

const databaseChunkBytes = 512 << 10

// databaseSource is tables and queries that all have the same columns.
type databaseSource struct {
	run     *run
	fields  *rows.Schema
	results []databaseResult
}

// databaseResult is the rows of one table or query.
type databaseResult struct {
	name     string
	wanted   database.Selection
	snapshot *database.Snapshot
	*database.Plan
	columns []sqlrows.Column
	// estimate counts the rows, and is 0 if that is not known.
	estimate int64
}

func (s *databaseSource) add(ctx context.Context, at database.Config, snapshot *database.Snapshot, wanted database.Selection) (err error) {
	t := wanted.Table
	result := databaseResult{wanted: wanted, snapshot: snapshot}
	result.name = fmt.Sprintf("%s, query %d", at, len(s.results)+1)
	if t != nil {
		result.name = fmt.Sprintf("%s, table %s", at, t)
		if wanted.Where == "" && wanted.Window.Column == "" {
			result.estimate = t.Rows
		}
		if t.Caveat != "" {
			s.run.notes = append(s.run.notes, fmt.Sprintf("%s: %s", t, t.Caveat))
		}
	}
	if result.Plan, err = snapshot.Plan(ctx, wanted); err != nil {
		return fmt.Errorf("%s: %w", result.name, err)
	}
	if result.Unsplit != "" && s.run.sync == nil {
		s.run.notes = append(s.run.notes, fmt.Sprintf("%s is not split, because %s", t, result.Unsplit))
	}
	for i, column := range result.Columns {
		// Expressions without a name of their own, and joins, repeat names.
		if slices.ContainsFunc(result.columns, func(c sqlrows.Column) bool { return c.Name == column.Name }) || column.Name == "?column?" || column.Name == "" {
			column.Name = fmt.Sprintf("col%d", i)
		}
		result.columns = append(result.columns, sqlrows.Column(column))
	}

	fields := newSchema(sqlrows.Fields(result.columns))
	switch {
	case s.fields == nil:
		for _, at := range result.Key {
			fields.Key = append(fields.Key, fields.Fields[at].ID)
		}
		s.fields = fields
	case !slices.EqualFunc(fields.Fields, s.fields.Fields, rows.Field.Equal):
		return fmt.Errorf("%s has the columns %s, and %s has %s: choose the same ones with column, or copy each table to its own place with tables",
			s.results[0].name, typedNames(s.fields), result.name, typedNames(fields))
	default:
		s.fields.Key = nil // two tables may have the same key
	}
	// Ranges of one table have no order to keep.
	s.run.unordered = s.run.unordered || len(result.Parts) > 1
	s.results = append(s.results, result)
	return nil
}

func typedNames(schema *rows.Schema) string {
	var all []string
	for _, field := range schema.Fields {
		all = append(all, fmt.Sprintf("%q %v", field.Name, field.Type))
	}
	return strings.Join(all, ", ")
}

func (s *databaseSource) String() string {
	if more := len(s.results) - 1; more > 0 {
		return fmt.Sprintf("%s, and %d more", s.results[0].name, more)
	}
	return s.results[0].name
}

func (s *databaseSource) schema() *rows.Schema { return s.fields }

func (s *databaseSource) survey(_ context.Context, visit func(string, int64)) error {
	for _, result := range s.results {
		visit("", result.estimate)
	}
	return nil
}

func (s *databaseSource) splits(ctx context.Context) iter.Seq2[split, error] {
	memory := func(depth int) int64 { return int64(depth+4) * databaseChunkBytes }
	return func(yield func(split, error) bool) {
		for _, result := range s.results {
			for _, part := range result.Parts {
				// Leased in order, so that a split never waits for the connection of a later one.
				lease, err := result.snapshot.Lease(ctx)
				read := func(ctx context.Context, emit func(piece) error) error { return s.read(ctx, lease, result, part, emit) }
				if !yield(split{memory: memory, read: read}, err) || err != nil {
					return
				}
			}
		}
	}
}

func (s *databaseSource) read(ctx context.Context, lease database.Lease, result databaseResult, part database.Part, emit func(piece) error) error {
	builder := sqlrows.NewBuilder(result.columns, s.fields)
	var emitted int64
	flush := func() error {
		before, size := emitted, builder.Bytes()
		batch, misfits := builder.Take()
		emitted += int64(batch.Len)
		s.run.progress.Done.Add(int64(batch.Len))
		s.run.objectBytes.Add(size)
		return emit(func() (*chunk, error) {
			c := &chunk{batch: batch, object: result.name, bytes: size}
			c.place = func(row int) (string, int64) { return part.Range, before + int64(row) + 1 }
			faults := make([]text.Fault, len(misfits))
			for i, misfit := range misfits {
				faults[i] = text.Fault(misfit)
			}
			c.reject(faults, batch)
			return c, nil
		})
	}
	err := lease.Scan(ctx, part.Statement, result.Columns, func(values [][]byte) error {
		if builder.Add(values); builder.Bytes() < databaseChunkBytes {
			return nil
		}
		return flush()
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("reading %s: %w", result.name, err)
	case builder.Bytes() > 0:
		return flush()
	}
	return nil
}
