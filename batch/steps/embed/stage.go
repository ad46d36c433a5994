package embed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/batch/flow"
	"lakefeed/connectors/embeddings"
	"lakefeed/formats/convert"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text"
)

// sliceBytes is the target size of the vectors in one slice, which is a range of a chunk's rows (flow.Chunk.Slice).
const sliceBytes = 1 << 20

// stage is the step in one run. It cuts chunks into slices, because vectors can be hundreds of times the size of
// their texts.
type stage struct {
	*embedder
	client *embeddings.Client
	to     *rows.Schema
	// requests is the size of the next slice, in requests. It starts at one and doubles up to maxRequests, so that a
	// dry run or an early failure costs little.
	requests    atomic.Int64
	maxRequests int64
}

func (e *embedder) Open(ctx context.Context, _ *flow.Run, from *rows.Schema) (flow.Stage, error) {
	var added []rows.Field
	dimensions := map[string]int{}
	for _, column := range e.columns {
		for _, name := range column.sources {
			if _, err := flow.NamedColumn(from, "sourceColumnNames", name); err != nil && len(from.Fields) > 0 {
				return flow.Stage{}, err
			}
		}
		added = append(added, rows.Field{Name: column.name, Type: flow.VectorType})
		dimensions[column.name] = e.options.Dimension
	}
	to, err := flow.ExtendSchema(from, added...)
	if err != nil {
		return flow.Stage{}, err
	}
	client, err := embeddings.Connect(ctx, e.options)
	if err != nil || len(from.Fields) == 0 {
		return flow.PassThrough(from), err
	}
	const floatBytes = 4
	requestBytes := int64(floatBytes * e.options.Dimension * e.options.BatchSize * len(added))
	s := &stage{embedder: e, client: client, to: to}
	s.maxRequests = max(sliceBytes/requestBytes, int64(e.options.Concurrency))
	s.requests.Store(1)
	return flow.Stage{Schema: to, Pass: s.pass, Memory: s.maxRequests * requestBytes, Dimensions: dimensions}, nil
}

// pass implements flow.Stage.Pass. It runs the piece at once, and emits a piece for each slice of its chunk.
func (s *stage) pass(ctx context.Context, piece flow.Piece, emit flow.Emit) error {
	whole, err := piece()
	if err != nil {
		return err
	}
	// A chunk without rows still gives one slice, which carries its rejects.
	for start := 0; ; {
		requests := s.requests.Load()
		s.requests.Store(min(2*requests, s.maxRequests))
		end := min(start+int(requests)*s.options.BatchSize, whole.Batch.Len)
		slice := whole.Slice(start, end)
		err := emit(func() (*flow.Chunk, error) { return slice, s.apply(ctx, slice) })
		if err != nil || end == whole.Batch.Len {
			return err
		}
		start = end
	}
}

// apply adds the new columns, and rejects the rows that get no vector.
func (s *stage) apply(ctx context.Context, c *flow.Chunk) error {
	extended := rows.Batch{Schema: s.to, Columns: slices.Clone(c.Batch.Columns), Len: c.Batch.Len}
	var all []text.Fault
	for _, column := range s.columns {
		vectors, faults, err := s.embed(ctx, column, &c.Batch)
		if err != nil {
			return fmt.Errorf("embedding-transformer: %w", err)
		}
		field := s.to.Fields[len(extended.Columns)]
		extended.Columns = append(extended.Columns, vectorColumn(field, vectors))
		all = append(all, faults...)
	}
	c.Replace(extended, all)
	return nil
}

// embed returns a vector for each row, which is empty where there is a fault.
func (s *stage) embed(ctx context.Context, column embedding, batch *rows.Batch) ([][]float32, []text.Fault, error) {
	var faults []text.Fault
	addFault := func(row int, err error) {
		faults = append(faults, text.Fault{Row: row, Reason: fmt.Sprintf("column %q: %v", column.name, err)})
	}
	var texts []string
	var textRows []int
	join := column.joiner(batch, s.zone)
	for row := range batch.Len {
		joined, err := join(row)
		if err != nil {
			addFault(row, err)
			continue
		}
		texts = append(texts, joined)
		textRows = append(textRows, row)
	}
	results, err := s.client.Embed(ctx, texts)
	if err != nil {
		return nil, nil, err
	}
	vectors := make([][]float32, batch.Len)
	for i, result := range results {
		vectors[textRows[i]] = result.Vector
		if result.Refusal != nil {
			addFault(textRows[i], result.Refusal)
		}
	}
	return vectors, faults, nil
}

// joiner returns a function that joins a row's source columns into the text to embed.
func (e embedding) joiner(batch *rows.Batch, zone *time.Location) func(row int) (string, error) {
	var sources []arrow.Array
	var printers []convert.Printer
	for _, name := range e.sources {
		at := flow.FindField(batch.Schema.Fields, name)
		sources = append(sources, batch.Columns[at])
		printer := convert.Rules{Zone: zone}.Printer(batch.Schema.Fields[at].Type, batch.Columns[at])
		printers = append(printers, printer)
	}
	return func(row int) (string, error) {
		var parts []string
		empty := true
		for i, source := range sources {
			var value string
			if !source.IsNull(row) {
				value = string(printers[i](nil, row))
			} else if !e.nullAsEmpty && !e.skipEmpty {
				return "", fmt.Errorf("%q is null, and neither nullAsEmptyString nor skipEmptyValue is set",
					e.sources[i])
			}
			if !utf8.ValidString(value) {
				return "", fmt.Errorf("%q is not UTF-8", e.sources[i])
			}
			empty = empty && value == ""
			if value == "" && e.skipEmpty {
				continue
			}
			if e.withNames {
				value = e.sources[i] + e.nameDelimiter + value
			}
			parts = append(parts, value)
		}
		if empty {
			return "", errors.New("there is no text to embed")
		}
		return strings.Join(parts, e.delimiter), nil
	}
}

func vectorColumn(field rows.Field, vectors [][]float32) arrow.Array {
	column := &columns.New([]rows.Field{field})[0]
	for _, vector := range vectors {
		for _, value := range vector {
			column.Members[0].AppendFloat(float64(value))
		}
		column.AppendNested()
	}
	return column.Array(field.Type)
}
