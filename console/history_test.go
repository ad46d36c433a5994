package console

import (
	"testing"
	"time"

	"lakefeed/internal/daemon"
	"lakefeed/stream"
)

func TestHistoryIsBoundedAndOutlivesAReload(t *testing.T) {
	var h history
	add := func(second, read int64) {
		pipeline := daemon.Pipeline{Settings: &stream.Settings{}, Status: stream.Status{Read: read}}
		h.add(time.Unix(second, 0), daemon.Report{Pipelines: []daemon.Pipeline{pipeline}})
	}
	for n := range int64(1000) {
		add(2*n, 100*n)
	}
	add(2000, 0)
	if kept := len(h.since("", 0)); kept != samplesKept {
		t.Errorf("%d samples are kept", kept)
	}
	if last := h.since("", 1996_000); len(last) != 2 || last[0].Rate != 50 || last[1].Rate != 0 {
		t.Errorf("got %+v, want rates of 50 and 0", last)
	}
}
