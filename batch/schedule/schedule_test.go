package schedule

import (
	"strings"
	"testing"
	"time"
)

var parameters = Parameters{
	At:    time.Date(2024, 3, 31, 0, 10, 5, 0, time.UTC),
	Named: map[string]string{"day": "$[yyyy-mm-dd-1]", "same": "$bizdate", "price": "$5 $each", "bad": "hunter2${x}"},
}

func TestReferences(t *testing.T) {
	for ref, want := range map[string]string{
		"${bizdate}": "20240330", "$bizdate": "20240330", "${bdp.system.cyctime}": "20240331001005",
		"$gmtdate": "20240331", "$bizmonth": "202402",
		"${yyyymmdd}": "20240330", "${yyyy-mm-dd-1}": "2024-03-29", "${yyyymmdd-7*2}": "20240316",
		"${yyyymm-1}": "202402", "${yyyy+1}": "2025", "${yy/mm/dd}": "24/03/30", "${YYYYMMDD}": "20240330",
		"$[yyyymmdd-1]": "20240330", "$[yyyymmddhh24miss]": "20240331001005", "$[hh24-1/24]": "23", "$[hh]": "12",
		"$[yyyy-mm-dd hh24:mi-1-15/24/60]": "2024-03-29 23:55",
		"$[add_months(yyyymmdd,-1)]":       "20240229", "$[add_months(yyyymmdd,-12*1)-1]": "20230330",
		"${day}": "2024-03-30", "$same": "20240330", "${price}": "$5 $each", "$${": "${",
	} {
		if got, length, err := parameters.Resolve([]byte(ref + "/rest")); got != want || length != len(ref) ||
			err != nil {
			t.Errorf("%s = %q, %d, %v; want %q", ref, got, length, err, want)
		}
	}
}

func TestOrdinaryDollarSignsAreLeftAlone(t *testing.T) {
	for _, text := range []string{"$", "$5", "$.text", "$[0].a", "$['a']", "$unknown", "${open"} {
		if _, length, err := parameters.Resolve([]byte(text)); length != 0 || err != nil {
			t.Errorf("%s: length %d, %v", text, length, err)
		}
	}
}

func TestBadReferences(t *testing.T) {
	for ref, want := range map[string]string{
		"${region}": "-p 'region=VALUE'", "${yyyymmddhh24}": "no time of day", "${yyyy-mm-01}": "fixed text outside",
		"$[yyyymmdd-1/0]": "out of range", "$[yyyyqq]": "not a date expression", "$jobid": "-p jobid=",
		"${bad}": "neither",
	} {
		_, _, err := parameters.Resolve([]byte(ref))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v; want %q", ref, err, want)
		}
	}
}

func FuzzResolve(f *testing.F) {
	for _, seed := range []string{"${yyyymm-1}", "$[add_months(yyyymmdd,-1)-1/24]", "$day", "$${"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if value, length, err := parameters.Resolve(text); length > len(text) || length == 0 &&
			(value != "" || err != nil) {
			t.Fatalf("%q = %q, %d, %v", text, value, length, err)
		}
	})
}
