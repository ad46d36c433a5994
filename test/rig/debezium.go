//go:build linux

package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
const debeziumConnector = `name=%[1]s
connector.class=io.debezium.connector.postgresql.PostgresConnector
plugin.name=pgoutput
database.hostname=127.0.0.1
database.port=%[2]d
database.user=%[3]s
database.dbname=%[1]s
topic.prefix=%[1]s
skipped.operations=none
topic.creation.default.partitions=1
topic.creation.default.replication.factor=1
`

// StartDebezium runs Debezium in a standalone Kafka Connect worker, and waits until it has taken its snapshot and
// follows the log. Each table goes to the topic <database>.<schema>.<table>.
func StartDebezium(parent string, source *Postgres, kafka *Kafka) (*Process, error) {
	return source.debezium(parent, kafka, "")
}

func (p *Postgres) debezium(parent string, kafka *Kafka, more string) (*Process, error) {
	settings := fmt.Sprintf(debeziumConnector, p.Database, p.port, postgresUser) + more
	return startConnector(parent, kafka, "debezium", settings, p, "SELECT pid FROM pg_stat_replication WHERE state = 'streaming'")
}

// startConnector waits until the query following gives a row.
func startConnector(parent string, kafka *Kafka, tool, settings string, source server, following string) (*Process, error) {
	plugin, err := Tool(tool)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "debezium-")
	if err != nil {
		return nil, err
	}
	plugins := filepath.Join(dir, "plugins")
	worker, connector := filepath.Join(dir, "worker.properties"), filepath.Join(dir, "connector.properties")
	err = errors.Join(
		os.Mkdir(plugins, 0o700),
		os.Symlink(plugin, filepath.Join(plugins, "debezium")),
		os.WriteFile(worker, fmt.Appendf(nil, debeziumWorker, kafka.Plaintext, Loopback(FreePort()), plugins, filepath.Join(dir, "offsets")), 0o600),
		os.WriteFile(connector, []byte(settings), 0o600),
	)
	if err != nil {
		return nil, err
	}
	process, err := StartJava(dir, "connect", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"org.apache.kafka.connect.cli.ConnectStandalone", worker, connector)
	if err != nil {
		return nil, err
	}
	err = Eventually(3*time.Minute, func() error {
		time.Sleep(250 * time.Millisecond) // each look starts a process
		streams, err := source.Query(following)
		if err == nil && len(streams) == 0 {
			return errors.New("the connector does not follow the log")
		}
		return err
	}, process)
	if err != nil {
		process.Kill()
		return nil, fmt.Errorf("%w; %s", err, process)
	}
	return process, nil
}
