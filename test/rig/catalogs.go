//go:build linux

package rig

import (
	"errors"
	"fmt"
	"maps"

	"os/exec"
	"path/filepath"
	"strconv"
)

// Catalog is a catalog's server, and PyIceberg as its client. It is a Reader.
type Catalog struct {
	// Address is the server's host:port.
	Address string
	// Config returns lake.catalog for the server, or a relay to it, at an address.
	Config func(address string) Section

	client clientProgram
	stop   func() error
}

func (r *Rig) newCatalog(dir, tool string, port int, properties map[string]string) *Catalog {
	maps.Copy(properties, r.PyIceberg.program.settings)
	return &Catalog{
		Address: Loopback(port),
		client:  clientProgram{dir: dir, script: "pyiceberg_catalog", tool: tool, settings: properties},
	}
}

func (c *Catalog) serve(dir, name string, command *exec.Cmd) (*Catalog, error) {
	command.Dir = dir
	server, err := Start(dir, name, command)
	if err != nil {
		return nil, err
	}
	c.stop = func() error {
		server.Kill()
		return nil
	}
	if err := awaitListening(server, c.Address); err != nil {
		return nil, errors.Join(err, c.stop())
	}
	return c, nil
}

func javaProgram(dir, classPath string, args ...string) *exec.Cmd {
	return exec.Command("java", append([]string{
		"-cp", classPath, "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Djava.io.tmpdir=" + dir,
	}, args...)...)
}

// StartRESTCatalog starts Iceberg's own server, which puts new tables below a folder of S3Bucket.
func (r *Rig) StartRESTCatalog(dir, folder string) (*Catalog, error) {
	jars, err := Tool("iceberg-rest")
	if err != nil {
		return nil, err
	}
	port := FreePort()
	c := r.newCatalog(dir, "readers", port, map[string]string{"type": "rest", "uri": "http://" + Loopback(port)})
	c.Config = func(address string) Section { return Section{"type": "rest", "uri": "http://" + address} }
	return c.serve(dir, "iceberg-rest", javaProgram(dir, jars+"/*", Source("rig", "readers", "RestCatalog.java"),
		strconv.Itoa(port), "s3://"+S3Bucket+"/"+folder))
}

// StartSQLCatalog starts PostgreSQL, without the catalog's tables.
func (r *Rig) StartSQLCatalog(dir string) (*Catalog, error) {
	server, err := StartPostgres(dir, "iceberg")
	if err != nil {
		return nil, err
	}
	uri := func(address string) string {
		return fmt.Sprintf("postgresql://%s@%s/iceberg?sslmode=disable", postgresUser, address)
	}
	c := r.newCatalog(dir, "catalog-clients", server.port, map[string]string{
		"type": "sql", "uri": "postgresql+psycopg2" + uri(Loopback(server.port))[len("postgresql"):],
	})
	c.Config = func(address string) Section { return Section{"type": "sql", "uri": uri(address), "name": "rig"} }
	c.stop = server.Stop
	return c, nil
}

// StartGlue starts moto, a mock of AWS, as a Glue catalog.
func (r *Rig) StartGlue(dir string) (*Catalog, error) {
	tool, err := Tool("catalog-clients")
	if err != nil {
		return nil, err
	}
	port := FreePort()
	c := r.newCatalog(dir, "catalog-clients", port, map[string]string{
		"type": "glue", "glue.endpoint": "http://" + Loopback(port), "glue.region": S3Region,
		"glue.access-key-id": S3AccessKey, "glue.secret-access-key": S3SecretKey,
	})
	c.Config = func(address string) Section { return Section{"type": "glue", "endpoint": "http://" + address} }
	return c.serve(dir, "moto", exec.Command(filepath.Join(tool, "bin", "python"),
		Source("rig", "readers", "moto_glue.py"), strconv.Itoa(port)))
}

// StartHiveMetastore starts Hive 2.3.10 on Derby, or else PySpark's 2.3.9, which has no conditional alter.
// Its tables must be on disk.
func (r *Rig) StartHiveMetastore(dir string, conditional bool) (*Catalog, error) {
	newer, err := Tool("hive-metastore")
	if err != nil {
		return nil, err
	}
	spark, _ := filepath.Glob(filepath.Join(toolPath("readers"), "lib", "python*", "site-packages", "pyspark", "jars"))
	if len(spark) == 0 {
		return nil, errors.New("PySpark is not installed: run test/tools/install system")
	}
	classPath := spark[0] + "/*"
	if conditional {
		classPath = newer + "/*:" + classPath
	}
	port := FreePort()
	c := r.newCatalog(dir, "catalog-clients", port, map[string]string{
		"type": "hive", "uri": "thrift://" + Loopback(port), "hive.hive2-compatible": "true",
	})
	c.Config = func(address string) Section { return Section{"type": "hive", "uri": "thrift://" + address} }
	return c.serve(dir, "metastore", javaProgram(dir, classPath,
		"-Djavax.jdo.option.ConnectionURL=jdbc:derby:memory:metastore;create=true",
		"-Ddatanucleus.schema.autoCreateAll=true",
		"-Dhive.metastore.schema.verification=false", "-Dhive.metastore.warehouse.dir=file://"+dir+"/hive",
		Source("rig", "readers", "Metastore.java"), strconv.Itoa(port)))
}

// Name implements Reader.
func (*Catalog) Name() string { return "PyIceberg, through the catalog" }

// Scan implements Reader.
func (c *Catalog) Scan(table Table, filter string) Batches {
	return c.client.batches(Request{"action": "scan", "table": table.Name, "filter": filter})
}

// Do runs an action of readers/pyiceberg_catalog.py that returns no rows.
func (c *Catalog) Do(request Request) error {
	return c.client.each(request, nil)
}

// Stop ends the server and its client.
func (c *Catalog) Stop() error {
	c.client.stop()
	return c.stop()
}
