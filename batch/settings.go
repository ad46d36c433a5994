package batch

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zone database

	"lakefeed/batch/script"
)

const unlimited = -1

// settings is a script's "setting".
type settings struct {
	// maxDirty is a count and maxDirtyShare a fraction. Either may be unlimited.
	maxDirty      int64
	maxDirtyShare float64
	// concurrent is 0 when the script leaves it to us.
	concurrent int
	// The rates are a second's, or 0 for no limit.
	byteRate, rowRate float64
}

func readSettings(v script.Value) settings {
	v.Unused("locale", "jvmOption", "executeMode", "keyVersion")
	limit, speed := v.Get("errorLimit"), v.Get("speed")
	record := limit.Get("record")
	s := settings{
		maxDirty:      record.Int(0, unlimited, 1<<53),
		maxDirtyShare: limit.Get("percentage").Number(unlimited, 0, 1),
	}
	if strings.TrimSpace(record.Text()) == "" && s.maxDirtyShare != unlimited {
		s.maxDirty = unlimited
	}
	switch strategy := limit.Get("strategy"); strategy.Choice("", "ZeroTolerance", "Tolerance", "Ignore") {
	case "ZeroTolerance":
		s.maxDirty = 0
	case "Ignore":
		s.maxDirty, s.maxDirtyShare = unlimited, unlimited
	}
	if s.maxDirty != unlimited {
		s.maxDirtyShare = unlimited
		limit.Unused("percentage")
	}

	s.concurrent = int(speed.Get("concurrent").Int(speed.Get("channel").Int(0, 1, 1024), 1, 1024))
	// DataX writes -1 for no limit.
	s.byteRate = max(0, speed.Get("byte").Number(0, -1, 1e15))
	s.rowRate = max(0, speed.Get("record").Number(0, -1, 1e15))
	if mbps := speed.Get("mbps"); speed.Get("throttle").Bool(false) {
		s.byteRate = mbps.Required("the rate in megabytes a second, or set throttle to false").Number(0, 0.001, 1e9) * (1 << 20)
	} else {
		speed.Unused("mbps")
	}
	return s
}

// threads is how many things the job may do at once.
func (s settings) threads() int {
	if s.concurrent > 0 {
		return s.concurrent
	}
	return runtime.GOMAXPROCS(0)
}

// cores is how many of the threads can compute at once.
func (s settings) cores() int { return min(s.threads(), runtime.GOMAXPROCS(0)) }

// pace waits until the bytes and rows so far are within the rates.
func (s settings) pace(ctx context.Context, start time.Time, bytes, rows int64) error {
	var seconds float64
	if s.byteRate > 0 {
		seconds = float64(bytes) / s.byteRate
	}
	if s.rowRate > 0 {
		seconds = max(seconds, float64(rows)/s.rowRate)
	}
	if wait := time.Duration(math.Min(seconds, 1e9)*float64(time.Second)) - time.Since(start); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

var fixedZone = regexp.MustCompile(`^(?i:GMT|UTC)?([+-])(\d\d?)(?::?([0-5]\d))?$`)

// ParseZone reads a zone such as Asia/Shanghai, UTC, GMT+8 or -03:30.
func ParseZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	if parts := fixedZone.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[2])
		minutes, _ := strconv.Atoi(parts[3])
		seconds := 60 * (60*hours + minutes)
		if parts[1] == "-" {
			seconds = -seconds
		}
		if hours <= 18 {
			return time.FixedZone(name, seconds), nil
		}
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%q is no time zone; examples are Asia/Shanghai, UTC and GMT+8", name)
	}
	return zone, nil
}
