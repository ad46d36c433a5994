package iceberg_test

import (
	"strings"
	"testing"

	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

func TestATableThatHasMovedIntoACatalogIsRefused(t *testing.T) {
	f, s := format(lake.Layout{}), laketest.NewStore(t)
	f.Start(t, s, 0).Put(laketest.Order(1, "east", "a")).CommitAt(1)
	if err := s.Put(t.Context(), "shop/orders/metadata/00000-1f0c.metadata.json", []byte("{}")); err != nil {
		t.Fatal(err)
	}
	table := f.Open(s).Table(laketest.Name)
	_, maintaining := table.Maintain(t.Context(), lake.Policy{})
	_, writing := table.NewWriter(t.Context(), f.Layout)
	for _, err := range []error{maintaining, writing} {
		if err == nil || !strings.Contains(err.Error(), "lake.catalog") {
			t.Errorf("got %v, want an error that names lake.catalog", err)
		}
	}
}
