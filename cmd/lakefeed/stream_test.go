package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// reload signals the whole test process, so its callers cannot be parallel.
func (s *served) reload(lines ...string) {
	s.Helper()
	outcomes := func() int {
		return strings.Count(s.output(), `"reloaded"`) + strings.Count(s.output(), "the reload is refused")
	}
	before := outcomes()
	s.configure(lines...)
	s.must(syscall.Kill(os.Getpid(), syscall.SIGHUP))
	s.until(func() (string, bool) { return "the reload has no outcome", outcomes() > before })
}

func TestSIGHUPAppliesAWholeFileOrNothing(t *testing.T) {
	s := newServed(t)
	s.broker.CreateTopic("visits", 1)
	shop := s.pipeline("shop", "orders", "key: [id],", "")
	site := s.pipeline("site", "visits", "", "commit: {interval: 1h}")
	s.configure(shop)
	s.stream()
	s.send("orders", `{"id":1,"n":1}`)
	s.awaitMetrics(`rows_committed_total{pipeline="shop"} 1`)

	s.save("file", "")
	for _, bad := range []struct{ pipelines, cause string }{
		{shop + "memry: 1GiB", "memry"},
		{site + "  - {", "lakefeed.yaml"},
		{"", "no pipelines"},
		{site + s.pipeline("shop", "orders", "key: [n],", ""), "its key is [id]"},
		{strings.Replace(shop, s.path("lake"), s.path("file"), 1), "not a folder"},
	} {
		s.reload(bad.pipelines)
		status := s.await("/api/status", 200, `"reloadRefused"`, bad.cause, `"state":"running"`)
		if strings.Contains(status, `"site"`) {
			t.Errorf("a part of a bad file was applied: %s", status)
		}
	}
	s.send("orders", `{"id":2,"n":2}`)
	// The count would start again if the pipeline did.
	s.awaitMetrics(`rows_committed_total{pipeline="shop"} 2`, "config_reload_refused 1")

	s.send("visits", `{"id":1}`)
	s.reload(shop, site, s.pipeline("early", "unmade", "", ""), "memory: 1GiB")
	s.awaitMetrics(`rows_committed_total{pipeline="shop"} 2`, `records_read_total{pipeline="site"} 1`,
		`pipeline_up{pipeline="early"} 1`, "config_reload_refused 0")

	// A changed pipeline commits before its successor starts, and a removed one stops.
	s.reload(s.pipeline("site", "visits", "", ""))
	s.send("visits", `{"id":2}`)
	if metrics := s.awaitMetrics(`rows_committed_total{pipeline="site"} 1`); strings.Contains(metrics, "shop") {
		t.Errorf("a removed pipeline is reported:\n%s", metrics)
	}
	if status := s.stop(); status != 0 {
		t.Fatalf("status %d:\n%s", status, s.output())
	}
	got := expectRun(t, "table cat default.visits --json --warehouse "+s.path("lake"), 0, `{"id":1}`, `{"id":2}`)
	if strings.Count(got, "\n") != 2 {
		t.Errorf("got %s", got)
	}
}

func TestAFailedPipelineLeavesTheOthersAndWaitsForAReload(t *testing.T) {
	s := newServed(t)
	s.broker.CreateTopic("visits", 1)
	s.send("visits", "not JSON")
	shop := s.pipeline("shop", "orders", "", "")
	s.configure(shop, s.pipeline("site", "visits", "", "onError: stop,"))
	s.stream()
	s.await("/api/status", 200, `"state":"failed","problem":"pipeline site: stopped at offset 0`)
	s.send("orders", `{"id":1}`)
	s.awaitMetrics(`pipeline_up{pipeline="site"} 0`, `rows_committed_total{pipeline="shop"} 1`)
	s.expect("/readyz", 503)
	s.expect("/healthz", 200)

	s.reload(shop, s.pipeline("site", "visits", "", ""))
	s.awaitMetrics(`dead_letters_total{pipeline="site"} 1`)
	s.await("/readyz", 200)
}

func TestSystemdHearsOfEachStage(t *testing.T) {
	// A socket's path may not be as long as that of t.TempDir.
	dir, err := os.MkdirTemp("", "notify")
	s := newServed(t)
	s.must(err)
	defer os.RemoveAll(dir)
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "socket")})
	s.must(err)
	defer socket.Close()
	t.Setenv("NOTIFY_SOCKET", socket.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "150000")
	t.Setenv("WATCHDOG_PID", "")
	heard := make(chan string, 10_000)
	go func() {
		for buffer := make([]byte, 256); ; {
			n, err := socket.Read(buffer)
			if err != nil {
				return
			}
			heard <- string(buffer[:n])
		}
	}()
	hear := func(want string) {
		t.Helper()
		for timeout := time.After(time.Minute); ; {
			select {
			case got := <-heard:
				if strings.HasPrefix(got, want) {
					return
				} else if got != "WATCHDOG=1" {
					t.Fatalf("got %q, want %q", got, want)
				}
			case <-timeout:
				t.Fatalf("systemd did not hear %q", want)
			}
		}
	}

	s.stream()
	hear("READY=1")
	s.expect("/readyz", 200)
	hear("WATCHDOG=1")
	s.reload("nonsense")
	hear("RELOADING=1")
	hear("READY=1")
	s.stop()
	hear("STOPPING=1")
}

func TestAPipelineWhoseBrokerIsAwayAtTheStartJoinsLater(t *testing.T) {
	t.Parallel()
	s, other := newServed(t), newServed(t)
	other.send("orders", `{"id":1}`)
	other.broker.Disconnect()
	s.configure(s.pipeline("shop", "orders", "", ""), other.pipeline("late", "orders", "", ""))
	s.stream()
	s.await("/api/status", 200, `"name":"shop","state":"running"`, `"name":"late","state":"retrying"`)
	other.broker.Reconnect()
	s.awaitMetrics(`rows_committed_total{pipeline="late"} 1`)
	if status := s.stop(); status != 0 {
		t.Errorf("status %d:\n%s", status, s.output())
	}
}
