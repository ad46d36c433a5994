// Package configs loads and checks the configuration file. Start at Load.
//
// The structs mirror the file, and their tags describe each key:
//
//   - yaml is its name.
//   - default is its value when it is absent.
//   - required says that it must be there.
//   - oneOf lists the words that it takes, in any letter case.
//   - when names an earlier key, and the words of that key with which this one applies.
//
// Schema turns the same tags into a JSON Schema.
package configs

import (
	"fmt"
	"os"
	"time"
)

// Config is a whole file.
type Config struct {
	Pipelines   []Pipeline            `yaml:"pipelines"`
	Memory      Size                  `yaml:"memory" default:"512MiB"`
	Datasources map[string]Datasource `yaml:"datasources"`

	// file is the name that errors give.
	file string
	// lines gives the line of each key that the file has, by a path such as pipelines[0].lake.key.
	lines map[string]int
	// secretFiles gives the file of each secret that has one, by the same paths.
	secretFiles map[string]string
}

// Pipeline mirrors some topics into one warehouse.
type Pipeline struct {
	Name  string `yaml:"name" required:"true"`
	Kafka Kafka  `yaml:"kafka" required:"true"`

	Format string `yaml:"format" required:"true" oneOf:"json debezium canal maxwell ogg dataworks avro debezium-avro"`

	SchemaRegistry *SchemaRegistry `yaml:"schemaRegistry"`
	Lake           Lake            `yaml:"lake" required:"true"`
	Commit         Commit          `yaml:"commit"`
	Maintenance    Maintenance     `yaml:"maintenance"`
	OnError        string          `yaml:"onError" oneOf:"deadLetter stop"`
	MaxRecordSize  Size            `yaml:"maxRecordSize" default:"16MiB"`
	Truncates      string          `yaml:"truncates" oneOf:"apply skip stop"`
	Mode           string          `yaml:"mode" oneOf:"mirror softDelete changeLog"`
	Columns        Columns         `yaml:"columns"`
	Tables         Tables          `yaml:"tables"`
}

// Kafka says what to read.
type Kafka struct {
	Brokers        []string      `yaml:"brokers" required:"true"`
	Topics         []string      `yaml:"topics"`
	TopicPattern   string        `yaml:"topicPattern"`
	Group          string        `yaml:"group"`
	SessionTimeout time.Duration `yaml:"sessionTimeout" default:"10s"`
	StartAt        StartAt       `yaml:"startAt"`
	TLS            *TLS          `yaml:"tls"`
	SASL           *SASL         `yaml:"sasl"`
}

// SchemaRegistry serves the schemas of Avro records.
type SchemaRegistry struct {
	URL      string `yaml:"url" required:"true"`
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	TLS      *TLS   `yaml:"tls"`
}

// Commit says when to commit: at whichever comes first.
type Commit struct {
	Interval time.Duration `yaml:"interval" default:"10s"`
	Size     Size          `yaml:"size" default:"512MiB"`
}

// Columns chooses a table's columns and their types.
type Columns struct {
	Types    map[string]string `yaml:"types"`
	Keep     []string          `yaml:"keep"`
	Drop     []string          `yaml:"drop"`
	Metadata []string          `yaml:"metadata"`
}

// Tables routes source tables.
type Tables struct {
	Include   []string   `yaml:"include"`
	Exclude   []string   `yaml:"exclude"`
	Rename    []Rename   `yaml:"rename"`
	Overrides []Override `yaml:"overrides"`
}

// Rename is one entry of tables.rename. The entries are kept in a list, because their order counts.
type Rename struct{ From, To string }

// Override replaces the pipeline's settings for the source tables that match.
type Override struct {
	Match       string   `yaml:"match" required:"true"`
	Table       string   `yaml:"table"`
	Key         []string `yaml:"key"`
	PartitionBy []string `yaml:"partitionBy"`
	Mode        string   `yaml:"mode" oneOf:"mirror softDelete changeLog"`
	Truncates   string   `yaml:"truncates" oneOf:"apply skip stop"`
	Deletes     string   `yaml:"deletes" oneOf:"position vectors rewrite"`
	Columns     *Columns `yaml:"columns"`
}

// Load reads and checks a file. Its errors are *Error.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, &Error{Cause: fmt.Sprintf("cannot read the configuration: %v", err)}
	}
	return Parse(path, text)
}

// Parse is Load for text, with the name that errors give it.
func Parse(name string, text []byte) (*Config, error) {
	c := &Config{file: name, lines: map[string]int{}, secretFiles: map[string]string{}}
	if err := c.decode(text); err != nil {
		return nil, err
	}
	if err := c.checkAndFill(); err != nil {
		return nil, err
	}
	return c, nil
}
