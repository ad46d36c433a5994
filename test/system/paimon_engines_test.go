//go:build realsystem && linux

package system

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"lakefeed/test/rig"
)

func (m *mirror) java(request rig.Request) {
	m.t.Helper()
	check(m.t, env.PaimonJava.Do(m.table, request))
}

func (m *mirror) javaWrites(rows ...string) {
	m.t.Helper()
	m.java(rig.Request{"action": "write", "rows": strings.Join(rows, "\n")})
}

// expectVersions checks that each reader, and lakefeed itself, has one row for each n, with the wanted v.
func (m *mirror) expectVersions(want []string) {
	m.t.Helper()
	type row struct {
		N int
		V string
	}
	results := map[string][]row{
		"lakefeed": decodeLines[row](m.t, m.run("table", "cat", m.table.Name, "--json", "--limit", "0")),
	}
	for _, reader := range m.readers {
		results[reader.Name()] = decode[row](m.t, reader.Scan(m.table, ""))
	}
	for name, rows := range results {
		got := make([]string, len(want))
		for _, r := range rows {
			got[r.N] += r.V
		}
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			m.t.Errorf("%s gave\n%q, want\n%q", name, got, want)
		}
	}
}

// takeTurns has lakefeed and Java write over each other's keys. A key that the
// two hashed, sorted or numbered differently would have two rows, or an old one.
func (m *mirror) takeTurns(key func(n int) string) {
	m.t.Helper()
	want := make([]string, 60)
	turn := func(every int, v string) (rows []string) {
		for n := 0; n < len(want); n += every {
			row := fmt.Sprintf(`{%s,"n":%d,"v":%q}`, key(n), n, v)
			want[n] = v
			if v == "" {
				row = fmt.Sprintf(`-{%s,"n":%d,"v":"gone"}`, key(n), n)
			}
			rows = append(rows, row)
		}
		return rows
	}
	m.change(turn(1, "ours")...)
	m.javaWrites(turn(2, "java")...)
	m.expectVersions(want)
	m.change(turn(3, "again")...)
	m.javaWrites(turn(7, "")...)
	m.java(rig.Request{"action": "compact"})
	m.change(turn(5, "")...)
	m.expectVersions(want)
	m.change(turn(4, "later")...)
	m.change(turn(1, "all")...)
	m.change(turn(11, "")...)
	m.expectHistory("compact", false)
	m.expectVersions(want)
}

func TestPaimonSharesOurTableWithJava(t *testing.T) {
	t.Parallel()
	m := newKeyedPaimon(t, "debezium", "name", "id", "day", "cents", "huge", "at", "raw", "odd")
	m.Lake["paimon"] = rig.Section{
		"bucket": 7, "num-sorted-run.compaction-trigger": 4, "num-sorted-run.stop-trigger": 4,
	}
	m.Columns = rig.Section{
		"types": rig.Section{
			"id":    "int",
			"day":   "date",
			"cents": "decimal(9,2)",
			"huge":  "decimal(30,2)",
			"at":    "timestamp",
			"raw":   "binary",
		},
	}
	m.takeTurns(func(n int) string {
		return fmt.Sprintf(
			`"name":%q,"id":%d,"day":"19%d-01-01","cents":"%d.25","huge":"%d.50","at":"19%d-01-01 00:00:00.00%04d",`+
				`"raw":"AP%02d","odd":%v`,
			strings.Repeat([]string{"z", "é", "Z"}[n%3], n%10), n%7-3, 40+n, n-30, (n-30)*128, 40+n, n*111, n, n%2 == 1)
	})
}

func TestPaimonTableThatJavaCreated(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{format: "debezium", lake: rig.Paimon})
	m.Lake["key"] = []string{"day", "tiny", "small", "id", "at"}
	m.java(rig.Request{
		"action":      "create",
		"key":         "day,tiny,small,id,at",
		"partitionBy": "day",
		"columns": `{"day":"INT","tiny":"TINYINT","small":"SMALLINT","id":"INT","at":"TIMESTAMP(3)",` +
			`"clock":"TIME(3)","tags":{"type":"ARRAY","element":"STRING"},` +
			`"n":"INT NOT NULL","v":"VARCHAR(20) NOT NULL"}`,
		"options": `{"bucket":"3","bucket-key":"small,at,tiny,id","num-sorted-run.compaction-trigger":"4",` +
			`"num-sorted-run.stop-trigger":"4"}`,
	})
	m.takeTurns(func(n int) string {
		return fmt.Sprintf(
			`"day":%d,"tiny":%d,"small":%d,"id":%d,"at":"1969-01-01 00:00:00.%03d","clock":"01:02:03.004","tags":["a"]`,
			n%2, n%5-2, 300-n*10, -n, n)
	})
}

func TestPaimonOffsetsOutliveJavasCommitsAndExpiry(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{lake: rig.Paimon})
	m.sendIDs(1, 2)
	m.catchUp()
	m.javaWrites(`{"id":100}`)
	m.java(rig.Request{"action": "addColumn", "name": "added"})
	m.javaWrites(`{"id":101,"added":"x"}`)
	m.java(rig.Request{"action": "expire"})
	m.expectHistory("append", true)
	m.sendIDs(3)
	m.catchUp()
	m.expectIDsOfBoth("", 1, 2, 3, 100, 101)

	// After a rollback the offsets follow the rows.
	before := m.snapshot()
	m.sendIDs(4)
	m.catchUp()
	m.java(rig.Request{"action": "rollback", "snapshot": strconv.FormatInt(before, 10)})
	m.sendIDs(5)
	m.catchUp()
	m.expectIDsOfBoth("", 1, 2, 3, 4, 5, 100, 101)
}

func TestPaimonExpiryKeepsJavasTagsAndPromotedFiles(t *testing.T) {
	t.Parallel()
	m := newKeyedPaimon(t, "debezium", "id")
	m.Lake["paimon"] = rig.Section{
		"bucket":                            1,
		"num-sorted-run.compaction-trigger": 3,
		"num-sorted-run.stop-trigger":       3,
		"snapshot.num-retained.min":         1,
		"snapshot.num-retained.max":         1,
	}
	m.change(`{"id":1}`)
	// Java moves a bucket's only file to the top level under its name.
	m.java(rig.Request{
		"action": "compact", "options": `{"snapshot.num-retained.max":"9","snapshot.num-retained.min":"9"}`,
	})
	m.change(`{"id":2}`)
	m.expectIDsOfBoth("", 1, 2)
	m.java(rig.Request{"action": "tag", "name": "early"})
	m.change(`-{"id":1}`, `{"id":3}`, `{"id":4}`)
	m.expectHistory("compact", true)
	m.expectIDsOfBoth("", 2, 3, 4)
	tagged := decode[struct{ ID int }](t, env.PaimonJava.Query(m.table,
		rig.Request{"action": "scan", "options": `{"scan.tag-name":"early"}`}))
	if len(tagged) != 2 || tagged[0].ID+tagged[1].ID != 3 {
		t.Errorf("the tag has %v, want ids 1 and 2", tagged)
	}
}

func TestPaimonRefusesOptionsThatItLacks(t *testing.T) {
	t.Parallel()
	for option, options := range map[string]string{
		"bucket=-1":                     `{}`,
		"merge-engine=partial-update":   `{"bucket":"1","merge-engine":"partial-update"}`,
		"deletion-vectors.enabled=true": `{"bucket":"1","deletion-vectors.enabled":"true"}`,
	} {
		m := newKeyedPaimon(t, "json", "id")
		m.java(rig.Request{
			"action": "create", "columns": `{"id":"BIGINT","v":"STRING"}`, "key": "id", "options": options,
		})
		m.sendIDs(1)
		m.expectFailure(m.launch(nil, "stream", "--until-caught-up"), option)
	}
}

func decodeLines[Row any](t *testing.T, lines string) (rows []Row) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var row Row
		check(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}
