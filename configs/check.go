package configs

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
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

// checkAndFill finds the mistakes that the tags cannot, and fills in the values that depend on other keys.
func (c *Config) checkAndFill() error {
	if c.Memory < minMemory {
		return c.Errorf("memory", "%d bytes is too little; give at least 64MiB", c.Memory)
	}
	if err := c.checkAndFillDatasources(); err != nil {
		return err
	}
	for i := range c.Pipelines {
		p := &c.Pipelines[i]
		path := fmt.Sprintf("pipelines[%d]", i)
		c.fillDefaults(p, path)
		err := cmp.Or(
			c.checkNameAndGroup(p, path, c.Pipelines[:i]),
			c.checkAndFillKafka(&p.Kafka, path+".kafka"),
			c.checkWarehouse(&p.Lake, path+".lake"),
			c.checkPipeline(p, path),
			c.checkHudi(p, path),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) fillDefaults(p *Pipeline, path string) {
	p.Kafka.Group = cmp.Or(p.Kafka.Group, "lakefeed-"+p.Name)
	// lake.iceberg is ignored for other formats, so that a user can try one without deleting the block.
	if p.Lake.Format != "iceberg" {
		p.Lake.Iceberg = Iceberg{}
	}
	c.deferRetentionToFormat(p, path)
}

// checkNameAndGroup compares a pipeline with the earlier ones.
func (c *Config) checkNameAndGroup(p *Pipeline, path string, earlier []Pipeline) error {
	sameName := func(other Pipeline) bool { return strings.EqualFold(other.Name, p.Name) }
	sameGroup := func(other Pipeline) bool { return other.Kafka.Group == p.Kafka.Group }
	switch {
	case !pipelineName.MatchString(p.Name):
		return c.Errorf(path+".name", "use up to 100 letters, digits, - and _, since it names a folder and a table")
	case slices.ContainsFunc(earlier, sameName):
		return c.Errorf(path+".name", "another pipeline is named %s", p.Name)
	case slices.ContainsFunc(earlier, sameGroup):
		return c.Errorf(path+".kafka.group",
			"another pipeline uses this group, and the two would share out its partitions")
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
	case avro && p.SchemaRegistry == nil:
		return c.Errorf(path+".format", "%s needs schemaRegistry: {url: ...} beside it", p.Format)
	case avro:
		return c.checkURL(p.SchemaRegistry.URL, path+".schemaRegistry.url")
	case p.SchemaRegistry != nil:
		return c.Errorf(path+".schemaRegistry", "only the formats avro and debezium-avro use it")
	}
	return nil
}

// checkAndFillKafka also rewrites k.Brokers, so that each entry is one address.
func (c *Config) checkAndFillKafka(k *Kafka, path string) error {
	if (len(k.Topics) == 0) == (k.TopicPattern == "") {
		return c.Errorf(path, "give either topics or topicPattern")
	}
	for i, topic := range k.Topics {
		if !topicName.MatchString(topic) {
			return c.Errorf(fmt.Sprintf("%s.topics[%d]", path, i),
				"%q is not a topic's name; a regular expression goes in topicPattern", topic)
		}
	}
	// An entry may itself be a list with commas, as when it comes from an environment variable.
	k.Brokers = splitOutsideParentheses([]string{strings.Join(k.Brokers, ",")}, true)
	for i, broker := range k.Brokers {
		if !isHostAndPort(broker) {
			return c.Errorf(fmt.Sprintf("%s.brokers[%d]", path, i),
				"expected host:port, as in localhost:9092; encryption and logins go under tls and sasl")
		}
	}
	return c.checkSASL(k, path+".sasl")
}

func isHostAndPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" || strings.ContainsAny(host, "/@") {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}
