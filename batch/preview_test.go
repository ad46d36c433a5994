package batch_test

import (
	"strings"
	"testing"

	"lakefeed/batch"
	. "lakefeed/batch/internal/batchtest"
)

func TestCheckRefusesFirstRowsThatWouldFailTheJob(t *testing.T) {
	s := NewSite(t)
	s.Put("in", "1\nx\n")
	reader := Files(`"object": "in", "column": [{"index": 0, "type": "long"}]`)
	const failure = "errorLimit allows 0 dirty rows"

	strict, err := batch.Load("job.json", []byte(Job(reader, Printer)), s.Options)
	s.Must(err)
	if _, err := strict.Check(s.Ctx); err == nil || !strings.Contains(err.Error(), failure) {
		t.Errorf("the check gave %v", err)
	}
	preview, err := strict.Preview(s.Ctx)
	s.Must(err)
	s.Equal(strings.Contains(strings.Join(preview.Notes, "\n"), failure), true)

	lenient, err := batch.Load("job.json", []byte(Job(reader, Printer, AnyDirtyRows)), s.Options)
	s.Must(err)
	_, err = lenient.Check(s.Ctx)
	s.Must(err)
}
