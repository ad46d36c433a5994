package text

import (
	"errors"
	"fmt"
	"slices"

	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// keys finds the columns that a record's members fill.
type keys struct {
	parser jsonscan.Parser
	// last is the last record, if it points into the block.
	last jsonscan.Value
	// recent has the key last seen at each place in a record, so that a run of
	// like records needs no look-up. known has the others.
	recent []key
	known  map[*jsonscan.Name]key
}

type key struct {
	name *jsonscan.Name
	// The columns of this very name, and those of it in another letter case.
	exact, folded []int
}

const mostKnownKeys = 1 << 16

func (w *worker) readJSONLines() (err error) {
	eachLine(w.text, []byte(w.dialect.LineEnd), func(start int, line []byte, next int) int {
		// Only a file's last line can lack a line end.
		if start+len(line) == len(w.text) && line[0] == '{' {
			if size, _ := valueSize(line); size == 0 {
				err = atLine(w.lineAt(start), errCutOff)
			}
		}
		fault := w.readRecord(line)
		if w.finish(start, line, fault); fault != nil || next >= len(w.text) {
			return next
		}
		// The stencil takes in the space around the record, such as a CR.
		return w.readLikeJSONLines(w.text[start:next-1], next)
	})
	return err
}

func (w *worker) readRecord(raw []byte) error {
	value, isRepaired, err := parseRecord(&w.keys.parser, raw)
	if isRepaired && slices.ContainsFunc(w.targets, func(t target) bool { return t.isWhole }) {
		// A whole record is passed on as it was written, so it must be valid as it is.
		value, err = w.keys.parser.Parse(raw)
	}
	if err != nil {
		return fmt.Errorf("invalid JSON %w", err)
	}
	w.keys.last = value
	if isRepaired {
		w.keys.last = nil
	}
	for i := range w.targets {
		w.targets[i].node = 0
	}
	isObject := value.Kind() == jsonscan.Object
	if isObject {
		if err := w.findMembers(value); err != nil {
			return err
		}
	}
	targets, columns := w.targets, w.columns
	for i := range targets {
		t, c := &targets[i], &columns[i]
		switch {
		case t.node > 0:
			err = t.AppendJSON(c, &t.Type, value.At(t.node))
		case t.isConstant:
			err = t.Append(c, &t.Type, t.constant)
		case t.isWhole && t.Kind == rows.String:
			c.AppendBytes(raw)
		case t.isWhole:
			err = t.AppendJSON(c, &t.Type, value)
		case !isObject:
			return errors.New("the record is not a JSON object, so it has no keys")
		default:
			c.AppendNull()
		}
		if err != nil {
			return inColumn(w.schema.Fields[i].Name, err)
		}
	}
	return nil
}

func (w *worker) findMembers(object jsonscan.Value) error {
	k, targets, all := &w.keys, w.targets, w.all
	for place, at := 0, 1; at < len(object); place, at = place+1, at+1+int(object[at].Descendants) {
		if place == len(k.recent) {
			k.recent = append(k.recent, w.lookUp(object[at].Name))
		} else if k.recent[place].name != object[at].Name {
			k.recent[place] = w.lookUp(object[at].Name)
		}
		key := &k.recent[place]
		for _, column := range key.exact {
			targets[column].node = at
		}
		if all {
			if len(key.exact) == 0 && object[at].Kind != jsonscan.Null {
				return fmt.Errorf("the key %.64q was not there when the columns were found; the file has changed",
					key.name.Text)
			}
			continue
		}
		for _, column := range key.folded {
			if targets[column].node == 0 {
				targets[column].node = at
			}
		}
	}
	return nil
}

func (w *worker) lookUp(name *jsonscan.Name) key {
	if found, ok := w.keys.known[name]; ok {
		return found
	}
	if w.keys.known == nil || len(w.keys.known) >= mostKnownKeys {
		w.keys.known = map[*jsonscan.Name]key{}
	}
	found := key{name: name}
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
