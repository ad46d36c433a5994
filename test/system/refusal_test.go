//go:build realsystem && linux

package system

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"lakefeed/test/rig"
)

func TestRefusalsGiveOneMessage(t *testing.T) {
	t.Parallel()
	const wrongSecret = "not-the-secret"
	nowhere := rig.Loopback(rig.FreePort())
	saslBrokers := []string{env.Kafka.SASL}
	tlsBrokers := []string{env.Kafka.TLS}
	for name, c := range map[string]struct {
		kafka, store rig.Section
		message      string
	}{
		"unreachable broker": {kafka: rig.Section{"brokers": []string{nowhere}}, message: nowhere},
		"wrong PLAIN password": {
			kafka:   rig.Section{"brokers": saslBrokers, "sasl": sasl("plain", wrongSecret)},
			message: "authenticat|password",
		},
		"wrong SCRAM password": {
			kafka:   rig.Section{"brokers": saslBrokers, "sasl": sasl("scram-sha-256", wrongSecret)},
			message: "authenticat|password",
		},
		"untrusted certificate": {
			kafka: rig.Section{"brokers": tlsBrokers, "tls": rig.Section{}}, message: "certificate",
		},
		"wrong store secret": {
			store: rig.Section{
				"credentials": rig.Section{"accessKeyId": rig.S3AccessKey, "secretAccessKey": wrongSecret},
			},
			message: "s3://" + rig.S3Bucket,
		},
		"unknown store account": {
			store:   rig.Section{"credentials": rig.Section{"accessKeyId": "nobody", "secretAccessKey": wrongSecret}},
			message: "s3://" + rig.S3Bucket,
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, setup{})
			maps.Copy(m.Kafka, c.kafka)
			maps.Copy(m.Lake["store"].(rig.Section), c.store)
			m.sendIDs(1)
			daemon := m.start()
			m.expectFailure(daemon, c.message)
			if count := countProblems(daemon.Log()); count != 1 {
				t.Errorf("want one message, but there are %d: %s", count, daemon)
			}
			if strings.Contains(daemon.Log(), wrongSecret) {
				t.Errorf("the log shows the secret: %s", daemon)
			}
		})
	}
}

// countProblems counts the lines of a log that are not routine.
func countProblems(log string) (count int) {
	for line := range strings.Lines(log) {
		var entry struct{ Level string }
		if json.Unmarshal([]byte(line), &entry) != nil || entry.Level != "info" {
			count++
		}
	}
	return count
}
