package configs_test

import (
	"fmt"
	"testing"
	"time"

	"lakefeed/configs"
)

func TestEveryFormatTakesTheMaintenanceKeys(t *testing.T) {
	const file = "pipelines: [{name: a, kafka: {brokers: ['a:1'], topics: [a]}, format: json, " +
		"lake: {warehouse: ./lake, table: a.b, format: %s}, maintenance: {enabled: false, %s}}]"
	for _, c := range []struct {
		lake, maintenance string
		want              time.Duration
	}{
		{"iceberg", "", time.Hour},
		{"paimon", "", time.Hour},
		{"hudi", "", 0},
		{"hudi", "retention: ", 0},
		{"hudi", "retention: null", 0},
		{"iceberg", "retention: null", time.Hour},
		{"iceberg", "retention: 2h", 2 * time.Hour},
		{"paimon", "retention: 2h", 2 * time.Hour},
		{"hudi", "retention: 1h", time.Hour},
		{"paimon, paimon: {snapshot.time-retained: 1h}", "retention: 1m", 0},
	} {
		config, err := configs.Parse("test", fmt.Appendf(nil, file, c.lake, c.maintenance))
		if err != nil {
			t.Fatal(err)
		}
		if got := config.Pipelines[0].Maintenance; got.Enabled || got.Retention != c.want {
			t.Errorf("%s with {%s}: got %+v, want a retention of %v", c.lake, c.maintenance, got, c.want)
		}
	}
}
