//go:build realsystem && linux

package system

// With default settings, each of these streams gives a table that equals its source, or halts it and names a
// remedy, which the test then applies.

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"lakefeed/test/rig"
)

func TestTwoServersStayApart(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "debezium", func(m *mirror) {
		m.sendKeyed(m.put("c", 1, `"v":"eu"`), strings.Replace(m.put("c", 1, `"v":"us"`), `"eu"`, `"us"`, 1))
		m.expectHalt(`"us/` + m.Name + `.public.t": "{server}_{database}.{table}"`)
		m.Tables = rig.Section{"rename": rig.Section{"us/" + m.Name + ".public.t": "{server}_{database}.{table}"}}
		m.catchUp()
		m.expectRows(`{"id":1,"v":"eu"}`)
		m.expectRowsOf("us_"+m.table.Name, `{"id":1,"v":"us"}`)
	})
}

func TestKeyThatChangesBeforeTheFirstCommitMergesNoRows(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "debezium", func(m *mirror) {
		m.sendKeyed(m.put("c", 1, `"zone":"a"`), m.put("c", 2, `"zone":"a"`),
			m.event(`{"id":2}`, "d", `{"id":2,"zone":""}`, "null"),
			m.event(`{"id":1,"zone":"b"}`, "c", "null", `{"id":1,"zone":"b"}`))
		m.expectHalt(`set key: \[id, zone\] and remove the table`)
		m.Lake["key"] = []string{"id", "zone"}
		m.removeTable()
		m.catchUp()
		m.expectRows(`{"id":1,"zone":"a"}`, `{"id":1,"zone":"b"}`)
	})
}

func TestDeleteWithBlanksRemovesItsOwnRow(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "debezium", func(m *mirror) {
		m.Lake["key"] = []string{"code"}
		m.sendKeyed(m.put("c", 1, `"code":0`), m.put("c", 2, `"code":7`), m.put("c", 3, `"code":8`))
		m.catchUp()
		m.sendKeyed(m.event(`{"id":2}`, "d", `{"id":2,"code":0}`, "null"), m.put("u", 3, `"code":9`))
		m.catchUp()
		m.expectRows(`{"id":1,"code":0}`, `{"id":3,"code":9}`)
	})
}

func TestKeyDroppedAtTheSourceMergesNoRows(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "debezium", func(m *mirror) {
		m.sendKeyed(m.put("c", 1, `"v":1`), m.event("", "c", "null", `{"id":1,"v":2}`),
			m.event("", "c", "null", `{"id":1,"v":3}`))
		m.expectHalt("set mode: changeLog and remove the table")
		m.Mode = "changeLog"
		m.removeTable()
		m.catchUp()
		m.expectRows(`{"id":1,"v":1,"_op":"insert"}`, `{"id":1,"v":2,"_op":"insert"}`, `{"id":1,"v":3,"_op":"insert"}`)
	})
}

func TestRoutedShardsKeepTheirOwnRows(t *testing.T) {
	t.Parallel()
	const column = `"__dbz__physicalTableIdentifier"`
	onEachFormat(t, "debezium", func(m *mirror) {
		event := func(shard, op string, v int) string {
			return m.event(`{"id":1,`+column+`:"`+shard+`"}`, op, "null", fmt.Sprintf(`{"id":1,"v":%d}`, v))
		}
		m.sendKeyed(event("a", "c", 1), event("b", "c", 2), event("a", "u", 3))
		m.catchUp()
		m.expectRows(`{"id":1,"v":3,`+column+`:"a"}`, `{"id":1,"v":2,`+column+`:"b"}`)
	})
}

func TestLoneTombstoneDeletesAfterARestart(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "debezium", func(m *mirror) {
		m.sendKeyed(m.put("c", 1, `"v":1`), m.put("c", 2, `"v":2`))
		m.catchUp()
		m.sendKeyed(`{"id":1} =>`)
		m.catchUp()
		m.expectRows(`{"id":2,"v":2}`)
	})
}

func TestGoldenGateTakesItsKeyFromKafkas(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "ogg", func(m *mirror) {
		event := func(key, op, image string) string {
			return fmt.Sprintf(`%s => {"table":"%s.t","op_type":%q,%s}`, key, m.Name, op, image)
		}
		m.sendKeyed(event("1", "I", `"after":{"id":1,"a":5,"b":6}`), event("2", "I", `"after":{"id":2,"a":5,"b":6}`),
			event("1", "U", `"after":{"id":1,"a":7}`), event("2", "D", `"before":{"id":2}`))
		m.catchUp()
		m.expectRows(`{"id":1,"a":7,"b":6}`)
	})
}

func TestChangeThatDoesNotFitLeavesNoMadeUpRow(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "debezium", func(m *mirror) {
		m.sendKeyed(m.put("c", 1, `"text":"old text","n":1,"v":1`))
		m.catchUp()
		m.sendKeyed(m.put("u", 1, `"text":"new text","n":"many","v":2`),
			m.put("u", 1, `"text":`+toastPlaceholder+`,"n":3,"v":3`))
		m.expectHalt("offset 1", "onError: deadLetter")
		m.expectFailure(m.launch(nil, "verify"), "stopped at offset 1")
		m.OnError = "deadLetter"
		m.catchUp()
		m.expectRows(`{"id":1,"text":"old text","n":1,"v":1}`)
		m.Columns = rig.Section{"drop": []string{"n"}}
		m.run("dead-letters", "replay")
		m.expectRows(`{"id":1,"text":"new text","n":null,"v":3}`)
	})
}

func TestUnwrappedEventsAreApplied(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "json", func(m *mirror) {
		m.Lake["key"] = []string{"id"}
		row := func(id int, text, deleted string) string {
			return fmt.Sprintf(`{"id":%d} => {"id":%[1]d,"text":%s,"__deleted":%q}`, id, text, deleted)
		}
		m.sendKeyed(row(1, `"long"`, "false"), row(2, `"b"`, "false"), row(1, toastPlaceholder, "false"),
			row(2, `""`, "true"))
		m.catchUp()
		m.expectRows(`{"id":1,"text":"long","__deleted":"false"}`)
	})
}

func TestChangeLogStoresNoPlaceholder(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "debezium", func(m *mirror) {
		m.Mode = "changeLog"
		m.sendKeyed(m.put("c", 1, `"text":"long text"`), m.put("u", 1, `"text":`+toastPlaceholder))
		m.catchUp()
		m.expectRows(`{"id":1,"text":"long text","_op":"insert","_unchanged":null}`,
			`{"id":1,"text":null,"_op":"update","_unchanged":["text"]}`)
	})
}

func TestDroppedValuesAreNowhere(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "json", func(m *mirror) {
		m.Columns = rig.Section{"drop": []string{"user.email", "crad"}, "types": rig.Section{"user.age": "long"}}
		m.send(`{"n":1,"user":{"email":"secret","age":"7"}}`, `{"n":"x","user":{"email":"secret"}}`,
			`{"user":{"email":"secret`)
		m.expectFailure(m.launch(nil, "check"), "no record has crad,")
		daemon := m.launch(nil, "stream", "--until-caught-up")
		m.expectExit(daemon, 0)
		if !strings.Contains(daemon.Log(), "no record has crad,") {
			m.t.Errorf("the misspelt name is not reported: %s", daemon)
		}
		m.expectRows(`{"n":1,"user":{"age":7}}`)

		table := m.table
		table.Name = "dead_letters." + m.Name
		letters := decode[struct{ Value, Reason string }](m.t, m.readers[0].Scan(table, ""))
		for _, letter := range letters {
			value, err := base64.StdEncoding.DecodeString(letter.Value)
			check(m.t, err)
			if strings.Contains(string(value)+letter.Reason, "secret") {
				m.t.Errorf("a dead letter keeps the dropped value: %s", value)
			}
		}
		if len(letters) != 2 {
			m.t.Errorf("got %d dead letters, want 2", len(letters))
		}
	})
}

func TestRemovedTableIsNotBuiltFromWhatRetentionLeft(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "debezium", func(m *mirror) {
		m.sendKeyed(m.put("c", 1, `"v":1`), m.put("c", 2, `"v":2`))
		m.catchUp()
		m.expireBelow(1)
		m.removeTable()
		m.expectHalt("offsets 0-0", `offsets reset .* --to earliest`)
		m.run("offsets", "reset", "--pipeline", m.Name, "--to", "earliest")
		m.catchUp()
		m.expectRows(`{"id":2,"v":2}`)
	})
}

func TestCheckRefusesSettingsThatHaltAtTheFirstRecord(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "json", func(m *mirror) {
		m.send(`{"id":1,"seen":1700000000000}`)
		m.Lake["key"] = []string{"seen"}
		m.Columns = rig.Section{"types": rig.Section{"id": "long"}}
		m.run("check")
		m.Lake["partitionBy"] = []string{"zone"}
		m.expectFailure(m.launch(nil, "check"), "zone")
	})
}
