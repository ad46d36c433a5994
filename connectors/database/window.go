package database

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"lakefeed/formats/convert/javatime"
)

// Window is the rows whose Column is in [From, To). One of the bounds may be empty.
// Without From it has the rows with null too, which no later window will.
type Window struct {
	Column, From, To string
	// Zone is that of a bound which names none.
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

func (w Window) condition(s session, name string, column Column) (string, error) {
	var parts []string
	for _, bound := range [][2]string{{">=", w.From}, {"<", w.To}} {
		if bound[1] == "" {
			continue
		}
		literal, expected := w.literal(s, column, bound[1])
		if literal == "" {
			return "", fmt.Errorf("%q cannot bound the column %s: expected %s", bound[1], name, expected)
		}
		parts = append(parts, name+" "+bound[0]+" "+literal)
	}
	if w.From == "" {
		return "(" + parts[0] + " OR " + name + " IS NULL)", nil
	}
	return strings.Join(parts, " AND "), nil
}

// literal spells a bound as a value of the column's type, so that it is never taken as SQL.
func (w Window) literal(s session, column Column, bound string) (literal, expected string) {
	switch column.Type {
	case "int", "long", "decimal", "float", "double":
		return numberBound.FindString(bound), "a number"
	case "text":
		if textBound.MatchString(bound) {
			literal = "'" + bound + "'"
		}
		return literal, "letters, digits, spaces and : . _ + / -"
	case "date", "timestamp", "timestamptz":
		at, clock, ok := w.Time(bound)
		switch {
		case ok && column.Type == "timestamptz":
			return "'" + s.instant(at) + "'", ""
		case ok:
			return "TIMESTAMP '" + clock.Format(microsLayout) + "'", ""
		}
		return "", "a time such as 2025-01-31, 20250131 or 2025-01-31 02:00:00"
	}
	return "", "a column of numbers, times or text"
}

// Time reads a bound as an instant, and as a reading of the clocks in Zone, which it gives in UTC.
func (w Window) Time(bound string) (at, clock time.Time, ok bool) {
	if at, err := time.Parse(time.RFC3339, bound); err == nil {
		return at, javatime.InZone(at.In(w.Zone), time.UTC), true
	}
	for _, layout := range timeLayouts {
		if clock, err := time.Parse(layout, bound); err == nil {
			return javatime.InZone(clock, w.Zone), clock, true
		}
	}
	return at, clock, false
}
