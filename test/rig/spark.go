//go:build linux

package rig

import (
	"cmp"
	"fmt"
)

// Spark runs SQL in one local Spark session with the Iceberg runtime.
type Spark struct{ program clientProgram }

func newSpark(dir string, server *S3, warehouses ...*Warehouse) *Spark {
	const javaOptions = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseParallelGC"
	settings := map[string]string{
		"spark.master":                          "local[2]",
		"spark.driver.memory":                   "2g",
		"spark.driver.extraJavaOptions":         javaOptions,
		"spark.driver.host":                     "127.0.0.1",
		"spark.local.dir":                       dir,
		"spark.ui.enabled":                      "false",
		"spark.ui.showConsoleProgress":          "false",
		"spark.sql.catalogImplementation":       "in-memory",
		"spark.sql.extensions":                  "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
		"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
		"spark.sql.session.timeZone":            "UTC",
		"spark.sql.shuffle.partitions":          "2",
	}
	for key, value := range server.HadoopSettings() {
		settings["spark.hadoop."+key] = value
	}
	for _, warehouse := range warehouses {
		catalog := "spark.sql.catalog." + warehouse.Catalog
		settings[catalog] = "org.apache.iceberg.spark.SparkCatalog"
		settings[catalog+".type"] = "hadoop"
		settings[catalog+".warehouse"] = warehouse.URL
		settings[catalog+".cache-enabled"] = "false" // lakefeed commits between statements
	}
	return &Spark{clientProgram{dir: dir, script: "spark_sql", settings: settings, env: []string{
		"SPARK_LOCAL_IP=127.0.0.1", "SPARK_DIST_CLASSPATH=" + toolPath("spark-jars") + "/*",
	}}}
}

// HadoopSettings point Hadoop's s3:// scheme at the server.
func (s *S3) HadoopSettings() map[string]string {
	return map[string]string{
		"fs.s3.impl":                      "org.apache.hadoop.fs.s3a.S3AFileSystem",
		"fs.s3a.endpoint":                 s.Endpoint,
		"fs.s3a.endpoint.region":          S3Region,
		"fs.s3a.path.style.access":        "true",
		"fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
		"fs.s3a.access.key":               S3AccessKey,
		"fs.s3a.secret.key":               S3SecretKey,
		"fs.s3a.fast.upload.buffer":       "array",
	}
}

// Stop frees the session's memory. The next query starts another.
func (s *Spark) Stop() { s.program.stop() }

// Name implements Reader.
func (*Spark) Name() string { return "Spark" }

// Scan implements Reader.
func (s *Spark) Scan(table Table, filter string) Batches {
	return s.Query(fmt.Sprintf("SELECT * FROM %s WHERE %s", table.SQLName(), cmp.Or(filter, "true")))
}

// Query runs one statement.
func (s *Spark) Query(sql string) Batches { return s.program.batches(map[string]string{"sql": sql}) }
