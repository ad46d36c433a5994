package batch_test

import (
	"strings"
	"testing"

	"lakefeed/batch"
	. "lakefeed/batch/internal/batchtest"
	"lakefeed/connectors/embeddings/embeddingstest"
)

func TestDryRunEmbedsFewRows(t *testing.T) {
	s, server := NewSite(t), embeddingstest.Start(t, 2)
	s.Put("in.csv", NumberedRows(0, 5000))
	j, err := batch.Load("job.json",
		[]byte(Job(Files(`"object": "in.csv"`)+","+EmbeddingStep(server, `"dimension": 2, `+EmbedFirstColumn),
			Printer)), s.Options)
	s.Must(err)
	preview, err := j.Preview(s.Ctx)
	s.Must(err)
	s.Equal(preview.Columns[2], "{v list<float>}")
	if requests := len(server.Requests()); len(preview.Rows) != batch.PreviewRows || requests > 16 {
		t.Errorf("%d rows took %d requests", len(preview.Rows), requests)
	}
}

func TestBadTransformers(t *testing.T) {
	s, server := NewSite(t), embeddingstest.Start(t, 2)
	s.Put("in.jsonl", "{}\n")
	for _, c := range []struct{ reader, want string }{
		{Extracting(`"jsonPath": "text"`), "RFC 9535"},
		{Extracting(`"jsonPath": "$.a", "type": "long", "nullOrInvalidDataAction": "DEFAULT_VALUE", ` +
			`"defaultValue": "x"`), "not a number"},
		{strings.Replace(Extracting(`"jsonPath": "$.a"`), `"x0"`, `"Doc"`, 1), `there is a column "Doc" already`},
		{DocumentLines + "," + EmbeddingStep(server, EmbedFirstColumn),
			`sourceColumnNames names "col0", which is not among the columns "doc"`},
		{DocumentLines + "," + Step("json-extractin", ""), `did you mean "json-extracting"?`},
	} {
		reader, want := c.reader, c.want
		s.Fails(Job(reader, Printer), want)
	}
	// These are only loaded, as they name no endpoint.
	t.Setenv("DASHSCOPE_API_KEY", "")
	for parameters, want := range map[string]string{
		`"modelName": "m"`: "apiKey: missing",
		`"modelName": "m", "modelProvider": "paiModelGallery"`: "endpoint: missing",
		`"modelName": "m", "apiKey": "hunter2\nx"`:             "printable ASCII",
	} {
		_, err := batch.Load("job.json",
			[]byte(Job(DocumentLines+","+Step("embedding-transformer", parameters+", "+EmbedFirstColumn), Printer)),
			s.Options)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
