//go:build linux

package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Without replace.null.with.default=false, the converter sends a column's default in place of a null.
const debeziumWorker = `bootstrap.servers=%s
listeners=http://%s
plugin.path=%s
plugin.discovery=service_load
offset.storage.file.filename=%s
key.converter=org.apache.kafka.connect.json.JsonConverter
key.converter.replace.null.with.default=false
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.replace.null.with.default=false
`

// Of the settings that shape events, only skipped.operations is not the default, which drops truncates.
// The connector creates its topics because the rig's broker does not.
const debeziumConnector = `name=%[4]s
connector.class=io.debezium.connector.postgresql.PostgresConnector
plugin.name=pgoutput
database.hostname=127.0.0.1
database.port=%[2]d
database.user=%[3]s
database.dbname=%[1]s
topic.prefix=%[4]s
slot.name=%[4]s
publication.name=%[4]s
skipped.operations=none
topic.creation.default.partitions=1
topic.creation.default.replication.factor=1
`

// Connector is one Debezium connector.
type Connector struct {
	// Name starts the names of its topics. It has only lower-case letters, digits and underscores.
	Name string
	// Settings are key=value lines, which overrule the rig's.
	Settings []string
}

// StartDebezium runs Debezium in a standalone Kafka Connect worker, and waits until it has taken its snapshot and
// follows the log. Each table goes to the topic <database>.<schema>.<table>.
func StartDebezium(parent string, source *Postgres, kafka *Kafka) (*Process, error) {
	return source.debezium(parent, kafka, Connector{Name: source.Database})
}

// StartConnectors runs several connectors in one worker, and waits until they all follow the log.
func (d *Database) StartConnectors(dir string, kafka *Kafka, connectors ...Connector) (*Process, error) {
	return d.debezium(dir, kafka, connectors...)
}

func (p *Postgres) debezium(parent string, kafka *Kafka, connectors ...Connector) (*Process, error) {
	var settings []string
	for _, c := range connectors {
		usual := fmt.Sprintf(debeziumConnector, p.Database, p.port, postgresUser, c.Name)
		settings = append(settings, usual+strings.Join(c.Settings, "\n"))
	}
	const following = "SELECT pid FROM pg_stat_replication WHERE state = 'streaming'"
	return startWorker(parent, kafka, "debezium", settings, p, following)
}

// startWorker runs a connector for each of the settings, and waits until the query following gives a row for each.
func startWorker(
	parent string, kafka *Kafka, tool string, settings []string, source server, following string,
) (*Process, error) {
	plugin, err := Tool(tool)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "debezium-")
	if err != nil {
		return nil, err
	}
	plugins := filepath.Join(dir, "plugins")
	worker := filepath.Join(dir, "worker.properties")
	err = errors.Join(
		os.Mkdir(plugins, 0o700),
		os.Symlink(plugin, filepath.Join(plugins, "debezium")),
		os.WriteFile(worker, fmt.Appendf(nil, debeziumWorker, kafka.Plaintext, Loopback(FreePort()),
			plugins, filepath.Join(dir, "offsets")), 0o600),
	)
	args := []string{
		"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"org.apache.kafka.connect.cli.ConnectStandalone", worker,
	}
	for i, text := range settings {
		path := filepath.Join(dir, fmt.Sprintf("connector-%d.properties", i))
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o600))
		args = append(args, path)
	}
	if err != nil {
		return nil, err
	}
	process, err := StartJava(dir, "connect", args...)
	if err != nil {
		return nil, err
	}
	err = Eventually(3*time.Minute, func() error {
		time.Sleep(250 * time.Millisecond) // each look starts a process
		streams, err := source.Query(following)
		if err == nil && len(streams) < len(settings) {
			return errors.New("a connector does not follow the log")
		}
		return err
	}, process)
	if err != nil {
		process.Kill()
		return nil, fmt.Errorf("%w; %s", err, process)
	}
	return process, nil
}
