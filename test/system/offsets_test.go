//go:build realsystem && linux

package system

import (
	"syscall"
	"testing"
)

const resetCommand = "lakefeed offsets reset"

func TestRecreatedTopicStopsThePipeline(t *testing.T) {
	t.Parallel()
	// A new topic that has outgrown the stored offset cannot be recognised by its bounds.
	for name, newRecords := range map[string]int64{"shorter": 5, "longer": 150} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, setup{})
			before := idRange(0, 100)
			after := idRange(1000, 1000+newRecords)
			m.sendIDs(before...)
			m.catchUp()

			check(t, m.topic.Delete())
			topic, err := env.Kafka.CreateTopic(m.topic.Name, 1, nil)
			check(t, err)
			m.topic = topic
			m.sendIDs(after...)
			m.expectFailure(m.start(), "recreated", resetCommand)
			m.expectIDs(env.PyIceberg, "", before)

			m.run("offsets", "reset", "--pipeline", m.Name, "--to", "earliest")
			m.catchUp()
			m.expectIDs(env.PyIceberg, "", append(before, after...))
		})
	}
}

func TestDeletedRecordsStopThePipeline(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{})
	m.sendIDs(idRange(0, 10)...)
	m.catchUp()
	m.sendIDs(idRange(10, 30)...)
	m.expireBelow(20)

	m.expectFailure(m.start(), `\b10[-–]19\b`, resetCommand)
	m.expectIDs(env.PyIceberg, "", idRange(0, 10))

	m.run("offsets", "reset", "--pipeline", m.Name, "--topic", m.topic.Name, "--partition", "0", "--to", "20")
	m.catchUp()
	m.expectIDs(env.PyIceberg, "", append(idRange(0, 10), idRange(20, 30)...))
}

func TestFrozenWriterCannotRepeatOrRewind(t *testing.T) {
	for _, format := range []string{"json", "debezium"} {
		t.Run(format, func(t *testing.T) {
			m := newMirror(t, setup{format: format, partitions: 2})
			m.generate(1000)
			m.catchUp()

			m.Commit["interval"] = "1h"
			frozen := m.start()
			m.feedUncommitted(frozen)
			check(t, frozen.Signal(syscall.SIGSTOP))

			m.Commit["interval"] = "300ms"
			successor := m.start()
			m.generate(1000)
			m.awaitCommitted(successor)
			m.terminate(successor)
			taken := m.snapshot()

			// The pending SIGTERM makes it commit what it holds as soon as it wakes.
			check(t, frozen.Signal(syscall.SIGTERM))
			check(t, frozen.Signal(syscall.SIGCONT))
			m.expectExit(frozen, 0)
			if m.snapshot() != taken {
				t.Errorf("the frozen writer committed: %s", frozen)
			}
			if lag := m.tableLag(); lag != 0 {
				t.Errorf("the table's offsets went back by %d", lag)
			}
			m.generate(1000)
			m.catchUp()
			m.expectModel(env.PyIceberg)
		})
	}
}
