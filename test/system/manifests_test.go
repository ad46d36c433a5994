//go:build realsystem && linux

package system

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"lakefeed/test/rig"
)

// Each tool must also refuse a file with a misspelt key, or its approval would mean nothing.
func TestManifestsPassTheirToolsChecks(t *testing.T) {
	onlyInFullRun(t)
	t.Parallel()
	program := func(name string) string {
		dir, err := rig.Tool(name)
		check(t, err)
		return filepath.Join(dir, "bin", name)
	}
	binary, err := env.Binary()
	check(t, err)
	kubernetes := []string{program("kubernetes-validate"), "--strict"}
	for _, c := range []struct {
		file, key string
		command   []string
	}{
		{"docker-compose.yml", "read_only", []string{program("docker-compose"), "config", "--quiet"}},
		{"deploy/kubernetes/deployment.yaml", "readinessProbe", append(kubernetes, "deployment.yaml")},
		{"deploy/kubernetes/backfill.yaml", "completionMode", append(kubernetes, "backfill.yaml")},
		{
			"deploy/systemd/lakefeed.service", "WatchdogSec",
			[]string{"systemd-analyze", "verify", "--man=no", "--recursive-errors=no", "./lakefeed.service"},
		},
		{
			"deploy/systemd/lakefeed.service", "CapabilityBoundingSet",
			[]string{"systemd-analyze", "security", "--offline=true", "--threshold=20", "./lakefeed.service"},
		},
	} {
		t.Run(c.file, func(t *testing.T) {
			s := newSite(t)
			// No check needs a Docker engine, so none may find one.
			s.environment = []string{"DOCKER_HOST=unix://" + s.dir + "/none", "DOCKER_CONFIG=" + s.dir}
			validate := func(text string) *rig.Process {
				s.put(filepath.Base(c.file), text)
				command := exec.Command(c.command[0], c.command[1:]...)
				command.Dir = s.dir
				return s.launch(command)
			}
			text := strings.Replace(readText(t, repository, c.file), "ExecStart=/usr/bin/lakefeed",
				"ExecStart="+binary, 1)
			s.expectSuccess(validate(text))
			misspelt := validate(strings.Replace(text, c.key, c.key+"x", 1))
			if status, err := misspelt.Wait(waitLimit); err != nil || status == 0 {
				t.Errorf("want a refusal of %sx, but %s", c.key, misspelt)
			}
		})
	}
}

type container struct {
	Args                                        []string
	Env                                         []struct{ Name string }
	StartupProbe, LivenessProbe, ReadinessProbe struct {
		HTTPGet struct{ Path string }
	}
}

// manifest is what the tests take from the documents of one file.
type manifest struct {
	Data map[string]string
	Spec struct {
		Completions int
		Template    struct {
			Spec struct{ Containers []container }
		}
	}
}

// apply mounts a manifest's ConfigMap, and returns its container and the completions of a Job.
func (s *site) apply(file string) (container, int) {
	var all manifest
	for documents := yaml.NewDecoder(strings.NewReader(readText(s.t, repository, "deploy/kubernetes", file))); ; {
		var document any
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		// JSON's decoder matches names in any letter case, and adds to what it has.
		encoded, encodeErr := json.Marshal(document)
		check(s.t, errors.Join(err, encodeErr, json.Unmarshal(encoded, &all)))
	}
	for name, content := range all.Data {
		s.put("/etc/lakefeed/"+name, content)
	}
	s.configure(all.Data["lakefeed.yaml"])
	return all.Spec.Template.Spec.Containers[0], all.Spec.Completions
}

func TestKubernetesDeploymentsCommand(t *testing.T) {
	onlyInFullRun(t)
	t.Parallel()
	s := newSite(t)
	s.broker = env.Kafka.SASLOverTLS
	s.put("/run/secrets/lakefeed/kafka-password", rig.KafkaPassword)
	pod, _ := s.apply("deployment.yaml")
	s.environment = append(s.environment, pod.Env[0].Name+"=a-token-of-enough-characters")
	orders := s.orders()
	daemon := s.start(pod.Args...)
	for _, path := range []string{
		pod.StartupProbe.HTTPGet.Path, pod.LivenessProbe.HTTPGet.Path, pod.ReadinessProbe.HTTPGet.Path,
	} {
		check(t, rig.Eventually(waitLimit, func() error {
			reply, err := http.Get("http://" + s.listen + path)
			if err != nil {
				return err
			}
			defer reply.Body.Close()
			body, _ := io.ReadAll(reply.Body)
			if reply.StatusCode != http.StatusOK || path == "" {
				return fmt.Errorf("%q answers %s: %s", path, reply.Status, body)
			}
			return nil
		}, daemon))
	}
	s.expectDaemonLoads(daemon, orders)
}

func TestKubernetesBackfillsCommand(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	pod, completions := s.apply("backfill.yaml")
	var want []string
	for id := range 12 {
		check(t, env.S3.Put(fmt.Sprintf("%s/exports/shop/orders/20260130/%d.csv", s.name, id),
			fmt.Sprintf("id,status\n%d,paid\n", id)))
		want = append(want, fmt.Sprint(id, " paid"))
	}
	shard := func(index int) *rig.Process {
		args := slices.Clone(pod.Args)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "$(JOB_COMPLETION_INDEX)", strconv.Itoa(index))
		}
		return s.start(args...)
	}
	var shards []*rig.Process
	for index := range completions {
		shards = append(shards, shard(index))
	}
	for _, process := range shards {
		s.expectSuccess(process)
	}
	// Kubernetes may run an index again.
	s.expectSuccess(shard(0))
	s.warehouse = "s3://" + rig.S3Bucket + "/" + s.name + "/mirror"
	s.expectColumns("shop.orders", "id status", want...)
}

// The compose file's database, connector and daemon run as plain processes, with the rig's broker and store.
func TestComposeFilesProgramsWorkTogether(t *testing.T) {
	onlyInFullRun(t)
	s := newSite(t)
	s.topicPrefix = ""
	postgres, err := rig.StartPostgres(env.Dir, "shop")
	check(t, err)
	t.Cleanup(func() { check(t, postgres.Stop()) })
	check(t, postgres.Exec(readText(t, repository, "deploy/compose/shop.sql")))
	port, err := postgres.Query("SHOW port")
	check(t, err)
	plugin, err := rig.Tool("debezium")
	check(t, err)
	check(t, errors.Join(os.Mkdir(s.dir+"/plugins", 0o700), os.Symlink(plugin, s.dir+"/plugins/debezium")))
	// Of two lines with one key, the later counts.
	s.put("worker.properties", readText(t, repository, "deploy/compose/worker.properties")+fmt.Sprintf(
		"bootstrap.servers=%s\nlisteners=http://%s\nplugin.path=%[3]s/plugins\n"+
			"offset.storage.file.filename=%[3]s/offsets\n", s.broker, rig.Loopback(rig.FreePort()), s.dir))
	s.put("connector.properties", readText(t, repository, "deploy/compose/connector.properties")+
		"database.hostname=127.0.0.1\ndatabase.port="+port[0]["port"])
	connect, err := rig.StartJava(s.dir, "connect", "-XX:TieredStopAtLevel=1",
		"org.apache.kafka.connect.cli.ConnectStandalone", s.dir+"/worker.properties", s.dir+"/connector.properties")
	check(t, err)
	t.Cleanup(connect.Kill)

	var file struct {
		Services struct {
			Lakefeed struct {
				Command     []string
				Environment map[string]string
			}
		}
	}
	check(t, yaml.UnmarshalWithOptions([]byte(readText(t, repository, "docker-compose.yml")), &file,
		yaml.AllowDuplicateMapKey()))
	_, token, _ := strings.Cut(strings.TrimSuffix(file.Services.Lakefeed.Environment["LAKEFEED_TOKEN"], "}"), ":-")
	s.environment = append(s.environment, "LAKEFEED_TOKEN="+token)
	s.configure(readText(t, repository, "deploy/compose/lakefeed.yaml"))
	daemon := s.start(file.Services.Lakefeed.Command...)

	awaitEvents := func(topic string, count int64) {
		check(t, rig.Eventually(2*waitLimit, func() error {
			ends, err := env.Kafka.Admin.ListEndOffsets(t.Context(), topic)
			if err == nil && ends[topic][0].Offset < count {
				err = fmt.Errorf("%s has too few events", topic)
			}
			return err
		}, connect, daemon))
		s.awaitCommitted(daemon, topic)
	}
	awaitEvents("shop.public.customers", 2)
	check(t, postgres.Exec("UPDATE orders SET status = 'paid' WHERE id = 1; DELETE FROM orders WHERE id = 2"))
	// Three rows of the snapshot, the two changes and a tombstone.
	awaitEvents("shop.public.orders", 6)
	s.expectColumns("shop.orders", "id status", "1 paid", "3 new")
	s.expectColumns("shop.customers", "id", "1", "2")
}
