package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"lakefeed/batch/flow"
)

const barWidth = 20

// showJobProgress redraws a bar on a terminal, and elsewhere logs a line now and then.
func showJobProgress(w io.Writer, progress *flow.Progress, redraw bool) (stop func()) {
	const clearLine = "\r\x1b[K"
	every := 10 * time.Second
	if redraw {
		every = 200 * time.Millisecond
	}
	start := time.Now()
	ticker := time.NewTicker(every)
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			line := progressLine(progress, time.Since(start))
			if !redraw {
				fmt.Fprintln(w, line)
				continue
			}
			// A line that wraps cannot be drawn over.
			if width, _, err := term.GetSize(int(w.(*os.File).Fd())); err == nil && width > 1 {
				line = line[:min(len(line), width-1)]
			}
			fmt.Fprint(w, clearLine+line)
		}
	})
	return func() {
		ticker.Stop()
		close(done)
		drawing.Wait()
		if redraw {
			fmt.Fprint(w, clearLine)
		}
	}
}

func progressLine(p *flow.Progress, elapsed time.Duration) string {
	rate := int64(float64(p.Bytes.Load()) / elapsed.Seconds())
	line := fmt.Sprintf("%s, %s/s", formatCount(p.Rows.Load(), "row"), formatBytes(rate))
	if dirty := p.Dirty.Load(); dirty > 0 {
		line += fmt.Sprintf(", %d dirty", dirty)
	}
	done, total := p.Done.Load(), p.Total.Load()
	if done == 0 || total == 0 {
		return line
	}
	share := min(1, float64(done)/float64(total))
	left := time.Duration(float64(elapsed) * (1 - share) / share).Round(time.Second)
	bar := strings.Repeat("=", int(share*barWidth))
	return fmt.Sprintf("[%-*s] %3.0f%% %s, %v left", barWidth, bar, 100*share, line, left)
}
