//go:build realsystem && linux

package system

import (
	"testing"

	"lakefeed/test/rig"
)

// onEachLake runs a test on each kind of table, with history kept for the given time. CI runs only Iceberg's.
func onEachLake(t *testing.T, s setup, retention string, test func(*testing.T, *mirror)) {
	t.Run("iceberg", func(t *testing.T) {
		m := newMirror(t, s)
		m.Maintenance = rig.Section{"retention": retention}
		test(t, m)
	})
	t.Run("paimon", func(t *testing.T) {
		onlyInFullRun(t)
		s := s
		s.lake = rig.Paimon
		m := newMirror(t, s)
		m.Lake["paimon"] = rig.Section{"bucket": 2, "snapshot.time-retained": retention}
		test(t, m)
	})
	for _, kind := range []string{"mor", "cow"} {
		t.Run("hudi-"+kind, func(t *testing.T) {
			onlyInFullRun(t)
			m := newHudiMirror(t, s, kind, 6)
			m.Lake["hudi"].(rig.Section)["retain"] = retention
			test(t, m)
		})
	}
}
