package text

import (
	"bytes"
	"slices"
	"strings"

	"lakefeed/formats/internal/csvscan"
)

// sampleRecords is how many records are examined. It is enough to tell a pattern from a stray row.
const sampleRecords = 50

// sampleRecord is one of a file's first records.
type sampleRecord struct {
	fields []string
	raw    []byte
	line   int64
	end    int // the offset after it, in the input's text
	// afterGap says that an empty row stands right above.
	afterGap bool
}

// usedWidth counts the fields up to the last that is not empty.
func usedWidth(fields []string) int {
	n := len(fields)
	for n > 0 && fields[n-1] == "" {
		n--
	}
	return n
}

// names returns the fields as the names of columns.
func (r sampleRecord) names() []string {
	names := make([]string, len(r.fields))
	for i, field := range r.fields {
		names[i] = strings.TrimSpace(field)
	}
	return names
}

// sample returns the first records that are neither comments nor skipped as empty. Unless the head is whole, it may
// stop inside a record, which is left out.
func (r *Reader) sample(s *csvscan.Scanner, head []byte, whole bool) (sample []sampleRecord) {
	line := r.input.line
	afterGap := false
	for at := 0; at < len(head) && len(sample) < sampleRecords; {
		next := s.Scan(head, at)
		if !s.Ended && !whole {
			break
		}
		skipped := s.Status == csvscan.Comment || r.decoder.isSkipped(s)
		if !skipped {
			fields := make([]string, len(s.Fields))
			for i, field := range s.Fields {
				fields[i] = string(field)
			}
			sample = append(sample, sampleRecord{fields: fields, raw: s.Raw, line: line, end: next, afterGap: afterGap})
		}
		afterGap = skipped
		line += int64(bytes.Count(head[at:next], r.input.lineEnd))
		at = next
	}
	return sample
}

// usualWidth returns the median width of the later records, which lie below any title.
func usualWidth(sample []sampleRecord, width func(fields []string) int) int {
	var widths []int
	for _, r := range sample[len(sample)/2:] {
		widths = append(widths, width(r.fields))
	}
	slices.Sort(widths)
	return widths[(len(widths)-1)/2]
}

func count[T any](items []T, matches func(T) bool) int {
	n := 0
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

func every[T any](items []T, matches func(T) bool) bool { return count(items, matches) == len(items) }
