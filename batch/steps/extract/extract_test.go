package extract_test

import (
	"testing"

	. "lakefeed/batch/internal/batchtest"
)

func TestExtractedValues(t *testing.T) {
	s := NewSite(t)
	s.Options.Parameters = map[string]string{"key": "n"}
	s.Put("in.jsonl", `{"n": 9007199254740993, "d": 12345678901234567890.123456789012345678, "dd": "é\"", `+
		`"day": "31/01/2025", "o": {"z": 1.50, "a": 1e400}, "l": [{"k": 1}, {"k": 2}]}`)
	for column, want := range map[string]string{
		`"jsonPath": "$.${key}", "type": "LONG"`:                      "9007199254740993",
		`"jsonPath": "$.d", "type": "decimal"`:                        "12345678901234567890.123456789012345678",
		`"jsonPath": "$.d", "type": "STRING"`:                         "12345678901234567890.123456789012345678",
		`"jsonPath": "$['dd']"`:                                       `é"`,
		`"jsonPath": "$.dd", "type": "json"`:                          `"é\""`,
		`"jsonPath": "$.day", "type": "DATE", "format": "dd/MM/yyyy"`: "2025-01-31 00:00:00",
		`"jsonPath": "$.o"`:                                           `{"z": 1.50, "a": 1e400}`,
		`"jsonPath": "$.o.*"`:                                         `[1.50,1e400]`,
		`"jsonPath": "$.l[?@.k > 1].k", "type": "long"`:               "2",
		`"jsonPath": "$.l[?@.k > 1].k", "type": "list<int>"`:          "[2]",
		`"jsonPath": "$.l[?@.k > 1].k", "type": "json"`:               "[2]",
	} {
		s.Run(Job(Extracting(column), Printer))
		s.Equal(s.Added(), []string{want})
	}
}

func TestNullOrInvalidDataActions(t *testing.T) {
	s := NewSite(t)
	s.Put("in.txt", "{\"n\": 1}\n{\"n\": null}\n{}\n{\"n\": 1.5}\n{\"n\": \"\"}\nnot JSON\n-\n{\"n\": 8}\n")
	withAction := func(action string, setting ...string) string {
		return Job(Files(`"object": "in.txt", "fileFormat": "text", "nullFormat": "-"`)+","+
			Step("json-extracting", `"column": {"name": "n", "fromColumn": "col0", "jsonPath": "$.n", `+
				`"type": "long", `+action+"}"), Printer, setting...)
	}
	summary := s.Run(withAction(`"nullOrInvalidDataAction": "DIRTY_DATA"`, AnyDirtyRows))
	s.Equal(s.Added(), "[1 8]")
	s.Equal(s.DirtyLines(), "[in.txt:2 in.txt:3 in.txt:4 in.txt:5 in.txt:6 in.txt:7]")
	s.Equal(s.Rejects[1].Reason, `column "n" from $.n: nothing matches`)
	s.Equal([]int64{summary.RowsRead, summary.RowsWritten}, "[8 2]")
	s.Fails(withAction("", `"errorLimit": {"record": 5}`), "errorLimit allows 5")
	s.Run(withAction(`"nullOrInvalidDataAction": "NULL"`))
	s.Equal(s.Added(), "[1 null null null null null null 8]")
	s.Run(withAction(`"nullOrInvalidDataAction": "DEFAULT_VALUE", "defaultValue": -1`))
	s.Equal(s.Added(), "[1 -1 -1 -1 -1 -1 -1 8]")
}
