//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"lakefeed/test/rig"
)

func sinkTasks() int { return min(runtime.NumCPU(), partitions) }

// prepareSink creates the sink's table and control topic, and returns the connector's settings.
func (b *bench) prepareSink(data *dataset, table rig.Table, id string) (map[string]string, error) {
	control, err := b.Kafka.CreateTopic("control_"+id, 1, nil)
	if err != nil {
		return nil, err
	}
	control.Producer.Close()
	settings := map[string]string{
		"connector.class":                    "org.apache.iceberg.connect.IcebergSinkConnector",
		"tasks.max":                          strconv.Itoa(sinkTasks()),
		"topics":                             data.topic.Name,
		"iceberg.tables":                     table.Name,
		"iceberg.control.topic":              control.Name,
		"iceberg.control.commit.interval-ms": strconv.FormatInt(b.interval.Milliseconds(), 10),
		"iceberg.kafka.bootstrap.servers":    b.Kafka.Plaintext,

		"iceberg.catalog.type":                 "hadoop",
		"iceberg.catalog.warehouse":            table.Warehouse.URL,
		"iceberg.catalog.io-impl":              "org.apache.iceberg.aws.s3.S3FileIO",
		"iceberg.catalog.client.region":        rig.S3Region,
		"iceberg.catalog.s3.endpoint":          b.S3.Endpoint,
		"iceberg.catalog.s3.path-style-access": "true",
		"iceberg.catalog.s3.access-key-id":     rig.S3AccessKey,
		"iceberg.catalog.s3.secret-access-key": rig.S3SecretKey,
	}
	for key, value := range b.S3.HadoopSettings() {
		settings["iceberg.hadoop."+key] = value
	}
	return settings, b.createEmptyTable(table)
}

// createEmptyTable creates the table, so that the sink infers no schema and its tasks do not race to create it.
func (b *bench) createEmptyTable(table rig.Table) error {
	type object = map[string]any
	const columns = "id:long customer_id:long quantity:long created_ms:long price:double score:double paid:boolean " +
		"status:string region:string channel:string email:string note:string"
	var fields []object
	for i, column := range strings.Fields(columns) {
		name, dataType, _ := strings.Cut(column, ":")
		fields = append(fields, object{"id": i + 1, "name": name, "type": dataType, "required": false})
	}
	metadata, err := json.Marshal(object{
		"format-version":        2,
		"table-uuid":            uuid.NewString(),
		"location":              table.Location(),
		"last-sequence-number":  0,
		"last-updated-ms":       time.Now().UnixMilli(),
		"last-column-id":        len(fields),
		"current-schema-id":     0,
		"schemas":               []object{{"type": "struct", "schema-id": 0, "fields": fields}},
		"default-spec-id":       0,
		"partition-specs":       []object{{"spec-id": 0, "fields": []object{}}},
		"last-partition-id":     999,
		"default-sort-order-id": 0,
		"sort-orders":           []object{{"order-id": 0, "fields": []object{}}},
		"properties": object{
			"write.parquet.compression-codec": "zstd",
			"write.parquet.compression-level": "1",
		},
	})
	if err != nil {
		return err
	}
	return errors.Join(
		b.S3.Put(table.Key("metadata/v1.metadata.json"), string(metadata)),
		b.S3.Put(table.Key("metadata/version-hint.text"), "1"),
	)
}
