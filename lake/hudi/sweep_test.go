package hudi_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"lakefeed/lake"
	"lakefeed/lake/backfill"
	"lakefeed/lake/hudi"
	"lakefeed/lake/laketest"
)

func TestARunningJobsStageIsNotSwept(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	f, s := format(hudi.MergeOnRead), laketest.NewStore(t)
	streamed, loaded := laketest.Order(1, "east", "stream"), laketest.Order(2, "east", "job")
	daemon := f.Start(t, s, 0)
	daemon.Put(streamed).CommitAt(1)

	announced, err := backfill.Announce(t.Context(), s, backfill.Announcement{
		Format: "hudi", Tables: []lake.Name{laketest.Name},
	})
	check(err)
	job := f.Start(t, s, 1).Put(loaded)
	check(job.Shrink(0))
	yesterday := time.Now().Add(-24 * time.Hour)
	for object, err := range s.List(t.Context(), "shop/orders/.hoodie/lakefeed/staged/") {
		check(err)
		check(os.Chtimes(strings.TrimPrefix(s.URL(object.Key), "file://"), yesterday, yesterday))
	}
	daemon.Put(streamed).CommitAt(2)
	daemon.Put(streamed).CommitAt(3)
	f.Start(t, s, 0) // a writer sweeps as it starts

	job.CommitAt(1)
	check(announced.Close())
	f.Expect(t, s, []int64{3, 1}, streamed, loaded)
}
