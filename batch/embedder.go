package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/batch/script"
	"lakefeed/connectors/embeddings"
	"lakefeed/formats/convert"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text"
)

const (
	// maxDimension is the most that Milvus stores.
	maxDimension = 32768
	// maxNumbersInFlight bounds the memory of the replies under way.
	maxNumbersInFlight = 2 << 20
	usualRequests      = 4
	bailianKeyVariable = "DASHSCOPE_API_KEY"
)

var vectorType = rows.Type{Kind: rows.List, Fields: []rows.Field{{Name: "element", Type: rows.Type{Kind: rows.Float}}}}

// embedder is the step embedding-transformer.
type embedder struct {
	options embeddings.Options
	columns []embedding
	zone    *time.Location
}

// embedding is one new column, with the rules that join its sources into a text.
type embedding struct {
	name                     string
	sources                  []string
	delimiter, nameDelimiter string
	skipEmpty, nullAsEmpty   bool
	withNames                bool
}

func (j *Job) newEmbedder(p script.Value) transformer {
	e := &embedder{options: j.readModel(p), zone: j.zone}
	shared := embedding{delimiter: "\n", nameDelimiter: ":"}.withRules(p)
	for _, item := range p.Get("embeddingColumns").Required("sourceColumnNames and embeddingColumnName, in braces").Items() {
		column := shared.withRules(item)
		column.name = item.Get("embeddingColumnName").Required("the name of the vector's column").Text()
		column.sources = item.Get("sourceColumnNames").Required("the columns that hold the text").Texts()
		e.columns = append(e.columns, column)
	}
	return e
}

func (j *Job) readModel(p script.Value) embeddings.Options {
	provider := p.Get("modelProvider").Choice("bailian", "bailian", "paiModelGallery", "dataworksModelService", "openai")
	endpoint, key := p.Get("endpoint"), p.Get("apiKey")
	o := embeddings.Options{
		Endpoint: readEndpoint(endpoint), Key: strings.TrimSpace(key.Text()),
		Model:       p.Get("modelName").Required("the model, as in text-embedding-v4").Text(),
		Dimension:   int(p.Get("dimension").Int(1024, 1, maxDimension)),
		Concurrency: int(p.Get("concurrency").Int(int64(min(max(usualRequests, j.settings.concurrent), 64)), 1, 64)),
		FirstWait:   250 * time.Millisecond,
	}
	if o.Endpoint == "" && provider == "bailian" {
		// The environment's key goes to Bailian alone, never to an address that a script names.
		if o.Endpoint, o.Key = embeddings.Bailian, cmp.Or(o.Key, strings.TrimSpace(os.Getenv(bailianKeyVariable))); o.Key == "" {
			key.Fail("missing; give the API key for Bailian here or in %s, or the endpoint of another service", bailianKeyVariable)
		}
	} else if o.Endpoint == "" {
		endpoint.Fail("missing; give the address of the model's service")
	}
	if strings.ContainsFunc(o.Key, func(r rune) bool { return r < ' ' || r > '~' }) {
		key.Fail("a key has only printable ASCII characters")
	}
	limit := max(1, maxNumbersInFlight/(o.Dimension*o.Concurrency))
	if provider == "bailian" {
		limit = min(limit, embeddings.BailianBatch(o.Model))
	}
	asked := int(p.Get("batchSize").Int(10, 1, embeddings.MaxBatch))
	if o.BatchSize = min(asked, limit); asked > limit {
		j.notef("a request to %s has at most %d texts, not the %d of batchSize", o.Model, limit, asked)
	}
	return o
}

// withRules reads those that the step, or one of its columns, sets.
func (e embedding) withRules(v script.Value) embedding {
	if delimiter := v.Get("appendDelimiter"); delimiter.Given() {
		e.delimiter = delimiter.Text()
	}
	if delimiter := v.Get("appendFieldNameDelimiter"); delimiter.Given() {
		e.nameDelimiter = delimiter.Text()
	}
	e.skipEmpty, e.nullAsEmpty = v.Get("skipEmptyValue").Bool(e.skipEmpty), v.Get("nullAsEmptyString").Bool(e.nullAsEmpty)
	e.withNames = v.Get("appendFieldNameEnable").Bool(e.withNames)
	return e
}

// embeddedDimension returns that of a column which an embedding step adds to the reader's, or else 0.
func embeddedDimension(from reader, column string) int {
	t, ok := from.(transformedReader)
	if !ok {
		return 0
	}
	if e, ok := t.step.(*embedder); ok && slices.ContainsFunc(e.columns, func(c embedding) bool { return c.name == column }) {
		return e.options.Dimension
	}
	return embeddedDimension(t.from, column)
}

// embeddingStage cuts chunks into parts, because vectors can be hundreds of times the size of their texts.
type embeddingStage struct {
	*embedder
	client *embeddings.Client
	to     *rows.Schema
	// batches is the size of the next part. It starts at one and doubles, so that a dry run or an early failure costs little.
	batches    atomic.Int64
	maxBatches int64
}

func (e *embedder) open(ctx context.Context, _ *run, from *rows.Schema) (stage, error) {
	var added []rows.Field
	for _, column := range e.columns {
		for _, name := range column.sources {
			if _, err := sourceColumn(from, "sourceColumnNames", name); err != nil && len(from.Fields) > 0 {
				return stage{}, err
			}
		}
		added = append(added, rows.Field{Name: column.name, Type: vectorType})
	}
	to, err := extended(from, added...)
	if err != nil {
		return stage{}, err
	}
	client, err := embeddings.Connect(ctx, e.options)
	if err != nil || len(from.Fields) == 0 {
		return unchanged(from), err
	}
	batchBytes := int64(4 * e.options.Dimension * e.options.BatchSize * len(added))
	s := &embeddingStage{embedder: e, client: client, to: to, maxBatches: max(megabyte/batchBytes, int64(e.options.Concurrency))}
	s.batches.Store(1)
	return stage{to: to, pass: s.pass, memory: s.maxBatches * batchBytes}, nil
}

func (s *embeddingStage) pass(ctx context.Context, work piece, emit func(piece) error) error {
	whole, err := work()
	if err != nil {
		return err
	}
	for start := 0; ; {
		batches := s.batches.Load()
		s.batches.Store(min(2*batches, s.maxBatches))
		end := min(start+int(batches)*s.options.BatchSize, whole.batch.Len)
		part := whole.part(start, end)
		if err := emit(func() (*chunk, error) { return part, s.apply(ctx, part) }); err != nil || end == whole.batch.Len {
			return err
		}
		start = end
	}
}

// part copies some rows. The first part takes the chunk's rejects and counts.
func (c *chunk) part(start, end int) *chunk {
	part := &chunk{object: c.object}
	if start == 0 {
		*part = *c
	}
	picks := make([]rows.Ref, end-start)
	for i := range picks {
		picks[i].Row = int32(start + i)
	}
	place := c.place
	part.batch = rows.Gather([]rows.Batch{c.batch}, picks)
	part.place = func(row int) (string, int64) { return place(start + row) }
	return part
}

func (s *embeddingStage) apply(ctx context.Context, c *chunk) error {
	next := rows.Batch{Schema: s.to, Columns: slices.Clone(c.batch.Columns), Len: c.batch.Len}
	var faults []text.Fault
	for _, column := range s.columns {
		fault := func(row int, err error) {
			faults = append(faults, text.Fault{Row: row, Reason: fmt.Sprintf("column %q: %v", column.name, err)})
		}
		var texts []string
		var textRows []int
		join := column.joiner(&c.batch, s.zone)
		for row := range c.batch.Len {
			if text, err := join(row); err != nil {
				fault(row, err)
			} else {
				texts, textRows = append(texts, text), append(textRows, row)
			}
		}
		results, err := s.client.Embed(ctx, texts)
		if err != nil {
			return fmt.Errorf("embedding-transformer: %w", err)
		}
		vectors := make([][]float32, c.batch.Len)
		for i, result := range results {
			if vectors[textRows[i]] = result.Vector; result.Refusal != nil {
				fault(textRows[i], result.Refusal)
			}
		}
		next.Columns = append(next.Columns, vectorColumn(s.to.Fields[len(next.Columns)], vectors))
	}
	c.reject(faults, next)
	return nil
}

// joiner returns the maker of each row's text.
func (e embedding) joiner(batch *rows.Batch, zone *time.Location) func(row int) (string, error) {
	var sources []arrow.Array
	var printers []convert.Printer
	for _, name := range e.sources {
		at := findField(batch.Schema.Fields, name)
		sources = append(sources, batch.Columns[at])
		printers = append(printers, convert.Rules{Zone: zone}.Printer(batch.Schema.Fields[at].Type, batch.Columns[at]))
	}
	return func(row int) (string, error) {
		var parts []string
		empty := true
		for i, source := range sources {
			var value string
			if !source.IsNull(row) {
				value = string(printers[i](nil, row))
			} else if !e.nullAsEmpty && !e.skipEmpty {
				return "", fmt.Errorf("%q is null, and neither nullAsEmptyString nor skipEmptyValue is set", e.sources[i])
			}
			if !utf8.ValidString(value) {
				return "", fmt.Errorf("%q is not UTF-8", e.sources[i])
			}
			if empty = empty && value == ""; value == "" && e.skipEmpty {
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
