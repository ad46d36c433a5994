package configs

import (
	"maps"
	"slices"
	"strings"
)

// Datasource is a store with a name.
type Datasource struct {
	Type   string `yaml:"type" required:"true" oneOf:"local s3 oss cos"`
	Bucket string `yaml:"bucket"`
	// Root is a folder, or a prefix in the bucket.
	Root string `yaml:"root"`
	Store
}

// Address spells the datasource as a warehouse is spelled.
func (d Datasource) Address() string {
	if d.Type == "local" {
		return d.Root
	}
	return d.Type + "://" + d.Bucket + "/" + strings.Trim(d.Root, "/")
}

func (c *Config) checkDatasources() error {
	for _, name := range slices.Sorted(maps.Keys(c.Datasources)) {
		d, path := c.Datasources[name], "datasources."+name
		switch local := d.Type == "local"; {
		case local && d.Root == "":
			return c.Errorf(path, "root is missing")
		case local && (d.Bucket != "" || d.Store != Store{}):
			return c.Errorf(path, "a local datasource takes only root")
		case !local && (d.Bucket == "" || strings.ContainsAny(d.Bucket, "/:@")):
			return c.Errorf(path+".bucket", "give the bucket's bare name, and any prefix as root")
		}
		if err := c.checkStore(d.Type, d.Store, path); err != nil {
			return err
		}
	}
	return nil
}
