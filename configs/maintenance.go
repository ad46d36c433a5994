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

// deferRetentionToFormat sets the retention to zero where the table format's own default or option must apply.
func (c *Config) deferRetentionToFormat(p *Pipeline, path string) {
	// Hudi's default is shorter, because each of its commits stores the list of all that are retained.
	hudiDefault := p.Lake.Format == "hudi" && !c.HasKey(path+".maintenance.retention")
	// Paimon's option overrides maintenance.retention. An existing table may not store the option if its value is
	// Paimon's default, so the format cannot always see that the user has set it.
	_, paimonOption := p.Lake.Paimon["snapshot.time-retained"]
	if hudiDefault || paimonOption {
		p.Maintenance.Retention = 0
	}
}
