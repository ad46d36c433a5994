//go:build realsystem && linux

package system

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"lakefeed/test/rig"
)

var commits = flag.Int("commits", 0, "commits of the endurance run, which logs how cost and files grow; 0 skips it")

func TestEndurance(t *testing.T) {
	if *commits == 0 {
		t.Skip("give -commits")
	}
	const window = 200
	m := newMirror(t, setup{format: "debezium"})
	m.Commit["interval"], m.Maintenance = "10ms", rig.Section{"retention": "2s"}
	daemon := m.start()
	committed := func() int { return strings.Count(daemon.Log(), `"msg":"committed"`) }
	runTo := func(count int) (reached int, cpu time.Duration) {
		for ; reached < count; reached = committed() {
			for range 25 {
				m.generate(5)
				time.Sleep(10 * time.Millisecond)
			}
			if !daemon.Running() {
				t.Fatal(daemon)
			}
		}
		cpu, err := daemon.CPU()
		check(t, err)
		return reached, cpu
	}
	for _, at := range []int{100, *commits / 4, *commits / 2, *commits - window} {
		from, before := runTo(at)
		to, after := runTo(from + window)
		peak, err := daemon.PeakRSS()
		check(t, err)
		files, err := env.S3.List(m.table.Key(""))
		check(t, err)
		t.Logf("commits %d-%d: %v of CPU each with maintenance, peak %d MiB, %d objects", from, to, (after-before)/time.Duration(to-from), peak>>20, len(files))
	}
	m.awaitCommitted(daemon)
	m.terminate(daemon)
	m.run("verify")

	scan := func(name string) {
		m.expectModel(env.PyIceberg)
		began := time.Now()
		m.expectModel(env.PyIceberg)
		t.Logf("PyIceberg reads the %s table in %v", name, time.Since(began))
	}
	scan("streamed")
	m.Name, m.table.Name = m.Name+"_fresh", fmt.Sprint(m.table.Name, "_fresh")
	m.Lake["table"], m.Commit["interval"] = m.table.Name, "1h"
	m.catchUp()
	scan("freshly written")
}
