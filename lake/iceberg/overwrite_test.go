package iceberg_test

import (
	"testing"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

// The library gives a partition value one Go type when it computes it, and another when it reads it.
func TestPartitionsOfEveryTypeAreRecognised(t *testing.T) {
	instants := []string{`"1969-12-31T23:00:00Z"`, `"2025-03-01T10:00:00.000001Z"`}
	for _, c := range []struct {
		typ       rows.Type
		transform lake.Transform
		values    []string
	}{
		{rows.Type{Kind: rows.TimestampTZ}, lake.Identity, instants},
		{rows.Type{Kind: rows.TimestampTZ}, lake.Hour, instants},
		{rows.Type{Kind: rows.TimestampTZ}, lake.Day, instants},
		{rows.Type{Kind: rows.TimestampTZ}, lake.Month, instants},
		{rows.Type{Kind: rows.Time}, lake.Identity, []string{`"00:00:00"`, `"23:59:59.000001"`}},
		{rows.Type{Kind: rows.Float}, lake.Identity, []string{`0.1`, `-2`}},
		{rows.Type{Kind: rows.Decimal, Precision: 10, Scale: 2}, lake.Identity, []string{`"-12.30"`, `"0.01"`}},
		{rows.Type{Kind: rows.Binary}, lake.Identity, []string{`"AAE="`, `"/w=="`}},
		{rows.Type{Kind: rows.Fixed, Length: 2}, lake.Identity, []string{`"AAE="`, `"AAI="`}},
		{rows.Type{Kind: rows.UUID}, lake.Identity, []string{`"AAAAAAAAAAAAAAAAAAAAAQ=="`, `null`}},
	} {
		laketest.PartitionsAreRecognised(t, format(lake.Layout{}), c.typ, c.transform, c.values...)
	}
}
