package text

import (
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

// syntax is the delimiters and csvReaderConfig. An empty LineEnd is found in each file.
type syntax struct {
	csvscan.Dialect
	skipEmpty, safety, exactNames, keepRaw bool
	// Unless the script gives them, the delimiter and the way to escape a quote are found in each file.
	delimiterGiven, findEscapes bool
}

func newSyntax(o *ReadOptions) (syntax, error) {
	s := syntax{skipEmpty: true, keepRaw: true, findEscapes: true}
	s.Delimiter, s.LineEnd, s.Quote, s.Comment, s.Trim = o.FieldDelimiter, o.LineDelimiter, '"', '#', true
	quotes, comments := o.Format == CSV, false
	flags := map[string]*bool{
		"captureRawRecord": &s.keepRaw, "caseSensitive": &s.exactNames, "safetySwitch": &s.safety,
		"skipEmptyRecords": &s.skipEmpty, "trimWhitespace": &s.Trim, "useComments": &comments, "useTextQualifier": &quotes,
	}
	for _, key := range slices.Sorted(maps.Keys(o.CSVConfig)) {
		if !slices.Contains(CSVConfigKeys, key) {
			return s, fmt.Errorf("csvReaderConfig has no key %q; its keys are %s", key, strings.Join(CSVConfigKeys, ", "))
		}
		if value := o.CSVConfig[key]; value != nil && value != "" {
			if err := s.set(key, fmt.Sprint(value), flags[key]); err != nil {
				return s, fmt.Errorf("csvReaderConfig.%s is %q, but %w", key, fmt.Sprint(value), err)
			}
		}
	}
	if !quotes {
		s.Quote = 0
	}
	if !comments {
		s.Comment = 0
	}
	s.delimiterGiven = s.Delimiter != ""
	var err error
	if o.Format == JSON || o.Format == JSONL {
		s.Dialect = csvscan.Dialect{Delimiter: "\x00", LineEnd: s.LineEnd}
	}
	if s.Delimiter, s.LineEnd, err = delimiters(s.Delimiter, s.LineEnd, s.Quote); err != nil {
		return s, err
	}
	backslashIsTaken := s.Quote == '\\' || strings.Contains(s.Delimiter+s.LineEnd, `\`)
	s.findEscapes = s.findEscapes && s.Quote != 0 && !backslashIsTaken
	if s.Backslash && backslashIsTaken {
		return s, errors.New("with escapeMode 2 or 3, a backslash cannot be a delimiter or the textQualifier")
	}
	// Jobs say \n and mean any line. So does \r\n where quotes protect the LFs in values.
	if s.LineEnd == "\n" || s.LineEnd == "\r\n" && o.Format != Text {
		s.LineEnd = ""
	}
	return s, nil
}

func (s *syntax) set(key, value string, flag *bool) (err error) {
	switch key {
	case "delimiter":
		s.Delimiter = value
	case "recordDelimiter":
		s.LineEnd = value
	case "textQualifier":
		s.Quote, err = character(value)
	case "comment":
		s.Comment, err = character(value)
	case "escapeMode":
		if value != "1" && value != "2" && value != "3" {
			return errors.New("must be 1 (a doubled quote), 2 (a backslash) or 3 (a backslash for quotes only)")
		}
		s.Backslash, s.QuotesOnly, s.findEscapes = value != "1", value == "3", false
	default:
		if *flag, err = strconv.ParseBool(value); err != nil {
			return errors.New("must be true or false")
		}
	}
	return err
}

func character(value string) (byte, error) {
	value = csvscan.Unescape(value)
	if len(value) != 1 || value[0] >= utf8.RuneSelf || strings.Contains(" \t\r\n", value) {
		return 0, errors.New("must be one ASCII character that is not white space")
	}
	return value[0], nil
}

// delimiters resolves the escapes and defaults of a reader's or writer's delimiters.
func delimiters(field, line string, quote byte) (string, string, error) {
	if field = csvscan.Unescape(field); field == "" {
		field = ","
	}
	if line = csvscan.Unescape(line); line == "" {
		line = "\n"
	}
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
