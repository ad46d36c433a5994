//go:build realsystem && linux

package system

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Debezium sends a key change as a delete, a tombstone and an insert, which lacks unchanged TOAST values. They can be
// in different Kafka batches, so a commit or a kill can fall after the delete. TestPostgresMirror meets that by chance.
func TestKeyChangeKeepsUnchangedValuesAcrossACommit(t *testing.T) {
	t.Parallel()
	for name, kill := range map[string]bool{"running": false, "killed": true} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, setup{format: "debezium"})
			check(t, m.topic.Send(kgo.KeyStringRecord(`{"id":1}`,
				`{"op":"c","before":null,"after":{"id":1,"body":"long"}}`)))
			daemon := m.start()
			m.awaitCommitted(daemon)

			newKey := []kgo.RecordHeader{{Key: "__debezium.newkey", Value: []byte(`{"id":2}`)}}
			check(t, m.topic.Send(
				&kgo.Record{
					Key:     []byte(`{"id":1}`),
					Headers: newKey,
					Value:   []byte(`{"op":"d","before":{"id":1,"body":null},"after":null}`),
				},
				&kgo.Record{Key: []byte(`{"id":1}`), Headers: newKey},
			))
			// Several commit intervals. Waiting for a commit would rule out a daemon that holds the delete back.
			time.Sleep(2 * time.Second)
			if kill {
				killRunning(t, daemon)
				daemon = m.start()
			}
			check(t, m.topic.Send(&kgo.Record{
				Key:     []byte(`{"id":2}`),
				Headers: []kgo.RecordHeader{{Key: "__debezium.oldkey", Value: []byte(`{"id":1}`)}},
				Value:   []byte(`{"op":"c","before":null,"after":{"id":2,"body":"__debezium_unavailable_value"}}`),
			}))
			m.awaitCommitted(daemon)
			m.terminate(daemon)
			m.expectNoDeadLetters()
			m.expectRows(`{"id":2,"body":"long"}`)
		})
	}
}
