package keys

import (
	"cmp"
	"iter"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// pieceBytes bounds the rows of one visit. A row is copied once for each time that its key is asked for, so the
// matches can be larger than the batch that they come from.
const pieceBytes = 8 << 20

// Wanted is a row of a file that a look-up asks for.
type Wanted struct {
	// Position counts the file's rows from 0.
	Position int64
	// Asker is the row, in the look-up's batch of keys, that asks for this one.
	Asker int
}

// RowGroups is a file that can be read one row group at a time.
type RowGroups struct {
	// Rows has the number of rows in each group.
	Rows []int64
	Read func(group int) iter.Seq2[rows.Batch, error]
}

// LookupAt visits the wanted rows of a file, for a format that knows their positions.
// It reads only the row groups that hold one. It sorts wanted.
func LookupAt(file RowGroups, wanted []Wanted, visit lake.Visit) error {
	slices.SortStableFunc(wanted, func(a, b Wanted) int { return cmp.Compare(a.Position, b.Position) })
	var start int64
	for group, count := range file.Rows {
		inGroup := 0
		for inGroup < len(wanted) && wanted[inGroup].Position < start+count {
			inGroup++
		}
		if inGroup > 0 {
			matcher := &byPosition{wanted: wanted[:inGroup], start: start}
			if err := lookup(file.Read(group), matcher, visit); err != nil {
				return err
			}
		}
		wanted = wanted[inGroup:]
		start += count
	}
	return nil
}

// Asked maps each key of a look-up, in the format's own encoding, to its askers: the rows of the look-up's
// batch of keys that have this key.
type Asked map[string][]int

// Add notes that an asker wants a key.
func (a Asked) Add(key []byte, asker int) { a[string(key)] = append(a[string(key)], asker) }

// KeyColumns returns readers of the stored key of each row of a batch, and of whether the row is a delete.
type KeyColumns func(batch *rows.Batch) (key func(row int) []byte, isDelete func(row int) bool)

// LookupByKey visits the first row of each asked key, unless that is a delete, for a format that knows only which
// rows to search. The candidates must come newest first. It deletes each key that it meets from asked,
// and stops once none is left.
func LookupByKey(candidates iter.Seq2[rows.Batch, error], columns KeyColumns, asked Asked, visit lake.Visit) error {
	return lookup(candidates, &byKey{asked: asked, columns: columns}, visit)
}

// matcher picks the asked rows out of successive batches.
type matcher interface {
	match(batch *rows.Batch, into *matches)
	// done reports whether no later batch can match.
	done() bool
}

// lookup reads candidates until the matcher is done, and visits the rows that match.
func lookup(candidates iter.Seq2[rows.Batch, error], matcher matcher, visit lake.Visit) error {
	for batch, err := range candidates {
		if err != nil {
			return err
		}
		var found matches
		matcher.match(&batch, &found)
		if err := found.visit(batch, visit); err != nil {
			return err
		}
		if matcher.done() {
			break
		}
	}
	return nil
}

// matches are rows of one batch, each with its asker. A row is there once for each asker.
type matches struct {
	picks  []rows.Ref
	askers []int
}

func (m *matches) add(row, asker int) {
	m.picks = append(m.picks, rows.Ref{Row: int32(row)})
	m.askers = append(m.askers, asker)
}

// visit copies the rows out of their batch, in pieces of about the batch's size or pieceBytes, whichever is more.
func (m *matches) visit(batch rows.Batch, visit lake.Visit) error {
	if len(m.picks) == 0 {
		return nil
	}
	rowBytes := max(1, batch.Size()/int64(batch.Len))
	pieceRows := max(batch.Len, int(pieceBytes/rowBytes))
	for start := 0; start < len(m.picks); start += pieceRows {
		end := min(start+pieceRows, len(m.picks))
		piece := rows.Gather([]rows.Batch{batch}, m.picks[start:end])
		if err := visit(piece, m.askers[start:end:end]); err != nil {
			return err
		}
	}
	return nil
}

type byPosition struct {
	// wanted are the rows still to come, in order.
	wanted []Wanted
	// start is the position of the next batch's first row.
	start int64
}

func (p *byPosition) match(batch *rows.Batch, into *matches) {
	end := p.start + int64(batch.Len)
	for len(p.wanted) > 0 && p.wanted[0].Position < end {
		into.add(int(p.wanted[0].Position-p.start), p.wanted[0].Asker)
		p.wanted = p.wanted[1:]
	}
	p.start = end
}

func (p *byPosition) done() bool { return len(p.wanted) == 0 }

type byKey struct {
	// asked has the keys that have not been met yet.
	asked   Asked
	columns KeyColumns
}

func (k *byKey) match(batch *rows.Batch, into *matches) {
	key, isDelete := k.columns(batch)
	for row := range batch.Len {
		askers := k.asked[string(key(row))]
		if askers == nil {
			continue
		}
		delete(k.asked, string(key(row)))
		if isDelete(row) {
			continue
		}
		for _, asker := range askers {
			into.add(row, asker)
		}
	}
}

func (k *byKey) done() bool { return len(k.asked) == 0 }
