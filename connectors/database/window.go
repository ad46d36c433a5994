package database

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"lakefeed/formats/convert/javatime"
)

// Window is the rows whose Column is in [From, To). One of the bounds may be empty.
// A window without From includes the rows with null, since no later window would.
type Window struct {
	Column, From, To string
	// Zone is the time zone of a bound that names none.
	Zone *time.Location
}

var (
	numberBound = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	// These characters need no escape in any dialect or mode.
	textBound   = regexp.MustCompile(`^[\pL\pN :._+/-]+$`)
	timeLayouts = []string{
		time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04",
		"20060102", "2006010215", "200601021504", "20060102150405",
	}
)

const microsLayout = "2006-01-02 15:04:05.999999"

// condition returns the window as SQL. name is the column's quoted name.
func (w Window) condition(s session, name string, column Column) (string, error) {
	var comparisons []string
	for _, bound := range []struct{ operator, value string }{{">=", w.From}, {"<", w.To}} {
		if bound.value == "" {
			continue
		}
		literal, err := w.literal(s, column, bound.value)
		if err != nil {
			return "", fmt.Errorf("%q cannot bound the column %s: %w", bound.value, name, err)
		}
		comparisons = append(comparisons, name+" "+bound.operator+" "+literal)
	}
	if w.From == "" {
		return "(" + comparisons[0] + " OR " + name + " IS NULL)", nil
	}
	return strings.Join(comparisons, " AND "), nil
}

// literal returns a bound as a literal of the column's type, so that it is never taken as SQL.
func (w Window) literal(s session, column Column, bound string) (string, error) {
	switch column.Type {
	case "int", "long", "decimal", "float", "double":
		if !numberBound.MatchString(bound) {
			return "", errors.New("expected a number")
		}
		return bound, nil
	case "text":
		if !textBound.MatchString(bound) {
			return "", errors.New("expected letters, digits, spaces and : . _ + / -")
		}
		return "'" + bound + "'", nil
	case "date", "timestamp", "timestamptz":
		instant, wallClock, ok := w.Time(bound)
		if !ok {
			return "", errors.New("expected a time such as 2025-01-31, 20250131 or 2025-01-31 02:00:00")
		}
		if column.Type == "timestamptz" {
			return "'" + s.formatInstant(instant) + "'", nil
		}
		return "TIMESTAMP '" + wallClock.Format(microsLayout) + "'", nil
	default:
		return "", errors.New("expected a column of numbers, times or text")
	}
}

// Time reads a bound in two ways. instant is the moment that it means. wallClock has the date and time that the
// clocks of Zone show at that moment, as a time in UTC.
func (w Window) Time(bound string) (instant, wallClock time.Time, ok bool) {
	if instant, err := time.Parse(time.RFC3339, bound); err == nil {
		return instant, javatime.InZone(instant.In(w.Zone), time.UTC), true
	}
	for _, layout := range timeLayouts {
		if wallClock, err := time.Parse(layout, bound); err == nil {
			return javatime.InZone(wallClock, w.Zone), wallClock, true
		}
	}
	return instant, wallClock, false
}
