package main

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"lakefeed/stream"
)

func streamCommand() *cobra.Command {
	var from selection
	var untilCaughtUp bool
	var level string
	cmd := &cobra.Command{
		Use:   "stream -c FILE",
		Short: "Run the daemon",
		Long:  "Mirrors the file's pipelines until SIGTERM or Ctrl-C, which commit what was read and exit with 0.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			threshold, err := zapcore.ParseLevel(level)
			if err != nil {
				return usagef("--log-level is debug, info, warn or error, not %q", level)
			}
			config, all, err := from.load()
			if err != nil {
				return err
			}
			log := newLogger(cmd.ErrOrStderr(), threshold)
			var pipelines []*stream.Pipeline
			for _, settings := range all {
				pipeline, err := connect(cmd.Context(), settings, log)
				if cmd.Context().Err() != nil {
					return nil
				} else if err != nil {
					return err
				}
				defer pipeline.Close()
				pipelines = append(pipelines, pipeline)
			}
			return runPipelines(cmd.Context(), pipelines, int64(config.Memory), untilCaughtUp, log)
		},
	}
	from.addFlags(cmd)
	cmd.Flags().BoolVar(&untilCaughtUp, "until-caught-up", false, "commit up to the end offsets seen at start, then exit")
	cmd.Flags().StringVar(&level, "log-level", "info", "debug, info, warn or error")
	return cmd
}

// runPipelines returns when all have ended. One that fails leaves the others running.
func runPipelines(ctx context.Context, pipelines []*stream.Pipeline, memory int64, untilCaughtUp bool, log *zap.Logger) error {
	done := make(chan struct{})
	defer close(done)
	go governMemory(done, pipelines, memory, log)

	failures := make([]error, len(pipelines))
	var running sync.WaitGroup
	for i, pipeline := range pipelines {
		running.Go(func() {
			failures[i] = pipeline.Run(ctx, stream.Options{Memory: memory / int64(len(pipelines)), UntilCaughtUp: untilCaughtUp})
			if failures[i] != nil && len(pipelines) > 1 {
				log.Error("a pipeline has failed; the others go on", zap.Error(failures[i]))
			}
		})
	}
	running.Wait()
	return errors.Join(failures...)
}

// governMemory holds the garbage collector to the budget. Key indexes cannot be
// given up, so where they leave too little room the limit rises with them.
func governMemory(done <-chan struct{}, pipelines []*stream.Pipeline, budget int64, log *zap.Logger) {
	// The heap is mostly buffers without pointers, so collecting often is cheap.
	debug.SetGCPercent(50)
	// Code and the runtime's own tables are resident too, and outside the limit.
	const outsideHeap = 32 << 20
	warned := false
	for {
		var index int64
		for _, pipeline := range pipelines {
			index += pipeline.Status().IndexBytes
		}
		debug.SetMemoryLimit(max(budget-outsideHeap, index+budget/2))
		if index > budget/2 && !warned {
			warned = true
			log.Warn("the key indexes take over half of the memory budget, which may be exceeded; raise memory",
				zap.String("indexes", humanize.IBytes(uint64(index))), zap.String("memory", humanize.IBytes(uint64(budget))))
		}
		select {
		case <-done:
			return
		case <-time.After(time.Second):
		}
	}
}
