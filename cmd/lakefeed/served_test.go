package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"lakefeed/connectors/kafka/kafkatest"
)

const servedToken = "a-token-for-the-tests"

// served is a command that serves the console on loopback, with its broker and its files.
type served struct {
	*testing.T
	broker *kafkatest.Broker
	dir    string
	url    string
	// token goes with every request.
	token string
	// stop ends the command, and gives its exit status.
	stop func() int

	lock    sync.Mutex
	printed strings.Builder
}

func newServed(t *testing.T) *served {
	s := &served{T: t, broker: kafkatest.Start(t), dir: t.TempDir()}
	s.broker.CreateTopic("orders", 1)
	s.configure(s.pipeline("shop", "orders", "", ""))
	return s
}

func (s *served) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *served) path(name string) string { return filepath.Join(s.dir, name) }

func (s *served) save(name, text string) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o600))
}

// pipeline returns a pipeline's YAML, with further keys for its lake section and for itself.
func (s *served) pipeline(name, topic, lake, more string) string {
	if !strings.Contains(more, "commit") {
		more += "commit: {interval: 50ms}"
	}
	return fmt.Sprintf(
		"  - {name: %s, format: json, kafka: {brokers: [%q], topics: [%s]}, lake: {%s warehouse: %q}, %s}\n",
		name, s.broker.Addrs()[0], topic, lake, s.path("lake"), more)
}

func (s *served) configure(lines ...string) {
	s.save("lakefeed.yaml", fmt.Sprintf("datasources: {files: {type: local, root: %q}}\npipelines:\n%s",
		s.path("files"), strings.Join(lines, "")))
}

func (s *served) send(topic string, values ...string) {
	for _, value := range values {
		s.broker.Produce(topic, 0, kafkatest.Record{Value: []byte(value)})
	}
}

func (s *served) Write(p []byte) (int, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.printed.Write(p)
}

func (s *served) output() string {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.printed.String()
}

func (s *served) stream(flags ...string) {
	s.start(append(flags, "stream", "-c", s.path("lakefeed.yaml"))...)
}

func (s *served) streamWithJobs() {
	s.token = servedToken
	s.save("token", s.token+"\n")
	s.stream("--allow-jobs=true", "--token-file="+s.path("token"))
}

func (s *served) start(args ...string) {
	ctx, cancel := context.WithCancel(context.Background())
	status := make(chan int, 1)
	go func() { status <- run(ctx, append(args, "--listen", "0"), s, s) }()
	s.stop = sync.OnceValue(func() int {
		cancel()
		return <-status
	})
	s.Cleanup(func() { s.stop() })
	address := regexp.MustCompile(`(?:"url": ?"|\n)(http://127\.0\.0\.1:\d+)`)
	s.until(func() (string, bool) {
		found := address.FindStringSubmatch(s.output())
		if found != nil {
			s.url = found[1]
		}
		return "no address on loopback is printed", found != nil
	})
	if made := regexp.MustCompile(`#token=(\w+)`).FindStringSubmatch(s.output()); made != nil {
		s.token = made[1]
	}
}

// until polls try for up to a minute, and then fails with its last complaint.
func (s *served) until(try func() (complaint string, done bool)) {
	s.Helper()
	deadline := time.Now().Add(time.Minute)
	for {
		complaint, done := try()
		if done {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("%s\n%s", complaint, s.output())
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// ask makes a request: a path, then any headers, each on its line, and then after an empty line any body to post.
func (s *served) ask(text string) (status int, answer string) {
	s.Helper()
	head, body, posted := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	method := http.MethodGet
	if posted {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, s.url+lines[0], strings.NewReader(body))
	s.must(err)
	request.Header.Set("Authorization", "Bearer "+s.token)
	for _, line := range lines[1:] {
		if name, value, _ := strings.Cut(line, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, string(content)
}

// answers reports whether a request gets a status, and an answer with each of the parts.
func (s *served) answers(request string, status int, parts []string) (answer, complaint string, ok bool) {
	s.Helper()
	got, answer := s.ask(request)
	ok = got == status
	for _, part := range parts {
		ok = ok && strings.Contains(answer, part)
	}
	return answer, fmt.Sprintf("%.500s: got %d, want %d with %q:\n%s", request, got, status, parts, answer), ok
}

func (s *served) expect(request string, status int, parts ...string) string {
	s.Helper()
	answer, complaint, ok := s.answers(request, status, parts)
	if !ok {
		s.Error(complaint)
	}
	return answer
}

func (s *served) await(request string, status int, parts ...string) (answer string) {
	s.Helper()
	s.until(func() (complaint string, ok bool) {
		answer, complaint, ok = s.answers(request, status, parts)
		return complaint, ok
	})
	return answer
}

// awaitMetrics waits for whole lines, each without its lakefeed_.
func (s *served) awaitMetrics(lines ...string) string {
	s.Helper()
	for i, line := range lines {
		lines[i] = "\nlakefeed_" + line + "\n"
	}
	return s.await("/metrics", http.StatusOK, lines...)
}

func (s *served) metric(series string) (value float64) {
	s.Helper()
	_, rest, _ := strings.Cut(s.expect("/metrics", http.StatusOK), "\nlakefeed_"+series+" ")
	_, err := fmt.Sscan(rest, &value)
	s.must(err)
	return value
}
