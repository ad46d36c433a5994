//go:build linux

package rig

import (
	"os"
	"path/filepath"

	"github.com/goccy/go-yaml"
)

// Section is a mapping of lakefeed's configuration.
type Section = map[string]any

// Pipeline is a configuration with one pipeline. It is spelled out here, not taken from the product's types, so that
// renaming a key breaks the tests as it would break users.
type Pipeline struct {
	Name          string  `yaml:"name"`
	Format        string  `yaml:"format"`
	Kafka         Section `yaml:"kafka"`
	Lake          Section `yaml:"lake"`
	Commit        Section `yaml:"commit"`
	Columns       Section `yaml:"columns,omitempty"`
	Maintenance   Section `yaml:"maintenance,omitempty"`
	Tables        Section `yaml:"tables,omitempty"`
	Mode          string  `yaml:"mode,omitempty"`
	OnError       string  `yaml:"onError,omitempty"`
	MaxRecordSize string  `yaml:"maxRecordSize,omitempty"`
	// Memory is the budget of the process, if not the default.
	Memory string `yaml:"-"`
}

// NewPipeline configures a pipeline from a topic of the rig's broker to a table.
func (r *Rig) NewPipeline(name, format, topic string, table Table) *Pipeline {
	lake := Section{"warehouse": table.Warehouse.URL, "table": table.Name}
	if table.Format != "" {
		lake["format"] = table.Format
	}
	if server := table.Warehouse.server; server != nil {
		lake["store"] = Section{
			"endpoint": server.Endpoint, "region": S3Region, "pathStyle": true,
			"credentials": Section{"accessKeyId": S3AccessKey, "secretAccessKey": S3SecretKey},
		}
	}
	return &Pipeline{
		Name: name, Format: format, Lake: lake, Commit: Section{},
		Kafka: Section{"brokers": []string{r.Kafka.Plaintext}, "topics": []string{topic}},
	}
}

// Write saves the configuration in dir and returns its path.
func (p *Pipeline) Write(dir string) (string, error) {
	file := Section{"pipelines": []*Pipeline{p}}
	if p.Memory != "" {
		file["memory"] = p.Memory
	}
	content, err := yaml.Marshal(file)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, p.Name+".yaml")
	return path, os.WriteFile(path, content, 0o600)
}
