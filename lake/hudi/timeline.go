package hudi

import (
	"slices"
	"strings"
	"time"
)

const (
	secondsLayout = "20060102150405"
	// maxLead is how far instants may run ahead of the clock before commits are slowed.
	maxLead = 2 * time.Minute
	// The timeline keeps the instants that Retain asks for, within these counts.
	minInstants, maxInstants = 10, 300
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

func parseInstant(text string) (time.Time, error) {
	if len(text) == len(secondsLayout)+3 {
		text = text[:len(secondsLayout)] + "." + text[len(secondsLayout):]
	}
	return time.Parse(secondsLayout, text)
}

// nextInstant is now, unless frequent commits or a clock that ran ahead have already used that.
func (s *spec) nextInstant(after *record, now time.Time) time.Time {
	if after.exists() {
		if last, _ := parseInstant(after.instant()); now.Sub(last) < s.tick() {
			return last.Add(s.tick())
		}
	}
	return now
}

func (s *spec) instantName(at string) string {
	if s.Type == CopyOnWrite {
		return at + ".commit"
	}
	return at + ".deltacommit"
}

// splitInstantName reads a name in the timeline folder.
func splitInstantName(name string) (at, action string, ok bool) {
	at, action, _ = strings.Cut(name, ".")
	action, _, _ = strings.Cut(action, ".")
	if action == "inflight" {
		action = "commit"
	}
	return at, action, len(at) >= 14 && action != "" && strings.Trim(at, "0123456789_") == ""
}

// trimmed reports whether a name in the timeline folder is of a commit that has left the timeline.
func (r *record) trimmed(name string) bool {
	at, _, ok := splitInstantName(name)
	return ok && name == r.Spec.instantName(at) && at < r.Timeline[0].Time
}

// trim drops the instants that were replaced before the cutoff, and returns the files that only they read.
func trim(timeline []instant, cutoff time.Time) (kept []instant, expired []string) {
	kept = slices.Clone(timeline)
	for len(kept) > maxInstants || len(kept) > minInstants && !kept[1].Decided.After(cutoff) {
		kept = kept[1:]
		expired, kept[0].Replaced = append(expired, kept[0].Replaced...), nil
	}
	return kept, expired
}
