package hudi

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	instantLayout = "20060102150405.000"
	// The timeline keeps the instants that Retain asks for, within these counts.
	minInstants, maxInstants = 10, 300
)

func formatInstant(at time.Time) string {
	return strings.Replace(at.UTC().Format(instantLayout), ".", "", 1)
}

func parseInstant(text string) (time.Time, error) {
	if len(text) != len(instantLayout)-1 {
		return time.Time{}, fmt.Errorf("%q is no instant", text)
	}
	return time.Parse(instantLayout, text[:14]+"."+text[14:])
}

// nextInstant is now, unless a clock that ran ahead has already used that.
func (r *record) nextInstant(now time.Time) string {
	if r.exists() {
		if last, _ := parseInstant(r.instant()); now.Sub(last) < time.Millisecond {
			now = last.Add(time.Millisecond)
		}
	}
	return formatInstant(now)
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
	// The instant after the one that follows began only once that had been published.
	for len(kept) > maxInstants || len(kept) > minInstants && kept[2].Time <= formatInstant(cutoff) {
		kept = kept[1:]
		expired, kept[0].Replaced = append(expired, kept[0].Replaced...), nil
	}
	return kept, expired
}
