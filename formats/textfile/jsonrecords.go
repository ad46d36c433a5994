package textfile

import (
	"errors"
	"fmt"

	"lakefeed/formats/jsonscan"
	"lakefeed/formats/rows"
)

// keys finds the columns that a record's members fill.
type keys struct {
	parser jsonscan.Parser
	// recent has the key last seen at each place in a record, so that a run of
	// like records needs no look-up. known has the others.
	recent []*key
	known  map[*jsonscan.Name]*key
	// nodes has, for each column, where its value starts in the record, or 0.
	nodes []int
}

type key struct {
	name *jsonscan.Name
	// The columns of this very name, and those of it in another letter case.
	exact, folded []int
}

const mostKnownKeys = 1 << 16

func (w *worker) readJSONLines() (err error) {
	eachLine(w.text, []byte(w.dialect.LineEnd), func(start int, line []byte) {
		// Only a file's last line can lack a line end.
		if start+len(line) == len(w.text) && line[0] == '{' {
			if size, _ := valueSize(line); size == 0 {
				err = atLine(w.lineAt(start), errCutOff)
			}
		}
		w.readJSON(start, line)
	})
	return err
}

func (w *worker) readJSON(start int, raw []byte) { w.finish(start, raw, w.readRecord(raw)) }

func (w *worker) readRecord(raw []byte) error {
	value, err := w.keys.parser.Parse(raw)
	if err != nil {
		return fmt.Errorf("invalid JSON %w", err)
	}
	isObject := value.Kind() == jsonscan.Object
	if isObject {
		if err := w.findMembers(value); err != nil {
			return err
		}
	}
	for i := range w.targets {
		t, c := &w.targets[i], &w.columns[i]
		switch {
		case t.isConstant:
			err = t.Append(c, &t.Type, t.constant)
		case w.options.Columns[i].Index == 0 && t.Kind == rows.String:
			c.AppendBytes(raw)
		case w.options.Columns[i].Index == 0:
			err = t.AppendJSON(c, &t.Type, value)
		case !isObject:
			return errors.New("the record is not a JSON object, so it has no keys")
		case w.keys.nodes[i] == 0:
			c.AppendNull()
		default:
			err = t.AppendJSON(c, &t.Type, value.At(w.keys.nodes[i]))
		}
		if err != nil {
			return inColumn(w.schema.Fields[i].Name, err)
		}
	}
	return nil
}

func (w *worker) findMembers(object jsonscan.Value) error {
	k := &w.keys
	k.nodes = append(k.nodes[:0], make([]int, len(w.targets))...)
	for place, at := 0, 1; at < len(object); place, at = place+1, at+1+int(object[at].Inner) {
		if place == len(k.recent) {
			k.recent = append(k.recent, w.lookUp(object[at].Name))
		} else if k.recent[place].name != object[at].Name {
			k.recent[place] = w.lookUp(object[at].Name)
		}
		key := k.recent[place]
		for _, column := range key.exact {
			k.nodes[column] = at
		}
		if w.all {
			if len(key.exact) == 0 && object[at].Kind != jsonscan.Null {
				return fmt.Errorf("the key %.64q is not among those of the first records; list the columns to read", key.name.Text)
			}
			continue
		}
		for _, column := range key.folded {
			if k.nodes[column] == 0 {
				k.nodes[column] = at
			}
		}
	}
	return nil
}

func (w *worker) lookUp(name *jsonscan.Name) *key {
	if found := w.keys.known[name]; found != nil {
		return found
	}
	if w.keys.known == nil || len(w.keys.known) >= mostKnownKeys {
		w.keys.known = map[*jsonscan.Name]*key{}
	}
	found := &key{name: name}
	for i, c := range w.options.Columns {
		switch {
		case !c.byName():
		case c.Name == name.Text:
			found.exact = append(found.exact, i)
		case w.matches(c.Name, name.Text):
			found.folded = append(found.folded, i)
		}
	}
	w.keys.known[name] = found
	return found
}
