//go:build realsystem && linux

package system

import (
	"errors"
	"flag"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"lakefeed/test/rig"
)

var disturbances = flag.Int("disturbances", 6, "kills, freezes and restarts that three copies of the daemon go through")

// Three copies share a keyed table, and maintain it with a retention short enough to race them.
func TestCopiesSurviveDisturbances(t *testing.T) {
	onEachLake(t, setup{format: "debezium", partitions: 6}, "3s", surviveDisturbances)
}

func surviveDisturbances(t *testing.T, m *mirror) {
	random := rand.New(rand.NewPCG(*seed, 7))
	copies := []*rig.Process{m.start(), m.start(), m.start()}
	flow := func(steps int) {
		for range steps {
			m.generate(100)
			time.Sleep(100 * time.Millisecond)
		}
	}
	for n := range *disturbances {
		flow(5 + random.IntN(20))
		for _, daemon := range copies {
			if !daemon.Running() {
				t.Fatalf("after %d disturbances, %s", n, daemon)
			}
		}
		switch victim := random.IntN(len(copies)); {
		case n%24 == 5:
			outage(t, env.S3)()
		case n%24 == 9:
			outage(t, env.Kafka)()
		case n%3 == 0:
			// Long enough for the group to give its partitions away.
			check(t, copies[victim].Signal(syscall.SIGSTOP))
			flow(10 + random.IntN(30))
			check(t, copies[victim].Signal(syscall.SIGCONT))
		default:
			copies[victim].Kill()
			flow(random.IntN(10))
			copies[victim] = m.start()
			// One that starts in an outage rightly gives up.
			m.awaitStarted(copies[victim])
		}
	}
	m.awaitCommitted(copies[0])
	// Any one copy may have the whole table, so all three are killed.
	successor := m.start()
	m.awaitStarted(successor)
	for _, daemon := range copies {
		daemon.Kill()
	}
	killed := time.Now()
	flow(5)
	m.awaitCommitted(successor)
	t.Logf("the killed copies' partitions were taken over and committed after %v",
		time.Since(killed).Round(100*time.Millisecond))
	m.terminate(successor)
	m.expectModel(m.readers...)
	m.run("verify")
}

func (m *mirror) awaitStarted(daemon *rig.Process) {
	m.t.Helper()
	check(m.t, rig.Eventually(waitLimit, func() error {
		if !strings.Contains(daemon.Log(), `"msg":"reading"`) {
			return errors.New("it is not reading yet")
		}
		return nil
	}, daemon))
}
