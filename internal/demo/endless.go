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
	beat      = 100 * time.Millisecond
	// A record that cannot be applied comes after this many beats.
	beatsPerMistake = 150
)

// TradeOn makes changes until ctx ends, at a rate that rises and falls, with a bad record now and then.
func (s *Shop) TradeOn(ctx context.Context) error {
	for n, beats := 0, time.Tick(beat); ; n++ {
		seconds := float64(n) * beat.Seconds()
		rate := 2400 + 900*math.Sin(seconds/9) + 400*math.Sin(seconds/2.7)
		records := make([]*kgo.Record, int(rate*beat.Seconds()))
		for i := range records {
			records[i] = s.change()
		}
		for ; len(s.orders) > maxOrders; s.orders = slices.Delete(s.orders, 0, 1) {
			records = append(records, event("d", s.orders[0], fmt.Sprintf(`{"id":%d}`, s.orders[0]), "null"))
		}
		if n%beatsPerMistake == 10 {
			records = append(records, s.mistake(n/beatsPerMistake))
			s.cluster.ApplyRetention()
		}
		if err := s.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-beats:
		}
	}
}

func (s *Shop) mistake(n int) *kgo.Record {
	s.lastID++
	values := []string{`"total":"twelve euros"`, `"updated_at":"yesterday"`, `"quantity":"a few"`}
	return event("c", s.lastID, "null", fmt.Sprintf(`{"id":%d,"region":"europe",%s}`, s.lastID, values[n%len(values)]))
}
