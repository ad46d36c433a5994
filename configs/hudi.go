package configs

import (
	"fmt"
	"time"
)

// MaxHudiBuckets bounds the files that one commit writes to a partition.
const MaxHudiBuckets = 4096

// Hudi holds the settings for Hudi tables. For a setting that is left out, an existing table keeps its own value.
type Hudi struct {
	Type    string `yaml:"type" oneOf:"mor cow"`
	Version int    `yaml:"version"`
	Buckets int    `yaml:"buckets"`
	// Retain overrides maintenance.retention.
	Retain time.Duration `yaml:"retain"`
}

func (c *Config) checkHudi(p *Pipeline, path string) error {
	switch hudi := p.Lake.Hudi; {
	case hudi.Version != 0 && hudi.Version != 5 && hudi.Version != 6:
		return c.Errorf(path+".lake.hudi.version", "%d is not supported; use 5 or 6", hudi.Version)
	case hudi.Buckets > MaxHudiBuckets:
		return c.Errorf(path+".lake.hudi.buckets", "give at most %d", MaxHudiBuckets)
	case p.Lake.Format != "hudi":
		return nil
	}
	for i, override := range p.Tables.Overrides {
		if override.Deletes != "" {
			key := fmt.Sprintf("%s.tables.overrides[%d].deletes", path, i)
			return c.Errorf(key, "only Iceberg tables have this choice; see lake.hudi.type")
		}
	}
	return nil
}
