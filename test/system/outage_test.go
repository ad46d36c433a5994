//go:build realsystem && linux

package system

import (
	"sync"
	"testing"
	"time"
)

type server interface {
	Stop()
	Start() error
}

// outage stops a server until the returned function is called, or else until the test ends.
func outage(t *testing.T, s server) (end func()) {
	s.Stop()
	restart := sync.OnceValue(s.Start)
	end = func() { check(t, restart()) }
	t.Cleanup(end)
	return end
}

func TestBrokerGoesAwayAndReturns(t *testing.T) {
	m := newMirror(t, setup{format: "debezium", partitions: 3})
	daemon := m.start()
	m.generate(5000)
	m.awaitCommitted(daemon)

	m.generate(30_000)
	end := outage(t, env.Kafka)
	time.Sleep(2 * time.Second)
	end()

	m.generate(5000)
	m.awaitCommitted(daemon)
	m.terminate(daemon)
	m.expectModel(env.PyIceberg)
}

func TestStoreGoesAwayAndReturns(t *testing.T) {
	m := newMirror(t, setup{format: "debezium", partitions: 3})
	daemon := m.start()
	m.generate(5000)
	m.awaitCommitted(daemon)

	m.generate(30_000)
	end := outage(t, env.S3)
	for range 10 {
		m.generate(2000)
		time.Sleep(time.Second)
	}
	end()

	m.generate(5000)
	m.awaitCommitted(daemon)
	m.terminate(daemon)
	m.expectModel(env.PyIceberg)
}
