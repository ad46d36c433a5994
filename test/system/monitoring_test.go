//go:build realsystem && linux

package system

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"lakefeed/test/rig"
)

const consoleToken = "a-token-for-the-tests"

// served is a mirror's daemon with --listen. Its folder holds the token, and the datasource "files".
type served struct {
	*mirror
	daemon               *rig.Process
	address, dir, config string
}

func (m *mirror) serve(flags ...string) *served {
	m.t.Helper()
	s := &served{mirror: m, address: rig.Loopback(rig.FreePort()), dir: m.t.TempDir()}
	var err error
	s.config, err = m.Write(s.dir)
	check(m.t, err)
	s.save("token", consoleToken)
	s.extendConfig(fmt.Sprintf("datasources: {files: {type: local, root: %q}}\n", filepath.Join(s.dir, "files")))
	args := []string{"stream", "-c", s.config, "--listen", s.address, "--token-file", filepath.Join(s.dir, "token")}
	s.daemon, err = env.Lakefeed(nil, append(args, flags...)...)
	check(m.t, err)
	m.t.Cleanup(s.daemon.Kill)
	s.await("/readyz", "ok")
	return s
}

func (s *served) save(name, text string) string {
	path := filepath.Join(s.dir, name)
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *served) extendConfig(text string) {
	s.save(filepath.Base(s.config), readText(s.t, s.config)+text)
}

// awaitAnswer waits until the answer at an address matches each pattern.
func awaitAnswer(t *testing.T, process *rig.Process, address string, patterns ...string) (answer []byte) {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, "http://"+address, nil)
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+consoleToken)
	check(t, rig.Eventually(waitLimit, func() error {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err = io.ReadAll(response.Body)
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).Match(answer) {
				return fmt.Errorf("%s has no %s:\n%s", address, pattern, answer)
			}
		}
		return err
	}, process))
	return answer
}

func (s *served) await(path string, patterns ...string) string {
	s.t.Helper()
	return string(awaitAnswer(s.t, s.daemon, s.address+path, patterns...))
}

func metricLine(name string, value any) string {
	return fmt.Sprintf(`(?m)^lakefeed_%s(\{.*\})? %v$`, name, value)
}

func TestReloadsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{partitions: 2})
	m.Commit["interval"] = "1h"
	s := m.serve()
	m.generate(2000)
	s.await("/metrics", metricLine("records_read_total", 2000))

	s.extendConfig("memry: 1GiB\n")
	check(t, s.daemon.Signal(syscall.SIGHUP))
	s.await("/metrics", metricLine("config_reload_refused", 1), metricLine("records_read_total", 2000),
		metricLine("records_committed_total", 0))

	m.Commit["interval"] = "300ms"
	_, err := m.Write(s.dir)
	check(t, err)
	check(t, s.daemon.Signal(syscall.SIGHUP))
	m.generate(2000)
	m.awaitCommitted(s.daemon)
	s.await("/metrics", metricLine("config_reload_refused", 0), metricLine("freshness_seconds", 0))
	m.terminate(s.daemon)
	m.expectModel(env.PyIceberg)
}

func TestOutagesShowInReadinessAndLag(t *testing.T) {
	onlyInFullRun(t)
	m := newMirror(t, setup{})
	s := m.serve()
	m.generate(100)
	m.awaitCommitted(s.daemon)

	end := outage(t, env.S3)
	m.generate(100)
	s.await("/readyz", "not ready")
	m.generate(50)
	s.await("/metrics", metricLine("lag_records", 150), metricLine("pipeline_up", 0),
		metricLine("freshness_seconds", `[1-9].*`))
	s.await("/healthz", "ok")
	end()
	s.await("/metrics", metricLine("lag_records", 0), metricLine("pipeline_up", 1))

	end = outage(t, env.Kafka)
	s.await("/readyz", "not ready")
	end()
	s.await("/readyz", "ok")
	m.terminate(s.daemon)
	m.expectModel(env.PyIceberg)
}

// No Grafana is started: a real Prometheus answers the dashboard's queries.
func TestMonitoringExamples(t *testing.T) {
	onlyInFullRun(t)
	tools, err := rig.Tool("prometheus")
	check(t, err)
	m := newMirror(t, setup{})
	s := m.serve()
	m.generate(100)
	metrics := s.await("/metrics", metricLine("rows_committed_total", 100))

	example := func(name string) string { return readText(t, filepath.Join("../../deploy/monitoring", name)) }
	s.save("alerts.yml", example("alerts.yml"))
	config := s.save("prometheus.yml",
		strings.NewReplacer("127.0.0.1:8080", s.address, "15s", "1s").Replace(example("prometheus.yml")))
	for _, args := range [][]string{
		{"check", "config", config}, {"test", "rules", "testdata/alerts.yml"}, {"check", "metrics"},
	} {
		promtool := exec.Command(filepath.Join(tools, "usr/bin/promtool"), args...)
		promtool.Stdin = strings.NewReader(metrics)
		if output, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}

	address := rig.Loopback(rig.FreePort())
	prometheus, err := rig.Start(env.Dir, "prometheus", exec.Command(filepath.Join(tools, "usr/bin/prometheus"),
		"--config.file", config, "--web.listen-address", address, "--storage.tsdb.path",
		filepath.Join(s.dir, "series")))
	check(t, err)
	defer prometheus.Kill()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal([]byte(example("dashboard.json")), &dashboard))
	queries := regexp.MustCompile(`lakefeed_\w+`).FindAllString(example("alerts.yml"), -1)
	variables := strings.NewReplacer("$pipeline", m.Name, "$__rate_interval", "1m", "$__range", "1h")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	for _, query := range queries {
		awaitAnswer(t, prometheus, address+"/api/v1/query?query="+url.QueryEscape(query), `"value":`)
	}
	t.Logf("%d queries gave data", len(queries))
}
