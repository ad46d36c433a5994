package daemon

import (
	"testing"

	"go.uber.org/zap"

	"lakefeed/configs"
)

func TestTheBudgetFollowsTheCgroupsLimit(t *testing.T) {
	for _, c := range []struct {
		file        string
		limit, want int64 // in MiB
	}{
		{"pipelines: []", 0, 512},
		{"pipelines: []", 200, 180},
		{"pipelines: []", 2000, 1800},
		{"pipelines: []", 50, 64},
		{"memory:", 2000, 1800},
		{"memory: 512MiB", 2000, 512},
		{"memory: 1GiB", 0, 1024},
		{"memory: 1GiB", 500, 450},
	} {
		config, err := configs.Parse("test.yaml", []byte(c.file))
		if err != nil {
			t.Fatal(err)
		}
		if got := Budget(config, c.limit<<20, zap.NewNop()) >> 20; got != c.want {
			t.Errorf("%s under %d MiB: got %d MiB, want %d", c.file, c.limit, got, c.want)
		}
	}
}
