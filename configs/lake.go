package configs

// Lake says where and how tables are stored.
type Lake struct {
	Format      string   `yaml:"format" default:"iceberg" oneOf:"iceberg paimon hudi"`
	Warehouse   string   `yaml:"warehouse" required:"true"`
	Store       Store    `yaml:"store"`
	Catalog     *Catalog `yaml:"catalog"`
	Table       string   `yaml:"table"`
	Key         []string `yaml:"key"`
	PartitionBy []string `yaml:"partitionBy"`
	Hudi        Hudi     `yaml:"hudi"`
	Iceberg     Iceberg  `yaml:"iceberg"`
	// Paimon holds table options, under Paimon's own names.
	Paimon map[string]string `yaml:"paimon"`
}

// Iceberg holds the settings for Iceberg tables.
type Iceberg struct {
	Deletes string `yaml:"deletes" oneOf:"position vectors rewrite"`
}
