//go:build realsystem && linux

package system

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakefeed/test/rig"
)

const toastPlaceholder = `"__debezium_unavailable_value"`

// onEachFormat runs a test in each table format, on the local disk and with a reader that needs no JVM.
// The source table t of the test's database is mirrored as m.table.
func onEachFormat(t *testing.T, format string, test func(*mirror)) {
	for _, lake := range []string{"iceberg", rig.Paimon, "hudi"} {
		t.Run(lake, func(t *testing.T) { test(newMirrorOfFormat(t, setup{format: format}, lake)) })
	}
}

func newMirrorOfFormat(t *testing.T, s setup, lake string) *mirror {
	s.warehouse = env.OnDisk
	if lake == rig.Paimon {
		s.lake = lake
	}
	m := newMirror(t, s)
	m.readers = m.readers[:1]
	if lake == "hudi" {
		m.Lake["format"] = lake
		m.Lake["hudi"] = rig.Section{"version": 6}
		m.readers = []rig.Reader{env.Hudi.Rust}
	}
	if s.format != "json" {
		delete(m.Lake, "table")
		m.table.Name = m.Name + ".t"
	}
	return m
}

// event returns a Debezium event of the table t, as "key => value".
func (m *mirror) event(key, op, before, after string) string {
	source := fmt.Sprintf(`{"connector":"postgresql","name":"eu","db":%q,"schema":"public","table":"t"}`, m.Name)
	return fmt.Sprintf(`%s => {"before":%s,"after":%s,"source":%s,"op":%q}`, key, before, after, source, op)
}

// put returns an insert or an update of the row with an id, and these other members.
func (m *mirror) put(op string, id int, members string) string {
	return m.event(fmt.Sprintf(`{"id":%d}`, id), op, "null", fmt.Sprintf(`{"id":%d,%s}`, id, members))
}

func splitRecord(text string) (key, value []byte) {
	before, after, _ := strings.Cut(text, " =>")
	if before != "" {
		key = []byte(before)
	}
	if after != "" {
		value = []byte(after[1:])
	}
	return key, value
}

// sendKeyed produces records that are formatted "key => value". Either may be empty.
func (m *mirror) sendKeyed(texts ...string) {
	m.t.Helper()
	var records []*kgo.Record
	for _, text := range texts {
		records = append(records, kgo.KeySliceRecord(splitRecord(text)))
	}
	check(m.t, m.topic.Send(records...))
}

// expectHalt runs until caught up, which must fail with a message that matches each pattern.
func (m *mirror) expectHalt(patterns ...string) {
	m.t.Helper()
	m.expectFailure(m.launch(nil, "stream", "--until-caught-up"), patterns...)
}

// expectRowsOf is expectRows for another table of the warehouse.
func (m *mirror) expectRowsOf(name string, objects ...string) {
	m.t.Helper()
	other := *m
	other.table.Name = name
	other.expectRows(objects...)
}

func (m *mirror) removeTable() {
	m.t.Helper()
	check(m.t, os.RemoveAll(strings.TrimPrefix(m.table.Location(), "file://")))
}

// expireBelow does what retention does to the first partition.
func (m *mirror) expireBelow(offset int64) {
	m.t.Helper()
	var below kadm.Offsets
	below.AddOffset(m.topic.Name, 0, offset, -1)
	deleted, err := env.Kafka.Admin.DeleteRecords(context.Background(), below)
	check(m.t, err)
	check(m.t, deleted.Error())
}
