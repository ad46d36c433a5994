package lake_test

import (
	"path"
	"strings"
	"testing"

	"lakefeed/lake"
)

func TestParsePartitionField(t *testing.T) {
	for text, want := range map[string]string{
		" region ":          "region",
		"identity(region)":  "region",
		"DAYS( at )":        "day(at)",
		"bucket(id, 16)":    "bucket(16, id)",
		"truncate (4,name)": "truncate(4, name)",
		"week(at)":          "unknown transform",
		"bucket(0, id)":     "positive number",
		"bucket(16":         "quote one that has a comma",
		"day()":             "no column",
	} {
		field, err := lake.ParsePartitionField(text)
		wantsError := strings.Contains(want, " ") && !strings.Contains(want, "(")
		if err == nil && field.String() != want || err != nil && (!wantsError || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %v, %v; want %s", text, field, err, want)
		}
	}
}

func FuzzParsePartitionField(f *testing.F) {
	f.Add("bucket(16, id)")
	f.Add("hours(at)")
	f.Fuzz(func(t *testing.T, text string) {
		field, err := lake.ParsePartitionField(text)
		takesWidth := field.Transform == lake.Bucket || field.Transform == lake.Truncate
		if err == nil && (field.Column == "" || takesWidth != (field.Width > 0)) {
			t.Fatalf("%q gave %#v", text, field)
		}
	})
}

func FuzzParseName(f *testing.F) {
	for _, seed := range []string{"shop.orders", "orders", "a.b.c", "a.../b", "../x.y", ".x", "a."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := lake.ParseName(text)
		if err != nil {
			return
		}
		folder := "/" + name.Database + "/" + name.Table
		if path.Clean(folder) != folder || strings.Count(folder, "/") != 2 {
			t.Fatalf("%q leaves its folder", text)
		}
		if again, err := lake.ParseName(name.String()); err != nil || again != name {
			t.Fatalf("%q reads back as %v, %v", name, again, err)
		}
	})
}
