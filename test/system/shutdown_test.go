//go:build realsystem && linux

package system

import (
	"context"
	"errors"
	"testing"
	"time"

	"lakefeed/test/rig"
)

// feedUncommitted has a daemon with a long commit interval take in some events.
func (m *mirror) feedUncommitted(daemon *rig.Process) {
	m.t.Helper()
	m.generate(2000)
	group := "lakefeed-" + m.Name
	check(m.t, rig.Eventually(waitLimit, func() error {
		groups, err := env.Kafka.Admin.DescribeGroups(context.Background(), group)
		if err == nil && groups[group].State != "Stable" {
			return errors.New("the daemon has not joined its group")
		}
		return err
	}, daemon))
	time.Sleep(3 * time.Second) // nothing outside the daemon shows that it has fetched
	if m.tableLag() == 0 {
		m.t.Fatal("the events are committed already")
	}
}

func TestSIGTERMCommits(t *testing.T) {
	m := newMirror(t, setup{format: "debezium", partitions: 2})
	m.Commit["interval"] = "1h"
	daemon := m.start()
	m.feedUncommitted(daemon)
	m.terminate(daemon)
	m.expectModel(env.PyIceberg)
}

func TestIdleTopicMakesNoSnapshots(t *testing.T) {
	m := newMirror(t, setup{})
	m.generate(100)
	daemon := m.start()
	m.awaitCommitted(daemon)
	last := m.snapshot()
	time.Sleep(1500 * time.Millisecond) // five commit intervals
	m.terminate(daemon)
	if m.snapshot() != last {
		t.Error("the table has a new snapshot")
	}
}
