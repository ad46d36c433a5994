//go:build realsystem && linux

package system

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/goccy/go-yaml"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

const (
	repository = "../.."
	siteConfig = "/etc/lakefeed/lakefeed.yaml"
)

// site is a folder, outside the checkout, that stands for the root of a user's machine. A shipped configuration runs
// there with the rig's servers in place of its addresses, and with topics, a group and a bucket prefix of its own.
type site struct {
	t         *testing.T
	dir, name string
	// topicPrefix keeps the patterns of different sites apart.
	topicPrefix string
	// broker, and web for a registry or a token server, replace the configuration's addresses.
	broker, web string
	// binary is the rig's unless set.
	binary      string
	environment []string
	// warehouse and listen are where configure and start have put them.
	warehouse, listen string
}

func newSite(t *testing.T) *site {
	dir, err := os.MkdirTemp(env.Dir, "site")
	check(t, err)
	name := filepath.Base(dir)
	return &site{
		t:           t,
		dir:         dir,
		name:        name,
		topicPrefix: name + "-",
		broker:      env.Kafka.Plaintext,
		environment: []string{
			"AWS_ENDPOINT_URL=" + env.S3.Endpoint, "AWS_ACCESS_KEY_ID=" + rig.S3AccessKey,
			"AWS_SECRET_ACCESS_KEY=" + rig.S3SecretKey,
			"SSL_CERT_FILE=" + env.Kafka.CAFile,
		},
	}
}

func readText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(text)
}

func (s *site) put(path, content string) {
	s.t.Helper()
	path = filepath.Join(s.dir, path)
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(s.t, os.WriteFile(path, []byte(content), 0o644))
}

// configure saves a shipped configuration, adapted to the rig, as siteConfig.
func (s *site) configure(text string) {
	s.t.Helper()
	var tree any
	check(s.t, yaml.Unmarshal([]byte(text), &tree))
	adapted, err := yaml.Marshal(s.adapt("", tree))
	check(s.t, err)
	s.put(siteConfig, string(adapted))
}

// adapt replaces the addresses and names in a YAML value, which is found under key.
func (s *site) adapt(key string, value any) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = s.adapt(key, value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = s.adapt(key, value[key])
		}
		if key == "kafka" {
			value["group"] = s.name
		} else if value["bucket"] != nil && value["type"] == "s3" {
			value["bucket"], value["root"] = rig.S3Bucket, s.name
		}
	case string:
		return s.adaptText(key, value)
	}
	return value
}

func (s *site) adaptText(key, text string) string {
	if filepath.IsAbs(text) {
		text = filepath.Join(s.dir, text)
	}
	switch key {
	case "brokers":
		return s.broker
	case "url", "tokenUrl":
		return s.web
	case "endpoint":
		return env.S3.Endpoint
	case "topics", "topicPattern":
		return s.topicPrefix + text
	case "username", "clientId":
		return rig.KafkaUser
	case "warehouse":
		if strings.Contains(text, "://") {
			s.warehouse = "s3://" + rig.S3Bucket + "/" + s.name
			return s.warehouse
		}
		s.warehouse = "file://" + filepath.Join(s.dir, strings.TrimPrefix(text, s.dir))
	}
	return text
}

// start runs lakefeed in the site's folder, with paths below that and any listener on loopback.
func (s *site) start(args ...string) *rig.Process {
	s.t.Helper()
	args = slices.Clone(args)
	for i, arg := range args {
		if filepath.IsAbs(arg) {
			args[i] = filepath.Join(s.dir, arg)
		} else if arg == "--listen" {
			s.listen = rig.Loopback(rig.FreePort())
			args[i+1] = s.listen
		}
	}
	binary, err := env.Binary()
	check(s.t, err)
	command := exec.Command(cmp.Or(s.binary, binary), args...)
	command.Dir = s.dir
	return s.launch(command)
}

func (s *site) launch(command *exec.Cmd) *rig.Process {
	s.t.Helper()
	command.Env = s.environment
	process, err := rig.Start(s.dir, filepath.Base(command.Path), command)
	check(s.t, err)
	s.t.Cleanup(process.Kill)
	return process
}

func (s *site) expectSuccess(process *rig.Process) {
	s.t.Helper()
	if status, err := process.Wait(waitLimit); err != nil || status != 0 {
		s.t.Fatalf("want success, but %s", process)
	}
}

func (s *site) catchUp() {
	s.t.Helper()
	s.expectSuccess(s.start("stream", "-c", siteConfig, "--until-caught-up"))
}

func (s *site) topic(name string) *rig.Topic {
	s.t.Helper()
	topic, err := env.Kafka.CreateTopic(s.topicPrefix+name, 1, nil)
	check(s.t, err)
	s.t.Cleanup(topic.Producer.Close)
	return topic
}

// orders fills the topic shop.orders with changes of the table of that name.
func (s *site) orders() *workload.Stream {
	s.t.Helper()
	stream := workload.Upsert(*seed)
	check(s.t, s.topic("shop.orders").Generate(300, stream.Next))
	return stream
}

func (s *site) scan(table string) rig.Batches {
	return env.PyIceberg.Scan(rig.Table{Warehouse: &rig.Warehouse{URL: s.warehouse}, Name: table}, "")
}

// expectColumns checks a table's rows, each given as the values of the named columns.
func (s *site) expectColumns(table, columns string, want ...string) {
	s.t.Helper()
	var got []string
	for _, row := range decode[map[string]any](s.t, s.scan(table)) {
		var values []any
		for name := range strings.FieldsSeq(columns) {
			values = append(values, row[name])
		}
		got = append(got, strings.TrimSpace(fmt.Sprintln(values...)))
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("%s has the %s %q, want %q", table, columns, got, want)
	}
}

// awaitCommitted waits until the site's group has committed the whole of a topic.
func (s *site) awaitCommitted(daemon *rig.Process, topic string) {
	s.t.Helper()
	check(s.t, rig.Eventually(waitLimit, func() error {
		ends, err := env.Kafka.Admin.ListEndOffsets(s.t.Context(), s.topicPrefix+topic)
		committed, fetchErr := env.Kafka.Admin.FetchOffsets(s.t.Context(), s.name)
		end := ends[s.topicPrefix+topic][0].Offset
		at := committed[s.topicPrefix+topic][0].At
		if err = errors.Join(err, fetchErr); err == nil && (end <= 0 || at != end) {
			err = fmt.Errorf("%s is committed up to %d of %d", topic, at, end)
		}
		return err
	}, daemon))
}

// expectDaemonLoads waits for a daemon to load the orders, and stops it as a service manager does.
func (s *site) expectDaemonLoads(daemon *rig.Process, orders *workload.Stream) {
	s.t.Helper()
	s.awaitCommitted(daemon, "shop.orders")
	check(s.t, daemon.Signal(syscall.SIGTERM))
	s.expectSuccess(daemon)
	check(s.t, orders.Compare(s.scan("shop.orders")))
}
