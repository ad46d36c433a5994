//go:build realsystem && linux

package system

import (
	"strings"
	"testing"
)

func TestReadersAndUpsertsFollowOurMaintenance(t *testing.T) {
	t.Parallel()
	for _, deletes := range []string{"position", "vectors"} {
		t.Run(deletes, func(t *testing.T) {
			m := newMirror(t, setup{format: "debezium", partitions: 2})
			m.Lake["iceberg"], m.Maintenance = map[string]any{"deletes": deletes}, map[string]any{"retention": "1ms"}
			for range 14 {
				m.generate(300)
				m.catchUp()
			}
			if report := m.run("maintain", "--json"); strings.Contains(report, `"filesCompacted": 0`) || strings.Contains(report, `"snapshotsExpired": 0`) {
				t.Fatalf("the pass did too little: %s", report)
			}
			m.expectModel(bothReaders()...)
			m.generate(300)
			m.catchUp()
			m.expectModel(bothReaders()...)
			m.run("verify")
		})
	}
}
