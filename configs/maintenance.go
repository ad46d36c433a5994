package configs

import "time"

// Maintenance says how the daemon keeps its tables small and quick.
type Maintenance struct {
	Enabled bool `yaml:"enabled" default:"true"`
	// Retention is zero where the table format is to decide.
	Retention time.Duration `yaml:"retention" default:"1h"`
	OrphanAge time.Duration `yaml:"orphanAge" default:"72h"`
	Adopt     bool          `yaml:"adopt"`
}

// settleRetention leaves retention to the table format, where that has the last word.
func (c *Config) settleRetention(p *Pipeline, path string) {
	// Hudi's default is shorter, because each of its commits stores the list of all that are retained.
	hudiDefault := p.Lake.Format == "hudi" && c.lines[path+".maintenance.retention"] == 0
	// An existing table need not have this option if it is set to Paimon's default. It must win even then.
	_, paimonOption := p.Lake.Paimon["snapshot.time-retained"]
	if hudiDefault || paimonOption {
		p.Maintenance.Retention = 0
	}
}
