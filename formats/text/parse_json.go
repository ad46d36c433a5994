package text

import (
	"errors"
	"fmt"
	"slices"

	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// keyIndex finds the columns that a JSON record's members fill.
type keyIndex struct {
	parser jsonscan.Parser
	// last is the record last parsed. It is nil if that was repaired, and so does not point into the block.
	last jsonscan.Value
	// recent has the key last seen at each position in a record, so that similar records need no look-up.
	recent []keyColumns
	// known caches all keys, up to maxKnownKeys.
	known map[*jsonscan.Name]keyColumns
}

// keyColumns are the columns that one key fills.
type keyColumns struct {
	name *jsonscan.Name
	// exact has the indexes of the columns with this very name, and folded of those with it in another letter case.
	exact, folded []int
}

const maxKnownKeys = 1 << 16

func (w *blockParser) readJSONLines() (err error) {
	eachLine(w.text, []byte(w.dialect.LineEnd), func(start int, line []byte, next int) int {
		// Only a file's last line can lack a line end.
		if start+len(line) == len(w.text) && line[0] == '{' {
			if size, _ := valueSize(line); size == 0 {
				err = atLine(w.lineAt(start), errCutOff)
			}
		}
		recordErr := w.readRecord(line)
		w.finishRecord(start, line, recordErr)
		if recordErr != nil || next >= len(w.text) {
			return next
		}
		// The template includes the space after the record, such as a CR.
		return w.readSimilarJSONLines(w.text[start:next-1], next)
	})
	return err
}

func (w *blockParser) readRecord(raw []byte) error {
	value, isRepaired, err := parseRecord(&w.keys.parser, raw)
	if isRepaired && w.readsWholeRecord() {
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
		case t.isWholeRecord && t.Kind == rows.String:
			c.AppendBytes(raw)
		case t.isWholeRecord:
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

func (w *blockParser) readsWholeRecord() bool {
	return slices.ContainsFunc(w.targets, func(t columnTarget) bool { return t.isWholeRecord })
}

// findMembers sets each target's node. A key in the exact letter case wins over one in another.
func (w *blockParser) findMembers(object jsonscan.Value) error {
	k, targets, all := &w.keys, w.targets, w.allColumns
	for position, at := 0, 1; at < len(object); position, at = position+1, at+1+int(object[at].Descendants) {
		if position == len(k.recent) {
			k.recent = append(k.recent, w.lookUp(object[at].Name))
		} else if k.recent[position].name != object[at].Name {
			k.recent[position] = w.lookUp(object[at].Name)
		}
		key := &k.recent[position]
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

func (w *blockParser) lookUp(name *jsonscan.Name) keyColumns {
	if found, ok := w.keys.known[name]; ok {
		return found
	}
	if w.keys.known == nil || len(w.keys.known) >= maxKnownKeys {
		w.keys.known = map[*jsonscan.Name]keyColumns{}
	}
	found := keyColumns{name: name}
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
