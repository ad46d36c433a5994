package configs

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Size is a number of bytes.
type Size int64

// StartAt is where a new pipeline starts. The zero value is the earliest offset.
type StartAt struct {
	Latest bool
	Time   time.Time
}

func parseSize(text string) (Size, error) {
	size, err := humanize.ParseBytes(text)
	// The library would read the decimal comma of 1,5GiB as 15.
	if err != nil || size == 0 || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a size such as 512MiB or 1.5GiB", text)
	}
	return Size(size), nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a length of time with its unit, such as 500ms, 10s or 5m", text)
	}
	return d, nil
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count <= 0 {
		return 0, fmt.Errorf("%q is not a whole number above 0", text)
	}
	return count, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("expected true or false")
}

func parseStartAt(text string) (StartAt, error) {
	switch strings.ToLower(text) {
	case "earliest":
		return StartAt{}, nil
	case "latest":
		return StartAt{Latest: true}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return StartAt{Time: at}, nil
		}
	}
	return StartAt{}, fmt.Errorf(
		"%q is not earliest, latest, a date, or a time with its zone such as 2026-01-31T08:00:00Z", text)
}
