package main

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lakefeed/connectors/kafka/kafkatest"
)

func TestTheServerReportsWhatIsCommitted(t *testing.T) {
	t.Parallel()
	for _, format := range formatNames() {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			s := newServed(t)
			s.configure(s.pipeline("shop", "orders", "key: [id], format: "+format+",", ""))
			s.send("orders", `{"id":1,"n":1}`, `{"id":2,"n":2}`, "\xff<b>")
			s.stream()
			s.awaitMetrics(`pipeline_up{pipeline="shop"} 1`, `records_committed_total{pipeline="shop"} 3`,
				`dead_letters_total{pipeline="shop"} 1`,
				`table_rows_committed_total{pipeline="shop",table="default.orders"} 2`,
				`lag_records{partition="0",pipeline="shop",topic="orders"} 0`, `freshness_seconds{pipeline="shop"} 0`)
			s.expect("/healthz", 200, "ok")
			s.expect("/readyz", 200, "ok")
			s.expect("/api/status", 200, `"state":"running"`, `"rows":2`, `"deadLetters":1`, `"jobs":false`)
			s.expect("/api/pipelines/shop", 200, `"committed":3,"end":3,"lag":0`, `"name":"default.orders","rows":2`)
			s.expect("/api/pipelines/shop/table?name=default.orders", 200, `"format":"`+format,
				`{"name":"id","type":"long","required":true,"key":true}`, `"current":true`)
			s.expect("/api/pipelines/shop/table?name=default.other", 404, "has no table")
			s.expect("/api/pipelines/other", 404, "no pipeline")
			s.expect("/api/pipelines/shop/dead-letters", 200, `"count":1`, `"offset":2`, `\\xff\u003cb\u003e`)

			var stored int64
			s.must(filepath.WalkDir(s.path("lake/default"), func(path string, _ fs.DirEntry, _ error) error {
				if info, err := os.Stat(path); err == nil && !info.IsDir() {
					stored += info.Size()
				}
				return nil
			}))
			s.until(func() (string, bool) {
				counted := s.metric(`files_written_bytes_total{pipeline="shop"}`)
				return "fewer bytes are counted than the table has", counted > float64(stored)
			})
		})
	}
}

func TestLagAndFreshnessCountWhatIsNotCommitted(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.configure(s.pipeline("shop", "orders", "", "commit: {interval: 1h}"))
	s.broker.Produce("orders", 0, kafkatest.Record{Value: []byte(`{"id":1}`), Time: time.Now().Add(-time.Hour)})
	s.stream()
	s.send("orders", `{"id":2}`)
	s.awaitMetrics(`records_read_total{pipeline="shop"} 2`, `records_committed_total{pipeline="shop"} 0`,
		`lag_records{partition="0",pipeline="shop",topic="orders"} 2`)
	if age := s.metric(`freshness_seconds{pipeline="shop"}`); age < 3600 || age > 3900 {
		t.Errorf("freshness is %v s, with a record of an hour ago", age)
	}
}

func TestAHaltedTableIsReported(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.configure(strings.Replace(s.pipeline("shop", "orders", "key: [id],", "truncates: stop,"), "json", "debezium", 1))
	const source = `"source":{"db":"shop","table":"orders"}`
	s.send("orders", `{"op":"c","after":{"id":1},`+source+`}`, `{"op":"t",`+source+`}`)
	s.stream()
	s.awaitMetrics(`tables_halted{pipeline="shop"} 1`, `lag_records{partition="0",pipeline="shop",topic="orders"} 1`)
	s.await("/api/pipelines/shop", 200, `"halt":"table shop.orders stopped at offset 1`)
}

func TestTheServerIsReadOnlyAndChecksHostAndOrigin(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.stream("--allow-host=lake.example")
	for _, request := range []string{
		"/api/datasources", "/api/objects?datasource=files", "/api/jobs", "/api/jobs\n\n{}", "/api/sample\n\n{}",
		"/api/preview\n\n{}", "/api/script\n\n{}",
	} {
		s.expect(request, 403, "read-only")
	}
	for _, path := range []string{"/", "/metrics", "/api/status"} {
		s.expect(path+"\nHost: localhost:1234", 200)
		s.expect(path+"\nOrigin: "+s.url, 200)
		s.expect(path+"\nHost: lake.example\nOrigin: https://lake.example", 200)
		s.expect(path+"\nHost: other.example", 403, "--allow-host")
		s.expect(path+"\nHost: 192.0.2.1", 403, "--allow-host")
		s.expect(path+"\nOrigin: http://other.example", 403, "another origin")
		s.expect(path+"\nOrigin: null", 403, "another origin")
	}
	s.expect("/api/status\nSec-Fetch-Site: cross-site", 403, "another site")
	s.expect("/\nSec-Fetch-Site: cross-site", 200)
	s.expect("/healthz\nHost: other.example", 200)

	page, err := http.Get(s.url)
	s.must(err)
	defer page.Body.Close()
	if policy := page.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") {
		t.Errorf("the page's policy is %q", policy)
	}
}

func TestATokenGuardsAllButTheHealthRoutes(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.streamWithJobs()
	for _, path := range []string{
		"/metrics", "/api/status", "/api/pipelines/shop", "/api/datasources", "/api/objects?datasource=files",
		"/api/jobs",
	} {
		s.expect(path, 200)
		for _, wrong := range []string{"", "Bearer", "Bearer " + servedToken + "x", "Basic " + servedToken} {
			s.expect(path+"\nAuthorization: "+wrong, 401, "token")
		}
	}
	s.expect("/api/jobs\nAuthorization: \n\n{}", 401)
	s.expect("/api/jobs\nOrigin: http://other.example\n\n{}", 403)
	s.expect("/api/status\nHost: other.example", 403)
	s.expect("/metrics\nHost: other.example", 200)
	s.expect("/metrics\nHost: other.example\nAuthorization: ", 401)
	s.token = ""
	s.expect("/", 200)
	s.expect("/healthz", 200)
	s.await("/readyz", 200)
	s.stop()
	if strings.Contains(s.output(), servedToken) {
		t.Error("the token is in the log")
	}
}

func TestWithoutATokenTheConsoleMakesOne(t *testing.T) {
	t.Setenv("LAKEFEED_TOKEN", "")
	s := newServed(t)
	s.send("orders", "a private misfit")
	s.stream()
	s.await("/api/pipelines/shop/dead-letters", 200, "a private misfit")
	link := s.url + "/#token=" + s.token + "\n"
	if strings.Count(s.output(), s.token) != 1 || !strings.Contains(s.output(), link) {
		t.Errorf("want the token once, in the link %q:\n%s", link, s.output())
	}
	s.token = ""
	for _, path := range []string{"/api/pipelines/shop/dead-letters", "/api/pipelines/shop", "/api/status"} {
		s.expect(path, 401, "token")
	}
	for _, path := range []string{"/", "/main.js", "/healthz", "/readyz", "/metrics"} {
		s.expect(path, 200)
	}
	s.expect("/metrics\nHost: other.example", 403)
}

func TestServerFlagMistakesExitWithTwo(t *testing.T) {
	t.Setenv("LAKEFEED_TOKEN", "")
	s := newServed(t)
	s.save("empty", "\n")
	command := "stream -c " + s.path("lakefeed.yaml")
	expectRun(t, command+" --allow-jobs", exitUsage, "--allow-jobs needs --listen")
	expectRun(t, command+" --listen 0 --allow-jobs", exitUsage, "needs a token", "LAKEFEED_TOKEN")
	expectRun(t, command+" --listen 0 --token-file "+s.path("empty"), exitUsage, "is empty")
	expectRun(t, "demo --listen 0", exitUsage, "--listen needs --serve")
	expectRun(t, "demo --serve --changes 5", exitUsage, "leave out --changes")
}

func TestDemoServes(t *testing.T) {
	t.Parallel()
	s := &served{T: t, dir: t.TempDir()}
	s.start("demo", "--serve", "--allow-jobs", "--warehouse", s.dir)
	s.expect("/api/objects?datasource=exports", 200, "customers/")
	s.until(func() (string, bool) {
		return "no record is read", s.metric(`records_read_total{pipeline="`+demoPipeline+`"}`) > 0
	})
	if status := s.stop(); status != 0 {
		t.Fatalf("status %d:\n%s", status, s.output())
	}
	expectRun(t, "table ls --warehouse "+s.dir, 0, "demo.orders")
}
