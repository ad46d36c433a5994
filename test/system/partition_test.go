//go:build realsystem && linux

package system

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"lakefeed/test/rig"
)

type event struct {
	ID        int64     `json:"id"`
	Name      string    `json:"name"`
	Region    *string   `json:"region"`
	Price     float64   `json:"price"`
	CreatedAt time.Time `json:"created_at"`
}

var newYear = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// Longer than the 16 characters that Iceberg's column bounds usually keep.
const longName = "zzzzzzzzzzzzzzzzzzzzzzzz-last"

// awkwardEvents sit on the edges of transforms and statistics: before 1970, either side of a new year, negative,
// null, not ASCII, and with characters that mean something in a path.
func awkwardEvents() (events []event) {
	names := []string{"anna", "annabel", "an", "", "日本語のテキスト", "a/b c=d%", longName}
	regions := []*string{new("eu"), new("us"), new("a/b c=d%+é"), nil, new("null")}
	times := []time.Time{
		time.Unix(-1, 0).UTC(), time.Unix(0, 0).UTC(), newYear.Add(-time.Microsecond), newYear,
		newYear.Add(90 * time.Minute), newYear.AddDate(0, 1, 28),
	}
	for i := range 60 {
		events = append(events, event{
			ID: int64(i - 10), Name: names[i%len(names)], Region: regions[i%len(regions)],
			Price: float64(i) - 20.5, CreatedAt: times[i%len(times)],
		})
	}
	return events
}

var filters = map[string]func(event) bool{
	"id = -3 OR id = 17":        func(e event) bool { return e.ID == -3 || e.ID == 17 },
	"price < -20.0":             func(e event) bool { return e.Price < -20 },
	"region IS NULL":            func(e event) bool { return e.Region == nil },
	"region = 'a/b c=d%+é'":     func(e event) bool { return e.Region != nil && *e.Region == "a/b c=d%+é" },
	"name LIKE 'anna%'":         func(e event) bool { return strings.HasPrefix(e.Name, "anna") },
	"name = '日本語のテキスト'":         func(e event) bool { return e.Name == "日本語のテキスト" },
	"name = '" + longName + "'": func(e event) bool { return e.Name == longName },

	"created_at < '1970-01-01T00:00:00+00:00'":  func(e event) bool { return e.CreatedAt.Unix() < 0 },
	"created_at >= '2024-01-01T00:00:00+00:00'": func(e event) bool { return !e.CreatedAt.Before(newYear) },
}

func TestPartitionTransforms(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ transform, inSpark, column string }{
		{"region", "region", "region"},
		{"year(created_at)", "system.years(created_at)", "created_at"},
		{"month(created_at)", "system.months(created_at)", "created_at"},
		{"day(created_at)", "system.days(created_at)", "created_at"},
		{"hour(created_at)", "system.hours(created_at)", "created_at"},
		{"bucket(16, id)", "system.bucket(16, id)", "id"},
		{"truncate(4, name)", "system.truncate(4, name)", "name"},
	} {
		t.Run(c.transform, func(t *testing.T) {
			m := newMirror(t, setup{})
			m.Lake["partitionBy"] = []string{c.transform}
			events := m.mirrorAwkwardEvents()
			m.expectFilters(events, c.column)

			// Every row's file must carry the partition value that Iceberg's own transform gives.
			transform := strings.Replace(c.inSpark, "system.", m.table.Warehouse.Catalog+".system.", 1)
			rows := sparkSQL(t, "SELECT id, %s AS want, _partition AS got FROM %s", transform, m.table.SQLName())
			if len(rows) != len(events) {
				t.Errorf("Spark gave %d rows, want %d", len(rows), len(events))
			}
			for _, row := range rows {
				partition := row["got"].(map[string]any)
				if len(partition) != 1 {
					t.Fatalf("want one partition field, got %v", partition)
				}
				for _, got := range partition {
					if got != row["want"] {
						t.Errorf("id %v is in partition %v, want %v", row["id"], got, row["want"])
					}
				}
			}
		})
	}
}

func TestStatisticsLoseNoRows(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{})
	m.expectFilters(m.mirrorAwkwardEvents(), "")
}

func TestUpsertsMoveRowsBetweenPartitions(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{format: "debezium", partitions: 2})
	m.Lake["partitionBy"] = []string{"region", "bucket(2, id)"} // most updates change the region
	for range 3 {
		m.generate(3000)
		m.catchUp()
	}
	m.expectModel(bothReaders()...)
}

// mirrorAwkwardEvents commits them in two halves, so that files have different bounds.
func (m *mirror) mirrorAwkwardEvents() []event {
	m.Columns = rig.Section{"types": rig.Section{"created_at": "timestamptz"}}
	events := awkwardEvents()
	for _, half := range [][]event{events[:30], events[30:]} {
		var values []string
		for _, e := range half {
			value, err := json.Marshal(e)
			check(m.t, err)
			values = append(values, string(value))
		}
		m.send(values...)
		m.catchUp()
	}
	return events
}

// expectFilters tries, in both readers, the filters that start with a column's name.
func (m *mirror) expectFilters(events []event, column string) {
	m.t.Helper()
	for filter, passes := range filters {
		if !strings.HasPrefix(filter, column) {
			continue
		}
		var want []int64
		for _, e := range events {
			if passes(e) {
				want = append(want, e.ID)
			}
		}
		if len(want) == 0 {
			m.t.Fatalf("no event passes %s", filter)
		}
		for _, reader := range bothReaders() {
			m.expectIDs(reader, filter, want)
		}
	}
}
