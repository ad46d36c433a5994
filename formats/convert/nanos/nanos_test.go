package nanos

import (
	"errors"
	"testing"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

func TestPolicies(t *testing.T) {
	for _, c := range []struct {
		policy               Policy
		kind                 rows.Kind
		seconds, nanoseconds int64
		want                 string
	}{
		{Refuse, rows.Timestamp, 0, -1000, "1969-12-31T23:59:59.999999"},
		{Refuse, rows.Timestamp, 0, 1, "1970-01-01T00:00:00.000000001 has digits below a microsecond"},
		{Truncate, rows.TimestampTZ, 0, -1, "1969-12-31T23:59:59.999999Z"},
		{Truncate, rows.Timestamp, 1 << 50, 0, "a timestamp 1125899906842624 seconds from 1970 is out of range"},
		{AsText, rows.TimestampTZ, 1, 1e9 + 1, "1970-01-01T00:00:02.000000001Z"},
		{AsText, rows.Time, 3600, 5, "01:00:00.000000005"},
	} {
		kind := c.policy.Type(c.kind)
		column := &columns.New([]rows.Field{{Type: kind}})[0]
		var got string
		if err := c.policy.Append(column, c.kind, c.seconds, c.nanoseconds); err == nil {
			got = string(rows.AppendText(nil, kind, column.Array(kind), 0))
		} else {
			got = err.Error()
			if errors.Is(err, ErrTooFine) != (c.policy == Refuse) {
				t.Errorf("%+v gave the wrong kind of error", c)
			}
		}
		if got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
