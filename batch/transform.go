package batch

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"lakefeed/batch/script"
	"lakefeed/formats/rows"
)

// transformer is a checked step that adds columns to each row.
type transformer interface {
	open(ctx context.Context, r *run, from *rows.Schema) (stage, error)
}

// stage is a transformer in one run.
type stage struct {
	to *rows.Schema
	// pass hands a piece on to emit, as one piece or several, on the goroutine of its split.
	pass func(ctx context.Context, work piece, emit func(piece) error) error
	// memory is what the stage adds to each piece under way.
	memory int64
}

// withTransformers returns a reader of the rows as the steps leave them.
func (j *Job) withTransformers(from reader, steps []script.Step) reader {
	for _, step := range steps {
		switch step.Type {
		case "json-extracting":
			from = transformedReader{from, step.Type, j.newExtractor(step.Parameter)}
		case "embedding-transformer":
			from = transformedReader{from, step.Type, j.newEmbedder(step.Parameter)}
		default:
			refuse(step, "transformer", []string{"json-extracting", "embedding-transformer"})
		}
	}
	return from
}

type transformedReader struct {
	from reader
	name string
	step transformer
}

func (t transformedReader) open(ctx context.Context, r *run) (source, error) {
	from, err := t.from.open(ctx, r)
	if err != nil || from.schema() == nil {
		return from, err
	}
	opened, err := t.step.open(ctx, r, from.schema())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.name, err)
	}
	return &transformedSource{from, opened}, nil
}

type transformedSource struct {
	source
	stage stage
}

func (t *transformedSource) schema() *rows.Schema { return t.stage.to }

func (t *transformedSource) splits(ctx context.Context) iter.Seq2[split, error] {
	return func(yield func(split, error) bool) {
		for inner, err := range t.source.splits(ctx) {
			outer := inner
			outer.memory = func(depth int) int64 { return inner.memory(depth) + int64(depth)*t.stage.memory }
			outer.read = func(ctx context.Context, emit func(piece) error) error {
				return inner.read(ctx, func(work piece) error { return t.stage.pass(ctx, work, emit) })
			}
			if !yield(outer, err) {
				return
			}
		}
	}
}

// unchanged is the stage for an input that does not tell its columns, because it is empty.
func unchanged(from *rows.Schema) stage {
	return stage{to: from, pass: func(_ context.Context, work piece, emit func(piece) error) error { return emit(work) }}
}

// extended returns the schema with more columns at its end.
func extended(from *rows.Schema, added ...rows.Field) (*rows.Schema, error) {
	to := &rows.Schema{Fields: slices.Clone(from.Fields), Key: from.Key, LastID: from.LastID}
	for _, field := range withIDs(added, &to.LastID) {
		if findField(to.Fields, field.Name) >= 0 {
			return nil, fmt.Errorf("there is a column %q already: give the new one another name", field.Name)
		}
		to.Fields = append(to.Fields, field)
	}
	return to, nil
}

// sourceColumn finds the column that a parameter names.
func sourceColumn(from *rows.Schema, parameter, name string) (int, error) {
	at := findField(from.Fields, name)
	if at < 0 {
		return at, fmt.Errorf("%s names %q, which is not among the columns %s", parameter, name, fieldNames(from.Fields))
	}
	return at, nil
}
