package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// newLogger writes lines for people to a terminal, and JSON to anything else.
func newLogger(w io.Writer, level zapcore.Level) *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	format.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(format)
	if isTerminal(w) {
		encoder = zapcore.NewConsoleEncoder(format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), level))
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// grid aligns rows of cells until it is flushed.
type grid struct{ *tabwriter.Writer }

func newGrid(w io.Writer, header ...any) grid {
	g := grid{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if len(header) > 0 {
		g.row(header...)
	}
	return g
}

func (g grid) row(cells ...any) {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = quoteControls(fmt.Sprint(cell))
	}
	fmt.Fprintln(g, strings.Join(shown, "\t"))
}

// quoteControls quotes text that has control characters, which a terminal would interpret and which would break a grid.
func quoteControls(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}
