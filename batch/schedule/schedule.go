// Package schedule evaluates DataWorks scheduling parameters, such as ${bizdate} and $[yyyymmdd-1].
//
// $[…] is relative to the scheduled time, at which a run is due. ${…} is relative to the business date, which is the
// day before. Start at Parameters.Resolve.
package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Parameters resolves references, such as ${bizdate}, to their values.
type Parameters struct {
	// At is the scheduled time, in the scheduling zone.
	At time.Time
	// Named holds the user's assignments, whose values may use expressions and built-in names.
	Named map[string]string
}

var reference = regexp.MustCompile(`^\$(?:\$\{|\{[^{}"\n]*\}|\[[^\[\]"\n]*\]|[A-Za-z_]\w*)`)

// Resolve reads the reference that starts text, and returns its value and its
// length. The length is 0 when the dollar sign is ordinary text, as in $5 or a
// JSON path.
func (p Parameters) Resolve(text []byte) (value string, length int, err error) {
	ref := string(reference.Find(text))
	switch ref {
	case "":
		return "", 0, nil
	case "$${":
		return "${", len(ref), nil
	}
	var known bool
	switch inner := strings.TrimSpace(strings.Trim(ref[1:], "{}[]")); ref[1] {
	case '[':
		value, known, err = scheduledTime(inner, p.At)
	case '{':
		value, known, err = p.named(inner)
		if !known {
			value, known, err = businessDate(inner, p.At)
		}
		// Left as it is, the reference would end up in a path or in the data.
		if !known {
			return "", len(ref), fmt.Errorf("%s has no value: give it one with -p '%s=VALUE', "+
				"or write $%s for the text itself", ref, inner, ref)
		}
	default:
		value, known, err = p.named(inner)
	}
	switch {
	case err != nil:
		return "", len(ref), fmt.Errorf("%s: %w", ref, err)
	case !known:
		return "", 0, nil
	}
	return value, len(ref), nil
}

// named returns the value of a name that the user assigns, or of a built-in one.
func (p Parameters) named(name string) (value string, known bool, err error) {
	if assigned, ok := p.Named[name]; ok {
		value, err = Parameters{At: p.At}.expand(assigned)
		return value, true, err
	}
	switch business := addDays(p.At, -1); name {
	case "bizdate", "bdp.system.bizdate":
		return business.Format("20060102"), true, nil
	case "cyctime", "bdp.system.cyctime":
		return p.At.Format("20060102150405"), true, nil
	case "gmtdate":
		return p.At.Format("20060102"), true, nil
	case "bizmonth":
		return addMonths(p.At, -1).Format("200601"), true, nil
	case "jobid", "nodeid", "taskid":
		return "", true, fmt.Errorf("only the DataWorks scheduler knows this id: give it with -p %s=VALUE", name)
	}
	return "", false, nil
}

// expand resolves the references in an assigned value.
func (p Parameters) expand(text string) (string, error) {
	var out []byte
	for rest := []byte(text); len(rest) > 0; {
		value, length, err := p.Resolve(rest)
		switch {
		case err != nil:
			// The value stays out of the message, since it may be a secret.
			return "", errors.New("its value holds a reference that is neither a date expression nor a built-in name")
		case length == 0:
			out = append(out, rest[0])
			rest = rest[1:]
		default:
			out = append(out, value...)
			rest = rest[length:]
		}
	}
	return string(out), nil
}
