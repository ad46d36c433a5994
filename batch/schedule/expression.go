package schedule

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"lakefeed/formats/convert/javatime"
)

const (
	fieldPattern  = `yyyy|yy|mm|dd|hh24|hh12|hh|mi|ss`
	formatPattern = `(?:` + fieldPattern + `)(?:[-/:._ T]*(?:` + fieldPattern + `))*`
	offsetPattern = `((?:\s*[-+*/]\s*\d+)*)`
	// maxDays keeps every result within four-digit years.
	maxDays = 365 * 1000
)

var (
	field = regexp.MustCompile(`(?i)` + fieldPattern)
	// withOffset matches a format and its offset, as in yyyymmdd-1.
	withOffset = regexp.MustCompile(`(?i)^(` + formatPattern + `)` + offsetPattern + `$`)
	// withMonths matches a format, months and an offset, as in add_months(yyyymmdd,-1)-1.
	withMonths = regexp.MustCompile(
		`(?i)^add_months\(\s*(` + formatPattern + `)\s*,((?:\s*[-+*/]?\s*\d+)+)\s*\)` + offsetPattern + `$`)
	operand = regexp.MustCompile(`([-+*/]?)\s*(\d+)`)

	// layouts maps each field to its layout for time.Format.
	layouts = map[string]string{
		"yyyy": "2006", "yy": "06", "mm": "01", "dd": "02",
		"hh24": "15", "hh12": "03", "hh": "03", "mi": "04", "ss": "05",
	}
)

// businessDate evaluates the inside of ${…}. The offset counts the smallest unit in the format. known is false if the
// text is not a date expression.
func businessDate(text string, at time.Time) (value string, known bool, err error) {
	parts := withOffset.FindStringSubmatch(text)
	if parts == nil {
		return "", false, nil
	}
	offset, err := evaluate(parts[2])
	format := strings.ToLower(parts[1])
	date := addDays(at, -1)
	switch n := int(offset); {
	case err != nil:
		return "", true, err
	// Only hh, mi and ss contain one of these letters.
	case strings.ContainsAny(format, "his") || offset != math.Trunc(offset):
		return "", true, errors.New("the business date has no time of day: use $[…]")
	case strings.Contains(format, "dd"):
		date = addDays(date, n)
	case strings.Contains(format, "mm"):
		date = addMonths(date, n)
	default:
		date = addMonths(date, 12*n)
	}
	return render(parts[1], date), true, nil
}

// scheduledTime evaluates the inside of $[…], whose offset counts days.
func scheduledTime(text string, at time.Time) (value string, known bool, err error) {
	var format, days string
	if parts := withMonths.FindStringSubmatch(text); parts != nil {
		months, err := evaluate(parts[2])
		if err != nil {
			return "", true, err
		}
		format, days = parts[1], parts[3]
		at = addMonths(at, int(months))
	} else if parts := withOffset.FindStringSubmatch(text); parts != nil {
		format, days = parts[1], parts[2]
	} else if lower := strings.ToLower(text); strings.Contains(lower, "yyyy") || strings.Contains(lower, "hh24") {
		return "", true, errors.New("not a date expression; " +
			"examples are $[yyyymmdd-1], $[hh24-1/24] and $[add_months(yyyymm,-1)]")
	} else {
		return "", false, nil
	}
	offset, err := evaluate(days)
	if err != nil {
		return "", true, err
	}
	// Whole days go by the calendar, so that they hold across a change to summer time.
	whole, fraction := math.Modf(offset)
	at = addDays(at, int(whole)).Add(time.Duration(math.Round(fraction*24*60*60)) * time.Second)
	return render(format, at), true, nil
}

// evaluate sums terms such as -1 and -15/24/60.
func evaluate(text string) (float64, error) {
	var sum, term float64
	for i, match := range operand.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.ParseFloat(match[2], 64)
		switch operator := match[1]; {
		case len(match[2]) > 1 && match[2][0] == '0', i == 0 && (operator == "*" || operator == "/"):
			return 0, errors.New("a number after the format is an offset: put fixed text outside, as in ${yyyy-mm}-01")
		case operator == "*":
			term *= n
		case operator == "/":
			term /= n
		case operator == "-":
			sum, term = sum+term, -n
		default:
			sum, term = sum+term, n
		}
	}
	sum += term
	if math.IsNaN(sum) || math.Abs(sum) > maxDays {
		return 0, errors.New("the offset is out of range")
	}
	return sum, nil
}

// render replaces the fields of a format with their values at a time.
func render(format string, t time.Time) string {
	return field.ReplaceAllStringFunc(format, func(name string) string {
		return t.Format(layouts[strings.ToLower(name)])
	})
}

// addDays moves by calendar days. Where summer time skips a midnight, AddDate may fall back into the day before.
func addDays(t time.Time, days int) time.Time {
	if days == 0 {
		return t // a round trip could pick the other instant of a repeated hour
	}
	return javatime.InZone(javatime.InZone(t, time.UTC).AddDate(0, 0, days), t.Location())
}

// addMonths stops at the end of a shorter month, where AddDate would run over.
func addMonths(t time.Time, months int) time.Time {
	year, month, day := t.Date()
	month += time.Month(months)
	day = min(day, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day())
	return javatime.InZone(time.Date(year, month, day, t.Hour(), t.Minute(), t.Second(), 0, time.UTC), t.Location())
}
