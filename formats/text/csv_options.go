package text

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"lakefeed/formats/internal/csvscan"
)

// CSVConfigKeys lists the keys of csvReaderConfig.
var CSVConfigKeys = []string{
	"captureRawRecord", "caseSensitive", "comment", "delimiter", "escapeMode", "recordDelimiter",
	"safetySwitch", "skipEmptyRecords", "textQualifier", "trimWhitespace", "useComments", "useTextQualifier",
}

// safeFieldLength is the most characters in a field under safetySwitch.
const safeFieldLength = 100_000

// csvOptions are a job's delimiters and csvReaderConfig. An empty LineEnd is detected in each file.
type csvOptions struct {
	csvscan.Dialect
	skipEmpty         bool // skipEmptyRecords
	limitsFieldLength bool // safetySwitch
	exactNames        bool // caseSensitive
	keepRaw           bool // captureRawRecord
	// Unless the job gives them, the delimiter and the way to escape a quote are detected in each file.
	delimiterGiven, findEscapes bool
}

func newCSVOptions(o *ReadOptions) (csvOptions, error) {
	s := csvOptions{
		Dialect: csvscan.Dialect{
			Delimiter: o.FieldDelimiter, LineEnd: o.LineDelimiter, Quote: '"', Comment: '#', Trim: true,
		},
		skipEmpty:   true,
		keepRaw:     true,
		findEscapes: true,
	}
	if err := s.applyConfig(o); err != nil {
		return s, err
	}
	s.delimiterGiven = s.Delimiter != ""
	var err error
	if o.Format.isJSON() {
		// Only the line end matters. The delimiter just has to be valid.
		s.Dialect = csvscan.Dialect{Delimiter: "\x00", LineEnd: s.LineEnd}
	}
	s.Delimiter, s.LineEnd, err = resolveDelimiters(s.Delimiter, s.LineEnd, s.Quote)
	if err != nil {
		return s, err
	}
	backslashIsTaken := s.Quote == '\\' || strings.Contains(s.Delimiter+s.LineEnd, `\`)
	s.findEscapes = s.findEscapes && s.Quote != 0 && !backslashIsTaken
	if s.Backslash && backslashIsTaken {
		return s, errors.New("with escapeMode 2 or 3, a backslash cannot be a delimiter or the textQualifier")
	}
	// A job that says \n means any line end, so it is detected. The same goes for \r\n, except in the format text,
	// which has no quotes to protect an LF inside a value.
	if s.LineEnd == "\n" || (s.LineEnd == "\r\n" && o.Format != Text) {
		s.LineEnd = ""
	}
	return s, nil
}

// applyConfig sets the options that csvReaderConfig gives.
func (s *csvOptions) applyConfig(o *ReadOptions) error {
	quotes := o.Format == CSV
	comments := false
	flags := map[string]*bool{
		"captureRawRecord": &s.keepRaw,
		"caseSensitive":    &s.exactNames,
		"safetySwitch":     &s.limitsFieldLength,
		"skipEmptyRecords": &s.skipEmpty,
		"trimWhitespace":   &s.Trim,
		"useComments":      &comments,
		"useTextQualifier": &quotes,
	}
	for _, key := range slices.Sorted(maps.Keys(o.CSVConfig)) {
		if !slices.Contains(CSVConfigKeys, key) {
			return fmt.Errorf("csvReaderConfig has no key %q; its keys are %s", key, strings.Join(CSVConfigKeys, ", "))
		}
		if value := o.CSVConfig[key]; value != nil && value != "" {
			if err := s.set(key, fmt.Sprint(value), flags[key]); err != nil {
				return fmt.Errorf("csvReaderConfig.%s is %q, but %w", key, fmt.Sprint(value), err)
			}
		}
	}
	if !quotes {
		s.Quote = 0
	}
	if !comments {
		s.Comment = 0
	}
	return nil
}

// set applies one key. flag is where its value goes, if it is a boolean.
func (s *csvOptions) set(key, value string, flag *bool) (err error) {
	switch key {
	case "delimiter":
		s.Delimiter = value
	case "recordDelimiter":
		s.LineEnd = value
	case "textQualifier":
		s.Quote, err = parseCharacter(value)
	case "comment":
		s.Comment, err = parseCharacter(value)
	case "escapeMode":
		if value != "1" && value != "2" && value != "3" {
			return errors.New("must be 1 (a doubled quote), 2 (a backslash) or 3 (a backslash for quotes only)")
		}
		s.Backslash = value != "1"
		s.QuotesOnly = value == "3"
		s.findEscapes = false
	default:
		*flag, err = strconv.ParseBool(value)
		if err != nil {
			return errors.New("must be true or false")
		}
	}
	return err
}

func parseCharacter(value string) (byte, error) {
	value = csvscan.Unescape(value)
	if len(value) != 1 || value[0] >= utf8.RuneSelf || strings.Contains(" \t\r\n", value) {
		return 0, errors.New("must be one ASCII character that is not white space")
	}
	return value[0], nil
}

// resolveDelimiters resolves the escapes and defaults of a reader's or writer's delimiters.
func resolveDelimiters(field, line string, quote byte) (string, string, error) {
	field = cmp.Or(csvscan.Unescape(field), ",")
	line = cmp.Or(csvscan.Unescape(line), "\n")
	switch {
	case !utf8.ValidString(field) || !utf8.ValidString(line):
		return "", "", errors.New("a delimiter is not valid UTF-8")
	case field == line, strings.ContainsAny(field, "\r\n") && strings.Trim(line, "\r\n") == "":
		return "", "", fmt.Errorf("fieldDelimiter %q cannot be told from the end of a line", field)
	case quote != 0 && strings.IndexByte(field+line, quote) >= 0:
		return "", "", fmt.Errorf("a delimiter cannot hold the quote %c; use fileFormat text", quote)
	}
	return field, line, nil
}
