package embed

import (
	"testing"

	"lakefeed/batch/flow"
	"lakefeed/batch/schedule"
	"lakefeed/batch/script"
)

func TestTheEnvironmentsKeyIsForBailianAlone(t *testing.T) {
	t.Setenv(bailianKeyVariable, "outer")
	for parameters, want := range map[string]string{
		``:                               "outer",
		`"apiKey": "own"`:                "own",
		`"endpoint": "http://127.0.0.1"`: "",
	} {
		content := `{"steps": [{"stepType": "r"}, {"stepType": "embedding-transformer", "parameter": {"modelName": "m",
			"embeddingColumns": {"sourceColumnNames": ["col0"], "embeddingColumnName": "v"}, ` + parameters + `}},
			{"stepType": "w"}]}`
		s, err := script.Parse("job.json", []byte(content), schedule.Parameters{}.Resolve)
		if err != nil {
			t.Fatal(err)
		}
		step := NewTransformer(&flow.Setup{}, s.Transformers[0]).(*embedder)
		if err := s.Finish(); err != nil {
			t.Fatal(err)
		}
		if step.options.Key != want {
			t.Errorf("with %s the key is %q, want %q", parameters, step.options.Key, want)
		}
	}
}
