package batch

import (
	"strings"
	"testing"
)

func TestTwoTruncatesAtOnceLeaveOneWholeOutput(t *testing.T) {
	s := newSite(t)
	s.put("in", "1\n")
	s.put("out/x__old", "old\n")
	script := job(files(`"object": "in"`), files(`"object": "out/x", "writeMode": "truncate"`))

	// A rival that has published, and has yet to delete what it takes for old.
	const rival = "out/x__rival"
	s.hook = func(op, key string, call func() error) error {
		if op == "Create" && strings.HasPrefix(key, "out/") {
			s.put(rival, "2\n")
		}
		return call()
	}
	s.fails(script, "something else wrote")
	s.equal(s.keys("out"), "[out/x__old "+rival+"]")

	s.hook = nil
	s.run(script)
	s.equal(s.only("out"), "1\n")
}
