package legacytime

import (
	"strings"
	"testing"
	"time"
)

func TestHybridDaysKeepTheirDates(t *testing.T) {
	for day, want := range map[int64]string{
		-719164: "0001-01-01", -354221: "1000-03-01", -141428: "1582-10-04", -141427: "1582-10-15", 0: "1970-01-01",
	} {
		if got := time.Unix(FromHybridDay(day)*secondsPerDay, 0).UTC().Format(time.DateOnly); got != want {
			t.Errorf("day %d is %s, not %s", day, got, want)
		}
	}
}

func TestWriterZones(t *testing.T) {
	for _, c := range []struct {
		zone   string
		legacy bool
		year   int
		offset time.Duration
	}{
		{"", true, 2020, 0},
		{"Z", true, 2020, 0},
		{"GMT+05:30", true, 2020, 5*time.Hour + 30*time.Minute},
		{"-03:30", true, 2020, -3*time.Hour - 30*time.Minute},
		{"UTC+8", true, 2020, 8 * time.Hour},
		{"PRC", true, 1988, 9 * time.Hour}, // summer time
		{"CTT", true, 1899, 8 * time.Hour},
		{"Asia/Shanghai", false, 1899, 8*time.Hour + 343*time.Second},
	} {
		zone, err := LoadZone(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		clock := Clock{Zone: zone, Legacy: c.legacy}
		instant := time.Date(c.year, 7, 1, 0, 0, 0, 0, time.UTC).Unix()
		if got := time.Duration(clock.Local(instant)-instant) * time.Second; got != c.offset {
			t.Errorf("%+v gave %v", c, got)
		}
	}
	for _, name := range []string{"Mars/Olympus", "Local", "GMT+99"} {
		if _, err := LoadZone(name); err == nil || !strings.Contains(err.Error(), "is unknown") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

// The numbers are the example in Spark's RebaseDateTime, which is in Los Angeles.
func TestRebaseAgreesWithSpark(t *testing.T) {
	zone, err := LoadZone("PST")
	if err != nil {
		t.Fatal(err)
	}
	clock := Clock{Zone: zone, Legacy: true}
	if got := clock.Rebase(-12243196800); got != -12244061222 {
		t.Errorf("got %d", got)
	}
}
