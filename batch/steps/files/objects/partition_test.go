package objects

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzPartitions(f *testing.F) {
	f.Add("dt", "2025-01-30 08:00/北京 100%")
	f.Add("a=b", "%zz%e5")
	f.Fuzz(func(t *testing.T, name, value string) {
		Partitions(name + "=" + value + "/file")
		if name == "" || value == nullPartition || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return
		}
		escapedName := strings.ReplaceAll(url.PathEscape(name), "=", "%3D")
		got := Partitions("t/" + escapedName + "=" + url.PathEscape(value) + "/x=y")
		if len(got) != 1 || got[0] != (Partition{Name: name, Value: value}) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestHiddenNamesAreReadOnlyWhereSpelt(t *testing.T) {
	from := storeWith(t, nil, "d/.a.crc", "d/_b.csv", "d/_t/c.csv", "d/_t/_d.csv", "d/_k=1/e.csv", "d/_k=2", "d/f.csv")
	for patterns, want := range map[string]string{
		"d": "d/_k=1/e.csv d/f.csv", "*_*.csv": "d/_k=1/e.csv", "*.crc": "", "d/.*": "d/.a.crc", `d/\.*`: "d/.a.crc",
		"d/_b.csv": "d/_b.csv", "d/_t": "d/_t/c.csv", "*/_t/*": "d/_t/c.csv", "d/_t d/_t/_*": "d/_t/c.csv d/_t/_d.csv",
	} {
		if got, err := selected(t, from, Selection{}, patterns); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", patterns, got, err, want)
		}
	}
}
