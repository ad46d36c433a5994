// Package embed is the step embedding-transformer. It joins some columns of each row into a text, asks a model's
// service for the text's vector, and adds that as a column. Start at NewTransformer; stage.go does the work.
package embed

import (
	"cmp"
	"os"
	"strings"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/datasource"
	"lakefeed/connectors/embeddings"
)

const (
	// maxDimension is the most that Milvus stores.
	maxDimension = 32768
	// maxNumbersInFlight bounds the vector elements in all outstanding replies, and so their memory.
	maxNumbersInFlight = 2 << 20
	// By default, the number of concurrent requests is speed.concurrent, kept within these bounds.
	minDefaultConcurrency = 4
	maxConcurrency        = 64

	// bailian is Alibaba Cloud's model service, and DataWorks' default.
	bailian            = "bailian"
	bailianKeyVariable = "DASHSCOPE_API_KEY"
)

// embedder is the checked step.
type embedder struct {
	options embeddings.Options
	columns []embedding
	zone    *time.Location
}

// embedding is one new column, with the rules that join its sources into a text.
type embedding struct {
	name    string
	sources []string
	// delimiter separates the values. With withNames, each follows its column's name and nameDelimiter.
	delimiter, nameDelimiter string
	withNames                bool
	// skipEmpty leaves out null and empty values, and nullAsEmpty reads null as "". With neither, a null makes its row
	// dirty.
	skipEmpty, nullAsEmpty bool
}

// NewTransformer implements flow.NewTransformer.
func NewTransformer(setup *flow.Setup, step script.Step) flow.Transformer {
	p := step.Parameter
	e := &embedder{options: readModel(setup, p), zone: setup.Zone}
	shared := embedding{delimiter: "\n", nameDelimiter: ":"}.withRules(p)
	list := p.Get("embeddingColumns").Required("sourceColumnNames and embeddingColumnName, in braces")
	for _, item := range list.Items() {
		column := shared.withRules(item)
		column.name = item.Get("embeddingColumnName").Required("the name of the vector's column").Text()
		column.sources = item.Get("sourceColumnNames").Required("the columns that hold the text").Texts()
		e.columns = append(e.columns, column)
	}
	return e
}

func readModel(setup *flow.Setup, p script.Value) embeddings.Options {
	provider := p.Get("modelProvider").Choice(bailian, bailian, "paiModelGallery", "dataworksModelService", "openai")
	defaultConcurrency := min(max(minDefaultConcurrency, setup.Settings.Concurrent), maxConcurrency)
	o := embeddings.Options{
		Model:       p.Get("modelName").Required("the model, as in text-embedding-v4").Text(),
		Dimension:   int(p.Get("dimension").Int(1024, 1, maxDimension)),
		Concurrency: int(p.Get("concurrency").Int(int64(defaultConcurrency), 1, maxConcurrency)),
		FirstWait:   250 * time.Millisecond,
	}
	o.Endpoint, o.Key = readAccess(p, provider)

	limit := max(1, maxNumbersInFlight/(o.Dimension*o.Concurrency))
	if provider == bailian {
		limit = min(limit, embeddings.BailianBatch(o.Model))
	}
	asked := int(p.Get("batchSize").Int(10, 1, embeddings.MaxBatch))
	if asked > limit {
		setup.ScriptNotes.Addf("a request to %s has at most %d texts, not the %d of batchSize", o.Model, limit, asked)
	}
	o.BatchSize = min(asked, limit)
	return o
}

func readAccess(p script.Value, provider string) (endpoint, key string) {
	endpoint = datasource.Endpoint(p.Get("endpoint"))
	apiKey := p.Get("apiKey")
	key = strings.TrimSpace(apiKey.Text())
	if endpoint == "" && provider == bailian {
		// The environment's key goes to Bailian alone, never to an address that a script names.
		endpoint = embeddings.Bailian
		key = cmp.Or(key, strings.TrimSpace(os.Getenv(bailianKeyVariable)))
		if key == "" {
			apiKey.Fail("missing; give the API key for Bailian here or in %s, or the endpoint of another service",
				bailianKeyVariable)
		}
	}
	if endpoint == "" {
		p.Get("endpoint").Fail("missing; give the address of the model's service")
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		apiKey.Fail("a key has only printable ASCII characters")
	}
	return endpoint, key
}

// withRules returns a copy with the joining rules that v sets. v is the step's parameters, or one of its columns.
func (e embedding) withRules(v script.Value) embedding {
	if delimiter := v.Get("appendDelimiter"); delimiter.Given() {
		e.delimiter = delimiter.Text()
	}
	if delimiter := v.Get("appendFieldNameDelimiter"); delimiter.Given() {
		e.nameDelimiter = delimiter.Text()
	}
	e.skipEmpty = v.Get("skipEmptyValue").Bool(e.skipEmpty)
	e.nullAsEmpty = v.Get("nullAsEmptyString").Bool(e.nullAsEmpty)
	e.withNames = v.Get("appendFieldNameEnable").Bool(e.withNames)
	return e
}
