//go:build realsystem && linux

package system

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefeed/lake"
	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

func TestPaimonSurvivesKills(t *testing.T) {
	m := newMirror(t, setup{format: "debezium", lake: rig.Paimon, partitions: 6})
	m.Lake["paimon"] = rig.Section{"snapshot.num-retained.max": 10}
	events, kills := killTestSize()
	surviveKills(m, events, kills)
	m.expectHistory("compact", true)
}

func TestPaimonAppendsSurviveKills(t *testing.T) {
	surviveKills(newMirror(t, setup{lake: rig.Paimon, partitions: 3}), 160_000, 8)
}

func TestPaimonReadersGiveTheModel(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setup
		partitionBy []string
		rounds      int
	}{
		"keyed":  {setup{format: "debezium", warehouse: env.OnDisk}, nil, 6},
		"moving": {setup{format: "debezium"}, []string{"region"}, 4},
		"append": {setup{warehouse: env.OnDisk}, []string{"channel"}, 23},
	} {
		t.Run(name, func(t *testing.T) {
			c.lake = rig.Paimon
			m := newMirror(t, c.setup)
			m.Lake["paimon"] = rig.Section{
				"bucket":                            2,
				"num-sorted-run.compaction-trigger": 4,
				"num-sorted-run.stop-trigger":       4,
				"manifest.merge-min-count":          4,
				"snapshot.num-retained.min":         2,
				"snapshot.num-retained.max":         20,
			}
			if c.format != "" {
				m.Lake["paimon"].(rig.Section)["snapshot.num-retained.max"] = 4
			}
			if c.partitionBy != nil {
				m.Lake["partitionBy"] = c.partitionBy
			}
			m.generate(2000)
			m.catchUp()
			m.expectModelWithFilters()
			daemon := m.start()
			for range c.rounds {
				m.generate(300)
				m.awaitCommitted(daemon)
			}
			m.terminate(daemon)
			m.generate(300)
			m.catchUp()
			m.expectHistory("compact", true)
			m.expectModelWithFilters()
		})
	}
}

// expectHistory checks that a retained snapshot has an operation, and whether the first has expired.
func (m *mirror) expectHistory(operation string, expired bool) {
	m.t.Helper()
	var shown struct{ Snapshots []lake.Snapshot }
	check(m.t, json.Unmarshal([]byte(m.run("table", "show", m.table.Name, "--json")), &shown))
	hasOperation := func(s lake.Snapshot) bool { return s.Operation == operation }
	if !slices.ContainsFunc(shown.Snapshots, hasOperation) || (shown.Snapshots[0].ID != "1") != expired {
		m.t.Errorf("want a snapshot of kind %s and expired=%v, but the history is %+v",
			operation, expired, shown.Snapshots)
	}
}

// expectModelWithFilters filters on the key, on values and on partitions, all of which readers prune by.
func (m *mirror) expectModelWithFilters() {
	m.t.Helper()
	m.expectModel(m.readers...)
	var some workload.Row
	for id, found := int64(500), false; !found; id++ {
		some, found = m.stream.Row(id)
	}
	for filter, passes := range map[string]func(workload.Row) bool{
		fmt.Sprint("id = ", some.ID): func(r workload.Row) bool { return r.ID == some.ID },
		"id >= 1000":                 func(r workload.Row) bool { return r.ID >= 1000 },
		"price < 3.5":                func(r workload.Row) bool { return r.Price < 3.5 },
		"note >= wrap w":             func(r workload.Row) bool { return r.Note >= "wrap w" },
		"region = eu-west":           func(r workload.Row) bool { return r.Region == "eu-west" },
		"channel >= store":           func(r workload.Row) bool { return r.Channel >= "store" },
	} {
		var want []int64
		for id, seen := int64(1), 0; seen < m.stream.Len(); id++ {
			if row, exists := m.stream.Row(id); exists {
				seen++
				if passes(row) {
					want = append(want, id)
				}
			}
		}
		m.expectIDsOfBoth(filter, want...)
	}
}

func (m *mirror) expectIDsOfBoth(filter string, want ...int64) {
	m.t.Helper()
	for _, reader := range m.readers {
		m.expectIDs(reader, filter, want)
	}
}

func newKeyedPaimon(t *testing.T, format string, key ...string) *mirror {
	m := newMirror(t, setup{format: format, lake: rig.Paimon, warehouse: env.OnDisk})
	m.Lake["key"] = key
	return m
}

// change sends rows as Debezium events. One that starts with "-" is a delete.
func (m *mirror) change(rows ...string) {
	m.t.Helper()
	for _, row := range rows {
		if before, deleted := strings.CutPrefix(row, "-"); deleted {
			m.send(`{"op":"d","before":` + before + `}`)
		} else {
			m.send(`{"op":"u","after":` + row + `}`)
		}
	}
	m.catchUp()
}

func TestPaimonTypes(t *testing.T) {
	t.Parallel()
	m := newKeyedPaimon(t, "json", "id")
	m.Columns = rig.Section{"types": rig.Section{
		"id":      "int",
		"small":   "int",
		"real":    "float",
		"cents":   "decimal(9,2)",
		"sum":     "decimal(18,3)",
		"huge":    "decimal(38,10)",
		"day":     "date",
		"clock":   "time",
		"local":   "timestamp",
		"instant": "timestamptz",
		"raw":     "binary",
		"token":   "uuid",
		"counts":  "map<string, long>",
	}}
	full := `{"id":-1,"small":-7,"real":1.5,"cents":"-12.34","sum":"5.001",` +
		`"huge":"-1234567890123456789012345678.0123456789","day":"1969-12-31",` +
		`"clock":"23:59:59.000001","local":"1969-12-31T23:59:59.999999","instant":"2024-02-29T12:00:00.000001Z",` +
		`"raw":"AP8=",` +
		`"token":"123e4567-e89b-12d3-a456-426614174000","counts":%s,"paid":true,"ratio":-0.25,"name":"Zoë 陈",` +
		`"buyer":{"home":{"zip":10115}},"lines":[null,{"sku":"x"}],"grid":[[1],[],null]}`
	m.send(fmt.Sprintf(full, `{"a":1}`), `{"id":2}`)
	m.catchUp()
	m.expectRows(fmt.Sprintf(full, `[{"key":"a","value":1}]`),
		`{"id":2,"small":null,"real":null,"cents":null,"sum":null,"huge":null,"day":null,"clock":null,"local":null,`+
			`"instant":null,"raw":null,`+
			`"token":null,"counts":null,"paid":null,"ratio":null,"name":null,"buyer":null,"lines":null,"grid":null}`)
	for _, filter := range []string{
		"id < 0", "small = -7", "real = 1.5", "cents = -12.34", "sum = 5.001",
		"huge = -1234567890123456789012345678.0123456789", "day = 1969-12-31",
		"local = 1969-12-31 23:59:59.999999", "paid = true", "ratio = -0.25", "name = Zoë 陈",
	} {
		m.expectIDsOfBoth(filter, -1)
	}
	m.expectIDsOfBoth("name is null", 2)
}

func TestPaimonSchemaEvolves(t *testing.T) {
	t.Parallel()
	m := newKeyedPaimon(t, "canal", "id")
	m.Lake["paimon"] = rig.Section{
		"bucket": 1, "num-sorted-run.compaction-trigger": 4, "num-sorted-run.stop-trigger": 4,
	}
	put := func(types, rows string) {
		m.send(`{"database":"d","table":"t","type":"INSERT","isDdl":false,"pkNames":["id"],"mysqlType":` + types +
			`,"data":[` + rows + `]}`)
		m.catchUp()
	}
	put(`{"id":"int","n":"int","a":"text"}`, `{"id":"-1","n":"1","a":"x"},{"id":"-2","n":"2","a":"y"}`)
	m.send(`{"database":"d","table":"t","type":"ALTER","isDdl":true,"sql":"ALTER TABLE t RENAME COLUMN a TO b"}`)
	const wider = `{"id":"bigint","n":"bigint","b":"text","c":"double"}`
	put(wider, `{"id":"-2","n":"5000000000","b":"z","c":"0.5"}`)
	want := []string{`{"id":-1,"n":1,"b":"x","c":null}`, `{"id":-2,"n":5000000000,"b":"z","c":0.5}`}
	expect := func() {
		m.expectRows(want...)
		m.expectIDsOfBoth("b = x", -1)
		m.expectIDsOfBoth("n >= 2", -2)
		m.expectIDsOfBoth("c is null", -1)
	}
	expect()
	put(wider, `{"id":"3","n":"0","b":"w","c":"1"}`)
	put(wider, `{"id":"3","n":"0","b":"w","c":"2"}`)
	m.expectHistory("compact", false)
	want = append(want, `{"id":3,"n":0,"b":"w","c":2}`)
	expect()

	m.send(`{"database":"d","table":"t","type":"TRUNCATE","isDdl":true,"sql":"TRUNCATE TABLE t"}`)
	put(wider, `{"id":"4","n":"4","b":"v","c":"4"}`)
	m.expectRows(`{"id":4,"n":4,"b":"v","c":4}`)
}

func TestPaimonPartitionFolders(t *testing.T) {
	t.Parallel()
	m := newKeyedPaimon(t, "json", "id")
	m.Lake["partitionBy"] = []string{"day", "place"}
	m.Columns = rig.Section{"types": rig.Section{"day": "date"}}
	places := []string{`"plain"`, `"a/b=c%: é#"`, `""`, `" "`, `null`}
	for id, place := range places {
		m.send(fmt.Sprintf(`{"id":%d,"day":"2024-01-31","place":%s}`, id, place))
	}
	m.catchUp()
	m.expectIDs(env.PaimonJava, "", idRange(0, 5))
	m.expectIDs(env.PaimonJava, "place = a/b=c%: é#", []int64{1})
	m.expectIDs(env.PaimonJava, "place is null", []int64{4})
	m.expectIDsOfBoth("place = plain", 0)
}

func TestPaimonChangelogCanBeFollowed(t *testing.T) {
	t.Parallel()
	m := newKeyedPaimon(t, "debezium", "id")
	m.Lake["paimon"] = rig.Section{
		"bucket": 1, "num-sorted-run.compaction-trigger": 2, "num-sorted-run.stop-trigger": 2,
	}
	m.change(`{"id":1,"v":"a"}`, `{"id":2,"v":"b"}`)
	m.change(`{"id":1,"v":"c"}`)
	m.change(`-{"id":2}`)
	m.expectHistory("compact", false)
	got := fmt.Sprint(decode[struct {
		Rowkind string
		ID      int
		V       string
	}](t, env.PaimonJava.Query(m.table, rig.Request{"action": "follow"})))
	if want := "[{+I 1 a} {+I 2 b} {+I 1 c} {-D 2 }]"; got != want {
		t.Errorf("got the changes %s, want %s", got, want)
	}
}

func TestPaimonJoinsTheRunsOfALargeCommit(t *testing.T) {
	m := newMirror(t, setup{format: "debezium", lake: rig.Paimon, partitions: 2})
	m.Memory = "64MiB"
	m.Commit["interval"] = "1h"
	m.Lake["paimon"] = rig.Section{"bucket": 1}
	m.generate(2000)
	m.catchUp()
	m.generate(400_000)
	m.catchUp()
	var shown struct{ Snapshots []lake.Snapshot }
	check(t, json.Unmarshal([]byte(m.run("table", "show", m.table.Name, "--json")), &shown))
	if len(shown.Snapshots) != 2 || shown.Snapshots[1].AddedFiles > 3 {
		t.Errorf("want a second commit of few files, but the history is %+v", shown.Snapshots)
	}
	m.expectModelWithFilters()
}

func TestPaimonBatchJobs(t *testing.T) {
	t.Parallel()
	j := newJobs(t)
	m := &mirror{
		t: t,
		table: rig.Table{
			Warehouse: &rig.Warehouse{URL: "file://" + j.dir + "/lake"}, Name: "shop.orders", Format: rig.Paimon,
		},
	}
	load := func(mode, csv string) {
		j.put("in.csv", csv)
		j.run(step("oss", `"datasource": "disk", "object": "in.csv"`),
			step("paimon", `"datasource": "disk", "warehouse": "lake", "table": "shop.orders",
			"writeMode": "`+mode+`", "key": ["id"], "partitionBy": ["region"],
				 "column": [{"name": "id", "type": "long"}, "region"], "paimon": {"bucket": 2}`))
	}
	load("append", "1,east\n2,east\n")
	load("upsert", "2,west\n3,west\n")
	m.expectRows(`{"id":1,"region":"east"}`, `{"id":2,"region":"west"}`, `{"id":3,"region":"west"}`)
	load("overwrite", "4,north\n")
	m.expectRows(`{"id":4,"region":"north"}`)
}
