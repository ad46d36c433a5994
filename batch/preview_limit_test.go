package batch

import (
	"strings"
	"testing"
)

func TestCheckRefusesFirstRowsThatWouldFailTheJob(t *testing.T) {
	s := newSite(t)
	s.put("in", "1\nx\n")
	reader := files(`"object": "in", "column": [{"index": 0, "type": "long"}]`)
	const failure = "errorLimit allows 0 dirty rows"

	strict, err := Load("job.json", []byte(job(reader, printer)), s.options)
	s.must(err)
	if _, err := strict.Check(s.ctx); err == nil || !strings.Contains(err.Error(), failure) {
		t.Errorf("the check gave %v", err)
	}
	preview, err := strict.Preview(s.ctx)
	s.must(err)
	s.equal(strings.Contains(strings.Join(preview.Notes, "\n"), failure), true)

	lenient, err := Load("job.json", []byte(job(reader, printer, anyDirtyRows)), s.options)
	s.must(err)
	_, err = lenient.Check(s.ctx)
	s.must(err)
}
