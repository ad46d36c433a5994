//go:build realsystem && linux

package system

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

// waitLimit bounds every wait. It is long because it only has to tell a hang from a slow machine.
const waitLimit = 2 * time.Minute

// setup is how a test's mirror differs from plain JSON, one partition and a table on S3.
type setup struct {
	format        string
	lake          string
	partitions    int32
	warehouse     *rig.Warehouse
	topicSettings map[string]string
	producer      []kgo.Opt
}

// mirror is a topic, a table, and the pipeline between them, all of one test.
type mirror struct {
	t *testing.T
	*rig.Pipeline
	topic *rig.Topic
	table rig.Table
	// stream is the workload of the pipeline's format.
	stream *workload.Stream
	// readers read the table's format, and newest identifies its last commit.
	readers []rig.Reader
	newest  func() (int64, error)
}

var mirrors atomic.Int32

func newMirror(t *testing.T, s setup) *mirror {
	t.Helper()
	words := regexp.MustCompile(`\W`).ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "_")
	name := fmt.Sprintf("%.40s_%d", words, mirrors.Add(1))
	topic, err := env.Kafka.CreateTopic(name, max(1, s.partitions), s.topicSettings, s.producer...)
	check(t, err)
	m := &mirror{
		t:     t,
		topic: topic,
		table: rig.Table{Warehouse: cmp.Or(s.warehouse, env.OnS3), Name: "tests." + name, Format: s.lake},
	}
	m.readers = readersOf(s.lake)
	m.newest = func() (int64, error) {
		snapshot, err := m.table.CurrentSnapshot()
		return snapshot.ID, err
	}
	t.Cleanup(func() { m.topic.Producer.Close() })
	m.Pipeline = env.NewPipeline(name, cmp.Or(s.format, "json"), name, m.table)
	m.Commit["interval"] = "300ms"
	m.Kafka["sessionTimeout"] = "2s"
	m.stream = workload.Append(*seed)
	if s.format == "debezium" {
		m.stream = workload.Upsert(*seed)
	}
	return m
}

// generate produces the next events of the workload.
func (m *mirror) generate(count int) {
	m.t.Helper()
	check(m.t, m.topic.Generate(count, m.stream.Next))
}

// send produces keyless records.
func (m *mirror) send(values ...string) {
	m.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, kgo.StringRecord(value))
	}
	check(m.t, m.topic.Send(records...))
}

func (m *mirror) launch(stdout *os.File, args ...string) *rig.Process {
	m.t.Helper()
	config, err := m.Write(env.Dir)
	check(m.t, err)
	process, err := env.Lakefeed(stdout, append(args, "-c", config)...)
	check(m.t, err)
	m.t.Cleanup(process.Kill)
	return process
}

// start starts the daemon.
func (m *mirror) start() *rig.Process {
	m.t.Helper()
	return m.launch(nil, "stream")
}

// terminate stops the daemon as a service manager does.
func (m *mirror) terminate(daemon *rig.Process) {
	m.t.Helper()
	check(m.t, daemon.Signal(syscall.SIGTERM))
	m.expectExit(daemon, 0)
}

// run runs a command that must succeed, and returns its stdout.
func (m *mirror) run(args ...string) string {
	m.t.Helper()
	stdout, err := os.CreateTemp(env.Dir, "stdout-")
	check(m.t, err)
	defer stdout.Close()
	m.expectExit(m.launch(stdout, args...), 0)
	output, err := os.ReadFile(stdout.Name())
	check(m.t, err)
	return string(output)
}

func (m *mirror) catchUp() {
	m.t.Helper()
	m.run("stream", "--until-caught-up")
}

func (m *mirror) expectExit(process *rig.Process, want int) {
	m.t.Helper()
	status, err := process.Wait(waitLimit)
	check(m.t, err)
	if status != want {
		m.t.Fatalf("want exit status %d, but %s", want, process)
	}
}

// expectFailure checks that a process exits with status 1, and that its log matches each pattern in any case.
func (m *mirror) expectFailure(process *rig.Process, patterns ...string) {
	m.t.Helper()
	m.expectExit(process, 1)
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?i)" + pattern).MatchString(process.Log()) {
			m.t.Errorf("want a message with %q, but %s", pattern, process)
		}
	}
}

// awaitCommitted waits for the daemon to commit the whole topic, as a lag monitor sees it.
func (m *mirror) awaitCommitted(daemon *rig.Process) {
	m.t.Helper()
	err := rig.Eventually(waitLimit, func() error {
		lag, err := m.topic.Lag("lakefeed-" + m.Name)
		if err == nil && lag != 0 {
			return fmt.Errorf("the group lags by %d", lag)
		}
		return err
	}, daemon)
	if err != nil && daemon.Running() {
		err = fmt.Errorf("%w; %s", err, daemon)
	}
	check(m.t, err)
}

// tableLag is the number of offsets that the table has not committed.
func (m *mirror) tableLag() (lag int) {
	m.t.Helper()
	shown := m.run("offsets", "show", "--json")
	partitions := regexp.MustCompile(`"lag": ?(\d+)`).FindAllStringSubmatch(shown, -1)
	if len(partitions) == 0 {
		m.t.Fatalf("offsets show gave no lag: %s", shown)
	}
	for _, match := range partitions {
		behind, err := strconv.Atoi(match[1])
		check(m.t, err)
		lag += behind
	}
	return lag
}

func (m *mirror) snapshot() int64 {
	m.t.Helper()
	id, err := m.newest()
	check(m.t, err)
	return id
}
