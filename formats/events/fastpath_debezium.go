package events

import (
	"bytes"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/internal/grid"
	"lakefeed/formats/json/jsonscan"
)

// maxEventTemplates is more than a table's inserts, updates and deletes need, each within a transaction and without.
const maxEventTemplates = 8

// eventTemplates are the layouts that a table's Debezium events have had. Inserts, updates and deletes come mixed,
// so one grid takes records of several layouts.
type eventTemplates struct {
	// The templates are valid for this binding and source ID, and for new rows with these members.
	root    *binding
	source  string
	members []string
	known   []eventTemplate
}

// eventTemplate is one layout, and what its values mean. Each int is the index of a value in the template.
type eventTemplate struct {
	template grid.Template
	deletes  bool
	opIndex  int
	// fields has the value for each member of the new row, or grid.Absent.
	fields []int
	// unused values are only checked to be valid JSON.
	unused []int
	// keyPairs has each key column's old and new value. If they differ, the record is left to the general path.
	keyPairs [][2]int
}

func (l *eventTemplates) size() (size int) {
	for i := range l.known {
		f := &l.known[i]
		size += f.template.Size() + 8*(cap(f.fields)+cap(f.unused))
	}
	return size
}

// decodeSimilarEvents learns the layout of the event just applied, and decodes the next ones. A delete is learnt but
// starts no grid: only an insert or an update shows that the table takes such rows without a schema change.
func (d *Decoder) decodeSimilarEvents(t *tableBuffer) {
	templates := &t.templates
	row := d.event.Rows[0]
	if (row.Before != nil && !row.Before.IsFlatObject()) || slices.Contains(t.plan.metadata, metaSourceTimestamp) {
		return
	}
	isCurrent := templates.root == t.root && templates.source == string(d.sourceID)
	if d.event.Op == envelopes.Delete {
		if isCurrent && row.Before != nil && len(t.plan.key) > 0 && t.options.Mode != SoftDelete {
			d.learnTemplate(t)
		}
		return
	}
	if !row.After.IsFlatObject() {
		return
	}
	if !isCurrent || !hasMembers(row.After, templates.members) {
		*templates = eventTemplates{root: t.root, source: string(d.sourceID)}
		for member := range row.After.Children() {
			templates.members = append(templates.members, member.Name())
		}
	}
	d.learnTemplate(t)
	d.decodeGrids(t, d.fillGridWithEvents)
}

// learnTemplate adds the current record's layout to the table's templates, unless it is there already.
func (d *Decoder) learnTemplate(t *tableBuffer) {
	templates := &t.templates
	deletes := d.event.Op == envelopes.Delete
	for i := range templates.known {
		known := &templates.known[i]
		if known.deletes == deletes && d.fastPath.grid.Match(&known.template, d.record().Value) {
			return
		}
	}
	learnt, ok := d.newEventTemplate(t)
	if !ok {
		return
	}
	if len(templates.known) == maxEventTemplates {
		templates.known = nil
	}
	templates.known = append(templates.known, learnt)
	// Deletes are tried last: they are rarer, and start as an update does.
	if !deletes {
		last := len(templates.known) - 1
		templates.known[0], templates.known[last] = templates.known[last], templates.known[0]
	}
}

// newEventTemplate returns the current record's layout. It reports false for a delete that lacks a key column.
func (d *Decoder) newEventTemplate(t *tableBuffer) (eventTemplate, bool) {
	row := d.event.Rows[0]
	deletes := d.event.Op == envelopes.Delete
	values, opIndex := d.event.VariableScalars()
	// The parser has one Name for each path in the document, so a Name identifies a value.
	indexOf := make(map[*jsonscan.Name]int, len(values))
	for i, value := range values {
		indexOf[value.Name] = i
	}
	learnt := eventTemplate{deletes: deletes, opIndex: opIndex}
	for i, name := range t.templates.members {
		index := grid.Absent
		if !deletes {
			index = indexOf[row.After[1+i].Name]
		}
		if s := t.root.slotNamed(name); s != nil && s.isKey {
			switch old := memberFold(row.Before, s.field.Name); {
			case old == nil && deletes:
				return eventTemplate{}, false
			case deletes:
				index = indexOf[old[0].Name]
			case old != nil:
				learnt.keyPairs = append(learnt.keyPairs, [2]int{indexOf[old[0].Name], index})
			}
		}
		learnt.fields = append(learnt.fields, index)
	}
	used := slices.Sorted(slices.Values(learnt.fields))
	for i := range values {
		if _, isUsed := slices.BinarySearch(used, i); !isUsed {
			learnt.unused = append(learnt.unused, i)
		}
	}
	learnt.template.LearnAround(d.record().Value, values)
	return learnt, true
}

// fillGridWithEvents adds events, until one matches none of the table's templates.
func (d *Decoder) fillGridWithEvents(t *tableBuffer) {
	f := &d.fastPath
	f.grid.BeginSelected(len(t.templates.members))
	for i := d.index + 1; i < len(d.chunk.Records) && !f.grid.Full(); i++ {
		r := &d.chunk.Records[i]
		followsDelete := r.Value == nil && len(f.rows) > 0 && f.rows[len(f.rows)-1] == gridRow{i - 1, envelopes.Delete}
		if followsDelete && bytes.Equal(r.Key, d.chunk.Records[i-1].Key) {
			continue // the delete's tombstone
		}
		if len(r.Key)+len(r.Value) > d.config.MaxRecordBytes {
			break
		}
		op := f.addEvent(t.templates.known, r.Value)
		if op == envelopes.None {
			break
		}
		f.rows = append(f.rows, gridRow{i, op})
	}
	f.markPlaceholders()
}

// addEvent adds a record to the grid and returns its operation, or None if it needs the general path.
func (f *fastPath) addEvent(templates []eventTemplate, record []byte) envelopes.Op {
	for i := range templates {
		t := &templates[i]
		if !f.grid.Match(&t.template, record) {
			continue
		}
		op := envelopes.None
		if text := f.grid.Value(t.opIndex); len(text) == 3 && text[0] == '"' {
			op = envelopes.DebeziumOp(text[1:2])
		}
		if op == envelopes.None || op == envelopes.Truncate || t.deletes != (op == envelopes.Delete) {
			continue
		}
		for _, pair := range t.keyPairs {
			if !bytes.Equal(f.grid.Value(pair[0]), f.grid.Value(pair[1])) {
				return envelopes.None
			}
		}
		if !f.grid.CheckValues(t.unused, f.isScalar) {
			return envelopes.None
		}
		f.grid.AddSelected(t.fields)
		return op
	}
	return envelopes.None
}

func (f *fastPath) isScalar(cell []byte) bool {
	v, err := f.parser.ParseMember(cell)
	return err == nil && v.Kind() < jsonscan.Array
}
