package flow

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"lakefeed/formats/rows"
)

// Transform is a transformer, with the type of its step for messages.
type Transform struct {
	Type        string
	Transformer Transformer
}

// apply opens the transformer, and returns a source of the transformed rows.
func (t Transform) apply(ctx context.Context, r *Run, from Source) (Source, error) {
	stage, err := t.Transformer.Open(ctx, r, from.Schema())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.Type, err)
	}
	return &transformedSource{Source: from, stage: stage}, nil
}

type transformedSource struct {
	Source
	stage Stage
}

func (t *transformedSource) Schema() *rows.Schema { return t.stage.Schema }

func (t *transformedSource) Splits(ctx context.Context) iter.Seq2[Split, error] {
	return func(yield func(Split, error) bool) {
		for split, err := range t.Source.Splits(ctx) {
			if !yield(t.wrap(split), err) {
				return
			}
		}
	}
}

// wrap sends a split's pieces through the stage.
func (t *transformedSource) wrap(split Split) Split {
	return Split{
		Memory: func(depth int) int64 {
			return split.Memory(depth) + int64(depth)*t.stage.Memory
		},
		Read: func(ctx context.Context, emit Emit) error {
			return split.Read(ctx, func(piece Piece) error { return t.stage.Pass(ctx, piece, emit) })
		},
	}
}

// Then returns a piece that also applies change to its chunk.
func (p Piece) Then(change func(*Chunk) error) Piece {
	return func() (*Chunk, error) {
		chunk, err := p()
		if err != nil {
			return nil, err
		}
		return chunk, change(chunk)
	}
}

// PassThrough returns a stage that changes nothing. It is for an empty input, whose columns are unknown.
func PassThrough(from *rows.Schema) Stage {
	pass := func(_ context.Context, piece Piece, emit Emit) error { return emit(piece) }
	return Stage{Schema: from, Pass: pass}
}

// Untransformed returns the reader's own source, from below any transformers.
func Untransformed(from Source) Source {
	if transformed, ok := from.(*transformedSource); ok {
		return Untransformed(transformed.Source)
	}
	return from
}

// VectorDimension returns the length of the vectors in a column that a transformer adds, or 0 if it is not known.
func VectorDimension(from Source, column string) int {
	transformed, ok := from.(*transformedSource)
	if !ok {
		return 0
	}
	return cmp.Or(transformed.stage.Dimensions[column], VectorDimension(transformed.Source, column))
}
