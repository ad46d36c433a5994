package configs

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	minMemory         = 64 << 20
	maxRecordSize     = 256 << 20
	minCommitInterval = 10 * time.Millisecond
)

var (
	pipelineName = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,99}$`)
	topicName    = regexp.MustCompile(`^[\w.-]{1,249}$`)
)

// check finds what the tags cannot, and fills the defaults that depend on other keys.
func (c *Config) check() error {
	if c.Memory < minMemory {
		return c.Errorf("memory", "%d bytes is too little; give at least 64MiB", c.Memory)
	}
	if err := c.checkDatasources(); err != nil {
		return err
	}
	names, groups := map[string]bool{}, map[string]bool{}
	for i := range c.Pipelines {
		p, path := &c.Pipelines[i], fmt.Sprintf("pipelines[%d]", i)
		// A file may keep this block while it tries another format.
		if p.Lake.Format != "iceberg" {
			p.Lake.Iceberg = Iceberg{}
		}
		p.Kafka.Group = cmp.Or(p.Kafka.Group, "lakefeed-"+p.Name)
		switch {
		case !pipelineName.MatchString(p.Name):
			return c.Errorf(path+".name", "use up to 100 letters, digits, - and _, since it names a folder and a table")
		case names[strings.ToLower(p.Name)]:
			return c.Errorf(path+".name", "another pipeline is named %s", p.Name)
		case groups[p.Kafka.Group]:
			return c.Errorf(path+".kafka.group", "another pipeline uses this group, and the two would share out its partitions")
		}
		names[strings.ToLower(p.Name)], groups[p.Kafka.Group] = true, true
		if err := cmp.Or(c.checkKafka(&p.Kafka, path+".kafka"), c.checkWarehouse(&p.Lake, path+".lake"), c.checkPipeline(p, path), c.checkHudi(p, path)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkPipeline(p *Pipeline, path string) error {
	switch avro := strings.HasSuffix(p.Format, "avro"); {
	case p.Commit.Interval < minCommitInterval:
		return c.Errorf(path+".commit.interval", "give at least %v", minCommitInterval)
	case p.MaxRecordSize > maxRecordSize:
		return c.Errorf(path+".maxRecordSize", "give at most 256MiB")
	case p.Lake.Format != "paimon" && p.Lake.Paimon != nil:
		return c.Errorf(path+".lake.paimon", "it needs format: paimon beside it")
	case p.Lake.Format == "paimon" && c.setsUpkeep(p, path):
		return c.Errorf(path+".maintenance", "Paimon tables are compacted and expired as their own options say; in place of retention and enabled, set snapshot.time-retained and write-only under lake.paimon")
	case avro && p.SchemaRegistry == nil:
		return c.Errorf(path+".format", "%s needs schemaRegistry: {url: ...} beside it", p.Format)
	case avro:
		return c.checkURL(p.SchemaRegistry.URL, path+".schemaRegistry.url")
	case p.SchemaRegistry != nil:
		return c.Errorf(path+".schemaRegistry", "only the formats avro and debezium-avro use it")
	}
	return nil
}

func (c *Config) checkKafka(k *Kafka, path string) error {
	if (len(k.Topics) == 0) == (k.TopicPattern == "") {
		return c.Errorf(path, "give either topics or topicPattern")
	}
	for i, topic := range k.Topics {
		if !topicName.MatchString(topic) {
			return c.Errorf(fmt.Sprintf("%s.topics[%d]", path, i), "%q is not a topic's name; a regular expression goes in topicPattern", topic)
		}
	}
	k.Brokers = splitOutsideBrackets([]string{strings.Join(k.Brokers, ",")}, true)
	for i, broker := range k.Brokers {
		host, port, err := net.SplitHostPort(broker)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || host == "" || strings.ContainsAny(host, "/@") {
			return c.Errorf(fmt.Sprintf("%s.brokers[%d]", path, i), "expected host:port, as in localhost:9092; encryption and logins go under tls and sasl")
		}
	}
	return c.checkSASL(k, path+".sasl")
}
