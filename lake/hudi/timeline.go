package hudi

import (
	"slices"
	"strings"
	"time"

	"lakefeed/lake/maintain"
)

const (
	secondsLayout = "20060102150405"
	// maxLead is how far instants may run ahead of the clock before commits are slowed.
	maxLead = 2 * time.Minute
	// The timeline keeps the instants that retention asks for, within these counts. The upper one holds even if
	// maintenance is not enabled, because each commit stores the whole timeline in its record.
	minInstants = 10
	maxInstants = 300
)

// tick is the distance between instants. Merge-on-read uses Hudi's older form, in whole seconds: with
// milliseconds, Hudi 1 assigns logs to slices by the modification time of their instant's file, and
// returns stale rows where a store rounds that time or a clock or a time zone differs.
func (s *spec) tick() time.Duration {
	if s.Type == MergeOnRead {
		return time.Second
	}
	return time.Millisecond
}

func (s *spec) formatInstant(at time.Time) string {
	if s.tick() == time.Second {
		return at.UTC().Format(secondsLayout)
	}
	return strings.Replace(at.UTC().Format(secondsLayout+".000"), ".", "", 1)
}

// parseInstant reads both forms, with and without milliseconds.
func parseInstant(text string) (time.Time, error) {
	if len(text) == len(secondsLayout)+3 {
		text = text[:len(secondsLayout)] + "." + text[len(secondsLayout):]
	}
	return time.Parse(secondsLayout, text)
}

// nextInstant returns the time of the instant that follows a record's. That is now, or one tick after the record's
// instant if that is later, as after frequent commits or a clock that ran ahead.
func (s *spec) nextInstant(after *record, now time.Time) time.Time {
	if after.exists() {
		if last, _ := parseInstant(after.instant()); now.Sub(last) < s.tick() {
			return last.Add(s.tick())
		}
	}
	return now
}

// instantName returns the name of a completed instant's file in the timeline folder.
func (s *spec) instantName(at string) string {
	if s.Type == CopyOnWrite {
		return at + ".commit"
	}
	return at + ".deltacommit"
}

// splitInstantName reads a name in the timeline folder, such as 20250301120000.deltacommit.requested.
// ok is false for a file that is no instant.
func splitInstantName(name string) (at, action string, ok bool) {
	at, action, _ = strings.Cut(name, ".")
	action, _, _ = strings.Cut(action, ".")
	// Only a commit leaves its action out of the name while it is in flight.
	if action == "inflight" {
		action = "commit"
	}
	return at, action, len(at) >= len(secondsLayout) && action != "" && strings.Trim(at, "0123456789_") == ""
}

// hasExpired reports whether a name in the timeline folder is that of a commit older than all of r.Timeline.
func (r *record) hasExpired(name string) bool {
	at, _, ok := splitInstantName(name)
	return ok && name == r.Spec.instantName(at) && at < r.Timeline[0].Time
}

// trimTimeline returns the instants that are still retained, and the files that only the others read.
func trimTimeline(timeline []instant, retention maintain.Retention, now time.Time) (kept []instant, expired []string) {
	kept = slices.Clone(timeline)
	for len(kept) > 1 && !retention.Keeps(int64(len(kept)-1), kept[1].Decided, now) {
		kept = kept[1:]
		// Only the dropped instant read the files that the new oldest one replaced.
		expired = append(expired, kept[0].Replaced...)
		kept[0].Replaced = nil
	}
	return kept, expired
}
