package events

import (
	"bytes"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/internal/grid"
	"lakefeed/formats/json/jsonscan"
)

// maxEventForms is more than a table's inserts, updates and deletes need, each within a transaction and without.
const maxEventForms = 8

// likeEvents is the fast path's part for Debezium: the forms that a table's events have had. Inserts, updates and
// deletes come mixed, so a run takes records of several forms.
type likeEvents struct {
	// The forms hold for one binding and source, and for new rows with these members.
	root    *binding
	source  string
	members []string
	forms   []eventForm
}

// eventForm is a stencil, and what its values are, by their places.
type eventForm struct {
	stencil grid.Stencil
	deletes bool
	op      int
	// fields go with the new row's members. Spare values are only checked.
	fields, spare []int
	// keys pairs the old row's key with the new one's. A change of key is left to the general path.
	keys [][2]int
}

func (l *likeEvents) size() (size int) {
	for i := range l.forms {
		f := &l.forms[i]
		size += f.stencil.Size() + 8*(cap(f.fields)+cap(f.spare))
	}
	return size
}

// applyLikeEvents learns the form of the event just applied. Only a new row starts a run, as it shows that the
// table takes such rows as they are.
func (d *Decoder) applyLikeEvents(t *target) {
	l, row := &t.like, d.event.Rows[0]
	if row.Before != nil && !row.Before.Flat() || slices.Contains(t.plan.metadata, metaSourceTimestamp) {
		return
	}
	current := l.root == t.root && l.source == string(d.source)
	if d.event.Op == envelopes.Delete {
		if current && row.Before != nil && len(t.plan.key) > 0 && t.options.Mode != SoftDelete {
			d.learnForm(t)
		}
		return
	}
	if !row.After.Flat() {
		return
	}
	if !current || !slices.EqualFunc(l.members, row.After[1:], func(name string, n jsonscan.Node) bool { return name == n.Name.Text }) {
		*l = likeEvents{root: t.root, source: string(d.source)}
		for member := range row.After.Children() {
			l.members = append(l.members, member.Name())
		}
	}
	d.learnForm(t)
	d.applyRuns(t, d.cutEvents)
}

func (d *Decoder) learnForm(t *target) {
	l, e, record := &t.like, &d.event, d.record().Value
	deletes := e.Op == envelopes.Delete
	if slices.ContainsFunc(l.forms, func(f eventForm) bool { return f.deletes == deletes && d.like.grid.Cut(&f.stencil, record) }) {
		return
	}
	values, op := e.Varying()
	places := make(map[*jsonscan.Name]int, len(values))
	for place, value := range values {
		places[value.Name] = place
	}
	form := eventForm{deletes: deletes, op: op}
	for i, name := range l.members {
		place := grid.Absent
		if !deletes {
			place = places[e.Rows[0].After[1+i].Name]
		}
		if s := t.root.slotNamed(name); s != nil && s.isKey {
			switch old := memberFold(e.Rows[0].Before, s.field.Name); {
			case old == nil && deletes:
				return
			case deletes:
				place = places[old[0].Name]
			case old != nil:
				form.keys = append(form.keys, [2]int{places[old[0].Name], place})
			}
		}
		form.fields = append(form.fields, place)
	}
	picked := slices.Sorted(slices.Values(form.fields))
	for place := range values {
		if _, found := slices.BinarySearch(picked, place); !found {
			form.spare = append(form.spare, place)
		}
	}
	form.stencil.LearnAround(record, values)
	if len(l.forms) == maxEventForms {
		l.forms = nil
	}
	// Deletes are tried last: they are rarer, and start as an update does.
	if l.forms = append(l.forms, form); !deletes {
		last := len(l.forms) - 1
		l.forms[0], l.forms[last] = l.forms[last], l.forms[0]
	}
}

func (d *Decoder) cutEvents(t *target) {
	l := &d.like
	l.grid.BeginPicks(len(t.like.members))
	for i := d.index + 1; i < len(d.chunk.Records) && !l.grid.Full(); i++ {
		r := &d.chunk.Records[i]
		if r.Value == nil && len(l.rows) > 0 && l.rows[len(l.rows)-1] == (likeRow{i - 1, envelopes.Delete}) && bytes.Equal(r.Key, d.chunk.Records[i-1].Key) {
			continue // the delete's tombstone
		}
		if len(r.Key)+len(r.Value) > d.config.MaxRecordBytes {
			break
		}
		op := l.addEvent(t.like.forms, r.Value)
		if op == envelopes.None {
			break
		}
		l.rows = append(l.rows, likeRow{i, op})
	}
	l.singleOutPlaceholders()
}

// addEvent returns None for a record that is left to the general path.
func (l *likeRecords) addEvent(forms []eventForm, record []byte) envelopes.Op {
	for i := range forms {
		f := &forms[i]
		if !l.grid.Cut(&f.stencil, record) {
			continue
		}
		op := envelopes.None
		if text := l.grid.Value(f.op); len(text) == 3 && text[0] == '"' {
			op = envelopes.DebeziumOp(text[1:2])
		}
		if op == envelopes.None || op == envelopes.Truncate || f.deletes != (op == envelopes.Delete) {
			continue
		}
		for _, pair := range f.keys {
			if !bytes.Equal(l.grid.Value(pair[0]), l.grid.Value(pair[1])) {
				return envelopes.None
			}
		}
		if !l.grid.Valid(f.spare, l.isScalar) {
			return envelopes.None
		}
		l.grid.Pick(f.fields)
		return op
	}
	return envelopes.None
}

func (l *likeRecords) isScalar(cell []byte) bool {
	v, err := l.parser.ParseMember(cell)
	return err == nil && v.Kind() < jsonscan.Array
}
