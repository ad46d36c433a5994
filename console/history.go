package console

import (
	"context"
	"math"
	"sync"
	"time"

	"lakefeed/internal/daemon"
)

const (
	sampleInterval = time.Second
	samplesKept    = 600
)

// sample is a point of the plots.
type sample struct {
	// Time is in Unix milliseconds, Rate in records a second and Freshness in seconds.
	Time      int64   `json:"time"`
	Rate      float64 `json:"rate"`
	Lag       int64   `json:"lag"`
	Freshness float64 `json:"freshness"`

	// read is the pipeline's count of records, from which the next sample's rate is computed.
	read int64
}

// history keeps the last minutes of each pipeline, so that a page opens with its plots drawn.
type history struct {
	lock sync.Mutex
	// A pipeline's samples are only appended to, so readers may share them.
	samples map[string][]sample
}

func (h *history) record(ctx context.Context, report func() daemon.Report) {
	ticks := time.Tick(sampleInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			h.add(time.Now(), report())
		}
	}
}

func (h *history) add(now time.Time, report daemon.Report) {
	h.lock.Lock()
	defer h.lock.Unlock()
	next := map[string][]sample{}
	for _, p := range report.Pipelines {
		samples := h.samples[p.Settings.Name]
		point := sample{
			Time:      now.UnixMilli(),
			Lag:       p.Status.Lag,
			Freshness: p.Status.Freshness.Round(time.Millisecond).Seconds(),
			read:      p.Status.Read,
		}
		last := sample{Time: now.Add(-sampleInterval).UnixMilli()}
		if len(samples) > 0 {
			last = samples[len(samples)-1]
		}
		// The count starts again when a reload replaces the pipeline.
		records := max(0, point.read-last.read)
		milliseconds := max(1, point.Time-last.Time)
		point.Rate = math.Round(float64(records) * 1000 / float64(milliseconds))
		dropped := max(0, len(samples)+1-samplesKept)
		next[p.Settings.Name] = append(samples[dropped:], point)
	}
	h.samples = next
}

// since returns a pipeline's samples after a time, which is in Unix milliseconds.
func (h *history) since(pipeline string, time int64) []sample {
	h.lock.Lock()
	defer h.lock.Unlock()
	samples := h.samples[pipeline]
	for len(samples) > 0 && samples[0].Time <= time {
		samples = samples[1:]
	}
	return samples
}
