package javatime

import (
	"strings"
	"testing"
	"time"
)

var china = time.FixedZone("CST", 8*3600)

func compile(t *testing.T, text string) *Pattern {
	t.Helper()
	p, err := Compile(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAppend(t *testing.T) {
	at := time.Date(2024, 12, 30, 0, 8, 6, 78901234, china)
	for pattern, want := range map[string]string{
		"yyyy-MM-dd'T'HH:mm:ss.SSSXXX": "2024-12-30T00:08:06.078+08:00",
		"YYYY-MM-dd":                   "2024-12-30",
		"EEE, MMM d, ''yy G":           "Mon, Dec 30, '24 AD",
		"EEEE MMMM d D u":              "Monday December 30 365 1",
		"h 'o''clock' a, K k z Z X":    "12 o'clock AM, 0 24 CST +0800 +08",
		"yyyy年M月d日 s.S s.SSSSSS":       "2024年12月30日 6.78 6.078901",
	} {
		if got := string(compile(t, pattern).Append(nil, at)); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestParse(t *testing.T) {
	for _, c := range [][3]string{
		{"yyyyMMddHHmmssSSS", "20240102030405678", "2024-01-02T03:04:05.678"},
		{"yyyy-MM-dd HH:mm:ss", "2024-1-2 3:4:5", "2024-01-02T03:04:05"},
		{"yyyy-MM-dd hh:mm", "2024-01-02 12:30", "2024-01-02T12:30:00"},
		{"d/M/yy h:mm a", "2/1/49 12:30 am", "2049-01-02T00:30:00"},
		{"d/M/yy h:mm a", "2/1/50 1:30 PM", "1950-01-02T13:30:00"},
		{"dd/MMM/yyyy:HH:mm:ss Z", "02/JAN/2024:03:04:05 -0130", "2024-01-02T04:34:05"},
		{"EEE MMM dd HH:mm:ss zzz yyyy", "Tue Jan 02 08:00:00 CST 2024", "2024-01-02T00:00:00"},
		{"HH:mm z", "09:00 GMT+8", "1970-01-01T01:00:00"},
		{"ss.SSS", "01.5", "1970-01-01T00:00:01.5"},
		{"yyyy-DDD", "2024-366", "2024-12-31T00:00:00"},
		{"yyyy-DDD", "2023-366", ""},
		{"yyyy-MM-dd", "2023-02-29", ""},
		{"yyyy-MM-dd", "2024-01-02 03:04", ""},
		{"yyyy-MM-dd", "24-01-02", ""},
		{"yyyyMMdd", "2024111", ""},
		{"EEE yyyy-MM-dd", "Mon 2024-01-02", ""},
		{"HH:mm z", "09:00 PST", ""},
		{"h:mm a", "13:00 AM", ""},
	} {
		got := ""
		if m, ok := compile(t, c[0]).Parse([]byte(c[1]), china); ok {
			got = time.UnixMicro(m.Micros).UTC().Format("2006-01-02T15:04:05.999999")
		}
		if got != c[2] {
			t.Errorf("%q by %q: got %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"yyyy-MM-ddTHH": "write 'T'", "yyyy 'at": "not closed", "yyyy-mm-dd": "the month is MM",
		"YYYY-MM-DD": "the day of the month is dd", "yyyy-ww": "week",
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}

func TestDaysAgreesWithPackageTime(t *testing.T) {
	for year := -5; year <= 2500; year++ {
		for month := range 14 {
			for _, day := range []int{0, 1, 28, 29, 30, 31, 32} {
				want := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
				exists := want.Day() == day && int(want.Month()) == month
				if days, ok := Days(year, month, day); ok != exists || ok && days*86400 != want.Unix() {
					t.Fatalf("%d-%d-%d: got %d, %t", year, month, day, days, ok)
				}
			}
		}
	}
}

// Whatever a pattern reads must survive being written in full and read again.
func FuzzParse(f *testing.F) {
	f.Add("EEE, d MMM yyyy h:mm:ss.SSS a XXX", "Tue, 2 Jan 2024 3:04:05.678 PM +08:00")
	f.Add("yyMMddkk G", "24010224 BC")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := Compile(pattern)
		if err != nil {
			t.Skip()
		}
		m, ok := p.Parse([]byte(text), china)
		at := time.UnixMicro(m.Micros).In(china)
		p.Append(nil, at)
		if !ok || at.Year() > 9999 || at.Year() < -9998 {
			t.Skip()
		}
		full := compile(t, "G yyyy-MM-dd HH:mm:ss.SSSSSS XXX")
		if again, ok := full.Parse(full.Append(nil, at), china); !ok || again.Micros != m.Micros {
			t.Fatalf("%v became %v", m, again)
		}
	})
}
