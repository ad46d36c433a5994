package batch

import (
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
)

// readSettings reads a script's "setting".
func readSettings(v script.Value) flow.Settings {
	v.MarkUnused("locale", "jvmOption", "executeMode", "keyVersion")
	var s flow.Settings
	readErrorLimit(v.Get("errorLimit"), &s)
	readSpeed(v.Get("speed"), &s)
	return s
}

// readErrorLimit sets at most one limit in s. "record" takes precedence over "percentage", and with neither no row may
// be dirty.
func readErrorLimit(limit script.Value, s *flow.Settings) {
	record := limit.Get("record")
	s.MaxDirty = record.Int(0, flow.Unlimited, 1<<53)
	s.MaxDirtyShare = limit.Get("percentage").Number(flow.Unlimited, 0, 1)
	if strings.TrimSpace(record.Text()) == "" && s.MaxDirtyShare != flow.Unlimited {
		s.MaxDirty = flow.Unlimited
	}
	switch limit.Get("strategy").Choice("", "ZeroTolerance", "Tolerance", "Ignore") {
	case "ZeroTolerance":
		s.MaxDirty = 0
	case "Ignore":
		s.MaxDirty = flow.Unlimited
		s.MaxDirtyShare = flow.Unlimited
	}
	if s.MaxDirty != flow.Unlimited {
		s.MaxDirtyShare = flow.Unlimited
		limit.MarkUnused("percentage")
	}
}

func readSpeed(speed script.Value, s *flow.Settings) {
	// DataX says channel for DataWorks' concurrent, and writes -1 for no limit.
	channels := speed.Get("channel").Int(0, 1, 1024)
	s.Concurrent = int(speed.Get("concurrent").Int(channels, 1, 1024))
	s.BytesPerSecond = max(0, speed.Get("byte").Number(0, -1, 1e15))
	s.RowsPerSecond = max(0, speed.Get("record").Number(0, -1, 1e15))
	if !speed.Get("throttle").Bool(false) {
		speed.MarkUnused("mbps")
		return
	}
	megabytes := speed.Get("mbps").Required("the rate in megabytes a second, or set throttle to false")
	s.BytesPerSecond = megabytes.Number(0, 0.001, 1e9) * (1 << 20)
}
