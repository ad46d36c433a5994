package files_test

import (
	"strings"
	"testing"

	. "lakefeed/batch/internal/batchtest"
)

func TestTwoTruncatesAtOnceLeaveOneWholeOutput(t *testing.T) {
	s := NewSite(t)
	s.Put("in", "1\n")
	s.Put("out/x__old", "old\n")
	script := Job(Files(`"object": "in"`), Files(`"object": "out/x", "writeMode": "truncate"`))

	// A rival that has published, and has yet to delete what it takes for old.
	const rival = "out/x__rival"
	s.Hook = func(op, key string, call func() error) error {
		if op == "Create" && strings.HasPrefix(key, "out/") {
			s.Put(rival, "2\n")
		}
		return call()
	}
	s.Fails(script, "something else wrote")
	s.Equal(s.Keys("out"), "[out/x__old "+rival+"]")

	s.Hook = nil
	s.Run(script)
	s.Equal(s.Only("out"), "1\n")
}

func TestATruncateSparesARunThatBeganAfterItsCheck(t *testing.T) {
	s := NewSite(t)
	s.Put("in", "1\n")
	s.Put("out/x__old", "old\n")
	const rival = "out/x__rival"
	published := false
	s.Hook = func(op, key string, call func() error) error {
		err := call()
		if op == "Commit" {
			published = true
		}
		if op == "List" && published {
			s.Put(rival, "2\n")
		}
		return err
	}
	s.Run(Job(Files(`"object": "in"`), Files(`"object": "out/x", "writeMode": "truncate"`)))
	s.Equal(s.Get(rival), "2\n")
	s.Equal(len(s.Keys("out")), 2)
}
