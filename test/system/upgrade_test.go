//go:build realsystem && linux

package system

import (
	"strings"
	"sync"
	"testing"

	"lakefeed/test/rig"
)

// firstRelease wrote version 1 of the stored formats.
var firstRelease = sync.OnceValues(func() (string, error) { return rig.BuildRelease(env.Dir, "e44cf8d") })

func (m *mirror) catchUpWithFirstRelease() {
	m.t.Helper()
	binary, err := firstRelease()
	check(m.t, err)
	config, err := m.Write(env.Dir)
	check(m.t, err)
	process, err := env.StartBinary(binary, nil, "stream", "--until-caught-up", "-c", config)
	check(m.t, err)
	m.t.Cleanup(process.Kill)
	m.expectExit(process, 0)
}

func TestUpgradeGoesOnFromTablesAndDeadLetters(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "debezium", func(m *mirror) {
		logged := func(members string) string {
			return strings.Replace(m.event("", "c", "null", "{"+members+"}"), `"table":"t"`, `"table":"log"`, 1)
		}
		old := `"text":"old text","n":1,"v":1`
		m.sendKeyed(m.put("c", 1, old), m.put("c", 2, old), m.put("c", 3, old), m.put("c", 4, old), logged(`"n":1`))
		m.catchUpWithFirstRelease()
		// The release keeps the unconvertible records as dead letters, and fills row 2 from before its own.
		unconvertible := `"text":"new text","n":"many","v":2`
		m.sendKeyed(m.put("u", 1, unconvertible), m.put("u", 2, unconvertible),
			m.put("u", 2, `"text":`+toastPlaceholder+`,"n":3,"v":3`),
			" => garbage")
		m.catchUpWithFirstRelease()

		m.run("check")
		m.run("verify")
		m.sendKeyed(m.put("u", 3, `"text":`+toastPlaceholder+`,"n":4,"v":4`),
			m.event(`{"id":4}`, "d", `{"id":4}`, "null"),
			logged(`"n":1`))
		m.catchUp()
		m.run("verify")
		if letters := m.run("dead-letters", "ls", "--json"); strings.Count(letters, "\n") != 3 {
			m.t.Errorf("want the release's three dead letters, but got %s", letters)
		}

		m.sendKeyed(m.put("u", 1, `"text":`+toastPlaceholder+`,"n":5,"v":5`))
		m.expectHalt("change at offset 5 is a dead letter", "dead-letters replay")
		m.Columns = rig.Section{"drop": []string{"n"}}
		m.run("dead-letters", "replay")
		m.catchUp()
		m.expectRows(`{"id":1,"text":"new text","n":null,"v":5}`, `{"id":2,"text":"new text","n":3,"v":3}`,
			`{"id":3,"text":"old text","n":4,"v":4}`)
		m.expectRowsOf(m.Name+".log", `{"n":1,"_op":"insert"}`, `{"n":1,"_op":"insert"}`)
	})
}

func TestUpgradeKnowsTheSourcesOfStoredTables(t *testing.T) {
	t.Parallel()
	onEachFormat(t, "debezium", func(m *mirror) {
		m.sendKeyed(m.put("c", 1, `"v":1`), m.put("c", 2, `"v":2`))
		m.catchUpWithFirstRelease()
		m.sendKeyed(`{"id":1} =>`)
		m.catchUp()
		m.sendKeyed(strings.Replace(m.put("c", 2, `"v":3`), "public", "archive", 1))
		m.expectHalt("would both go to it")
		m.expectRows(`{"id":2,"v":2}`)
	})
}
