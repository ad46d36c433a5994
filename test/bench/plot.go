//go:build linux

package main

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// plot draws each side's rate and memory as bars, in SVG.
func plot(cases []*benchCase) []byte {
	const (
		rowHeight = 24
		top       = 36
		barWidth  = 220
	)
	cases = slices.DeleteFunc(slices.Clone(cases), func(c *benchCase) bool { return !c.side.plotted })
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="860" height="%d" `+
		`font-family="sans-serif" font-size="13">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/>`+"\n", top+rowHeight*len(cases)+8)
	text := func(x, y int, content string) {
		svg = fmt.Appendf(svg, `<text x="%d" y="%d">%s</text>`+"\n", x, y, html.EscapeString(content))
	}
	for i, c := range cases {
		if i == 0 || cases[i-1].workload != c.workload {
			text(8, top+i*rowHeight+14, strings.ToUpper(c.workload[:1])+c.workload[1:])
		}
		text(70, top+i*rowHeight+14, c.side.title)
	}
	panel := func(left int, title string, figure func(*benchCase, sample) float64) {
		text(left, 22, title)
		values := make([]float64, len(cases))
		for i, c := range cases {
			values[i] = median(c.samples, func(s sample) float64 { return figure(c, s) })
		}
		for i, c := range cases {
			width := int(barWidth * values[i] / slices.Max(values))
			colour := "#9aa4ad"
			if strings.HasPrefix(c.side.title, "lakefeed") {
				colour = "#1769aa"
			}
			svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%d" height="18" fill="%s"/>`+"\n",
				left, top+i*rowHeight, width, colour)
			text(left+width+6, top+i*rowHeight+14, humanize.Comma(int64(values[i])))
		}
	}
	panel(265, "Thousand rows per CPU-second", func(c *benchCase, s sample) float64 {
		return float64(c.data.events) / s.cpu.Seconds() / 1000
	})
	panel(565, "Peak memory, MiB", func(_ *benchCase, s sample) float64 {
		return float64(s.peakRSS >> 20)
	})
	return append(svg, "</svg>\n"...)
}
