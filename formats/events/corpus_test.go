package events_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

var corpus = os.DirFS("../../../shared/corpus/cdc")

// corpusSamples groups the files that are stages of one stream, in their order.
func corpusSamples(t *testing.T) map[string][]string {
	samples := map[string][]string{}
	err := fs.WalkDir(corpus, ".", func(name string, entry fs.DirEntry, err error) error {
		if base := path.Base(name); err != nil || entry.IsDir() || base[0] <= 'Z' {
			return err
		}
		sample := path.Dir(name)
		if sample == "flink" {
			sample = name
		}
		if strings.HasPrefix(path.Base(name), "event-") && !strings.HasSuffix(name, "delete.txt") {
			// These are named by their operation, and the delete comes last.
			samples[sample] = append(samples[sample][:len(samples[sample])-1], name,
				path.Join(sample, "event-delete.txt"))
		} else {
			samples[sample] = append(samples[sample], name)
		}
		return nil
	})
	if err != nil {
		t.Skip("the public change-event samples are not beside the project: ", err)
	}
	return samples
}

// messages lists the samples that rightly do not apply in full.
var messages = map[string]string{
	// Its own mysqlType says int.
	"flink/canal-data-filter-table.txt":                 `"A101" does not fit the type int`,
	"flink/debezium-postgres-data-replica-identity.txt": "the delete does not give key column id",
	"paimon/debezium/table/schema/schemaevolution":      "column age is of type long, and the source now sends string",
}

// respelled lists cells whose text in the event is not their value, worked out from the sample.
var respelled = map[string]map[string]string{
	"paimon/aliyun/table/event": {"create_time": "2024-11-15T08:58:34.000000Z"},
	"paimon/canal/table/alltype": {
		"_enum": "value1", "_set": "a,b", "_datetime6": "2023-03-23T14:30:05.123456", "_time": "10:13:23",
		"_bin":   "Ynl0ZXM=",
		"_point": "AAAAAAEBAAAAAAAAAAAA8D8AAAAAAADwPw==",
	},
	"paimon/debezium/table/schema/alltype": {
		"_date": "2023-03-23", "_datetime3": "2023-03-23T14:30:05.123000", "_timestamp": "2023-03-23T22:00:10.123456Z",
		"_time": "10:13:23",
	},
}

func TestPublicSamples(t *testing.T) {
	for sample, files := range corpusSamples(t) {
		t.Run(sample, func(t *testing.T) {
			format, options := "dataworks", events.Options{}
			for _, name := range formats {
				if strings.Contains(sample, name) {
					format = name
				}
			}
			// The samples have no Kafka keys, which is where Debezium names the key.
			if format == "debezium" {
				options.Key = list{map[bool]string{false: "id", true: "_id"}[strings.HasSuffix(sample, "alltype")]}
			}
			m, d, want := newMirror(options), newDecoder(t, events.Config{Format: format}), model{}
			for _, line := range sampleLines(t, files) {
				refused := len(m.rejects) + len(m.halts)
				m.feed(t, d, line)
				if len(m.rejects)+len(m.halts) == refused {
					want.apply(t, line, options.Key)
				}
			}
			if got := slices.Concat(m.rejects, m.halts); len(got) > 1 || (len(got) == 0) != (messages[sample] == "") ||
				!strings.Contains(strings.Join(got, ""), messages[sample]) {
				t.Errorf("got %q, want %q", got, messages[sample])
			}
			for table, wantRows := range want {
				compare(t, m, table, wantRows, respelled[sample])
			}
		})
	}
}

func sampleLines(t *testing.T, files []string) (lines []string) {
	for _, file := range files {
		content, err := fs.ReadFile(corpus, file)
		if err != nil {
			t.Fatal(err)
		}
		text := string(content)
		if strings.HasPrefix(text, "/*") {
			_, text, _ = strings.Cut(text, "*/")
		}
		lines = append(lines, strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })...)
	}
	return lines
}

// model applies events with encoding/json alone. Its rows are in the order of their last change.
type model map[string][]object

func (m model) apply(t *testing.T, line string, key []string) {
	var e struct {
		Table, Type, Op string
		OpType          string   `json:"op_type"`
		PKNames         []string `json:"pkNames"`
		PrimaryKeys     []string `json:"primary_keys"`
		KeyColumns      []string `json:"primary_key_columns"`
		Data            any
		Before, After   object
		Source          struct{ Table string }
		Payload         json.RawMessage
		Schema          struct {
			PrimaryKey []string
			Source     struct{ TableName string }
		}
	}
	for text := []byte(line); text != nil; text, e.Payload = e.Payload, nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&e); err != nil {
			t.Fatal(err)
		}
	}
	table := cmp.Or(e.Table[strings.IndexByte(e.Table, '.')+1:], e.Source.Table, e.Schema.Source.TableName)
	key = slices.Concat(key, e.PKNames, e.PrimaryKeys, e.KeyColumns, e.Schema.PrimaryKey)
	deletes, images := strings.HasPrefix(strings.ToLower(e.Type+e.Op+e.OpType), "d"), []any{e.Data}
	if several, ok := e.Data.([]any); ok {
		images = several
	} else if e.Data == nil && deletes {
		images = []any{e.Before}
	} else if e.Data == nil {
		images = []any{e.After}
	}
	for _, image := range images {
		given, row := image.(object), object{}
		if inner, ok := given["dataColumn"].(object); ok {
			given = inner
		}
		for name, value := range given {
			row[strings.ToLower(name)] = value
		}
		m[table] = slices.DeleteFunc(m[table], func(old object) bool {
			return len(key) > 0 && !slices.ContainsFunc(key, func(name string) bool { return old[name] != row[name] })
		})
		if !deletes && len(row) > 0 {
			m[table] = append(m[table], row)
		}
	}
}

func compare(t *testing.T, m *mirror, table string, want []object, respelled map[string]string) {
	if len(m.rows[table]) != len(want) {
		t.Fatalf("%s has %d rows, want %d", table, len(m.rows[table]), len(want))
	}
	for i, row := range want {
		for _, f := range m.tables[table].Schema.Fields {
			got, has := m.rows[table][i][f.ID]
			value := row[strings.ToLower(f.Name)]
			delete(row, strings.ToLower(f.Name))
			right := has == (value != nil) || f.Name == "_op"
			switch text := cmp.Or(respelled[f.Name], fmt.Sprint(value)); {
			case value == nil:
			case respelled[f.Name] != "" || f.Type.Kind == rows.String:
				right = got == text
			case f.Type.Kind <= rows.Decimal && f.Type.Kind != rows.Boolean:
				a, _ := new(big.Rat).SetString(got)
				b, _ := new(big.Rat).SetString(text)
				right = has && a.Cmp(b) == 0
			}
			if !right {
				t.Errorf("%s, row %d: %s is %q, want %v", table, i, f.Name, got, value)
			}
		}
		for name, value := range row {
			if value != nil {
				t.Errorf("%s has no column %s", table, name)
			}
		}
	}
}
