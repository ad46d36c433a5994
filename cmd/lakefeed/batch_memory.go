package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// batchMemory is the garbage collector's soft limit, which keeps a job's process within 256 MiB.
	batchMemory = 152 << 20
	// batchCores bounds memory too, because every core has its own parser and encoder.
	batchCores = 6
)

// limitBatchMemory sets the Go runtime's limits for a job, unless the environment has settings of its own.
func limitBatchMemory() (restore func()) {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) > batchCores {
		runtime.GOMAXPROCS(batchCores)
	}
	if os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" {
		return func() {}
	}
	percent := debug.SetGCPercent(200)
	limit := debug.SetMemoryLimit(batchMemory)
	// The limit is kept above the live heap. A key index can outgrow any limit, and collecting would not shrink it.
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for {
			select {
			case <-done:
				return
			case <-time.After(100 * time.Millisecond):
				metrics.Read(live)
				debug.SetMemoryLimit(max(batchMemory, int64(live[0].Value.Uint64())*9/8))
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}
