//go:build linux

package main

import (
	"encoding/json"

	"lakefeed/test/rig"
)

// startFlink starts one process that mirrors data.tenth and then data.
// The first run is a warm-up, which keeps class loading and compilation out of the measurement.
func (b *bench) startFlink(data *dataset, id string) (*rig.Process, error) {
	run := func(data *dataset, id string) rig.Section {
		return rig.Section{"topic": data.topic.Name, "table": id, "upsert": data.format == "debezium"}
	}
	settings, err := json.Marshal(rig.Section{
		"hadoop":         b.S3.HadoopSettings(),
		"broker":         b.Kafka.Plaintext,
		"intervalMillis": b.interval.Milliseconds(),
		"catalog": rig.Section{
			"warehouse":            b.OnS3.URL,
			"io-impl":              "org.apache.iceberg.aws.s3.S3FileIO",
			"client.region":        rig.S3Region,
			"s3.endpoint":          b.S3.Endpoint,
			"s3.path-style-access": "true",
			"s3.access-key-id":     rig.S3AccessKey,
			"s3.secret-access-key": rig.S3SecretKey,
		},
		"runs": []rig.Section{run(data.tenth, id+"_warm_up"), run(data, id)},
	})
	if err != nil {
		return nil, err
	}
	args := []string{"-Xms256m", "-Xmx2g", "-XX:+UseParallelGC"}
	for _, serialized := range []string{"java.lang", "java.nio", "java.util"} {
		args = append(args, "--add-opens=java.base/"+serialized+"=ALL-UNNAMED")
	}
	args = append(args, rig.Source("bench", "FlinkPeer.java"), string(settings))
	return rig.StartJava(b.Dir, "flink", args...)
}

func (b *bench) measureFlink(data *dataset, id string) (sample, error) {
	process, err := b.startFlink(data, id)
	if err != nil {
		return sample{}, err
	}
	s, err := watchPeer(process)
	if err != nil {
		return s, err
	}
	var reader rig.Reader = b.PyIceberg
	if data.format == "debezium" {
		reader = b.Spark // PyIceberg does not read equality deletes
	}
	s.outputBytes, err = b.verify(data, b.table(id), reader)
	return s, err
}
