package daemon

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"lakefeed/configs"
	"lakefeed/internal/retry"
)

const (
	minBudget = 64 << 20
	// outsideHeapBytes allows for code and the runtime's own tables, which are resident too.
	outsideHeapBytes = 32 << 20
)

// CgroupLimit returns the memory limit of the process's cgroup, or 0 if it has none.
func CgroupLimit(log *zap.Logger) int64 {
	limit, err := memlimit.FromCgroup()
	if err != nil && !errors.Is(err, memlimit.ErrNoLimit) {
		log.Debug("no cgroup memory limit can be read", zap.Error(err))
	}
	return int64(limit)
}

// Budget returns the process's memory budget. limit is the cgroup's, and 0 for none. Under a limit, the budget is the
// configured memory if the file sets one that fits, and otherwise nine tenths of the limit.
func Budget(config *configs.Config, limit int64, log *zap.Logger) int64 {
	given := config.HasKey("memory")
	if limit <= 0 || (given && int64(config.Memory) <= limit) {
		return int64(config.Memory)
	}
	// The cgroup is also charged for sockets and for pages on their way to disk.
	budget := max(limit/10*9, minBudget)
	sizes := []zap.Field{sizeField("limit", limit), sizeField("memory", budget)}
	switch {
	case budget > limit:
		log.Warn("the cgroup's memory limit is below the least budget, so the process may be killed; "+
			"raise the limit", sizes...)
	case given:
		log.Warn("memory is above the cgroup's limit, and is lowered; raise the limit, or leave memory out", sizes...)
	default:
		log.Info("the memory budget follows the cgroup's limit", sizes...)
	}
	return budget
}

func sizeField(key string, bytes int64) zap.Field {
	return zap.String(key, humanize.IBytes(uint64(bytes)))
}

// governMemory sets the garbage collector's limit from the budget each second, and gives each pipeline its share.
// Key indexes cannot be freed, so where they leave too little room the limit rises with them.
func (d *Daemon) governMemory(ctx context.Context) {
	// The heap is mostly buffers without pointers, so collecting often is cheap.
	debug.SetGCPercent(50)
	warned := false
	for {
		report := d.Report()
		budget := report.Memory
		var indexes int64
		for _, p := range report.Pipelines {
			indexes += p.Status.IndexBytes
			if p.Connected != nil {
				// A reload can change the share of a pipeline that it keeps.
				p.Connected.SetMemory(budget / int64(len(report.Pipelines)))
			}
		}
		debug.SetMemoryLimit(max(budget-outsideHeapBytes, indexes+budget/2))
		if indexes > budget/2 && !warned {
			warned = true
			d.options.Log.Warn("the key indexes take over half of the memory budget, which may be exceeded; "+
				"raise memory", sizeField("indexes", indexes), sizeField("memory", budget))
		}
		if retry.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}
