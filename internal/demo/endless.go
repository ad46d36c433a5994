package demo

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// maxOrders keeps the table, and its key index, from growing without end.
	maxOrders = 200_000
	tick      = 100 * time.Millisecond
	// ticksPerBadRecord is the number of ticks from one record that cannot be applied to the next.
	ticksPerBadRecord = 150
)

// GenerateForever makes changes until ctx ends, at a rate that rises and falls, with a bad record now and then.
func (s *Shop) GenerateForever(ctx context.Context) error {
	ticks := time.Tick(tick)
	for n := 0; ; n++ {
		seconds := float64(n) * tick.Seconds()
		rate := 2400 + 900*math.Sin(seconds/9) + 400*math.Sin(seconds/2.7)
		records := make([]*kgo.Record, int(rate*tick.Seconds()))
		for i := range records {
			records[i] = s.change()
		}
		for len(s.orders) > maxOrders {
			oldest := s.orders[0]
			records = append(records, event("d", oldest, fmt.Sprintf(`{"id":%d}`, oldest), "null"))
			s.orders = slices.Delete(s.orders, 0, 1)
		}
		if n%ticksPerBadRecord == 10 {
			records = append(records, s.badRecord(n/ticksPerBadRecord))
			s.cluster.ApplyRetention()
		}
		if err := s.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
	}
}

// badRecord returns an insert with a value that does not fit its column's type.
func (s *Shop) badRecord(n int) *kgo.Record {
	s.lastID++
	values := []string{`"total":"twelve euros"`, `"updated_at":"yesterday"`, `"quantity":"a few"`}
	after := fmt.Sprintf(`{"id":%d,"region":"europe",%s}`, s.lastID, values[n%len(values)])
	return event("c", s.lastID, "null", after)
}
