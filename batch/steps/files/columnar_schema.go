package files

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"lakefeed/batch/flow"
	"lakefeed/connectors/store"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

const (
	// footersAtOnce are read in parallel, to hide the store's latency. A footer can take megabytes while it is parsed.
	footersAtOnce = 8
	// maxMergedColumns is as many as one file may have.
	maxMergedColumns = 100_000
)

// inputColumn is a column of the job, with what the footers say about it.
type inputColumn struct {
	text.Column
	// lookupName is the name to look for in each file, unless the column is a constant or byIndex is set.
	lookupName string
	byIndex    bool

	// files counts the files that have the column, and nameInFiles is its name in the first of them.
	files       int
	nameInFiles string
	// stored is a type that holds the column's values in all those files. storedBy is the object that last widened it.
	stored   rows.Type
	storedBy string
	// conflict says that there is no such type, and widened that the files' types differ.
	conflict, widened bool
	durationUnit      string

	// holdsNanos says that some file's type can store digits below a microsecond. mayHaveNanos says that the program
	// which wrote such a file may also have set those digits.
	holdsNanos, mayHaveNanos bool
	policy                   nanos.Policy
}

// keepsStoredType reports whether the column takes its type from the files. It does if the script gives no type, or
// gives "date" (TimestampTZ) for a stored date or time: a day stays a day, and a clock time gets no zone.
func (c *inputColumn) keepsStoredType() bool {
	isTemporal := flow.IsTime(c.stored) || c.stored.Kind == rows.Time
	return c.Type.Kind == 0 || (c.Type.Kind == rows.TimestampTZ && isTemporal && !c.conflict)
}

func (c *inputColumn) field(position int) rows.Field {
	field := rows.Field{Name: cmp.Or(c.Name, c.nameInFiles, fmt.Sprintf("col%d", position)), Type: c.Type}
	if c.keepsStoredType() {
		field.Type = readableType(c.stored, c.policy)
	}
	return field
}

// merge updates the column with one more file's field at position, and widens the stored type if needed.
func (c *inputColumn) merge(file footer, position int, object string) error {
	field := file.fields[position]
	c.files++
	c.nameInFiles = cmp.Or(c.nameInFiles, field.Name)
	c.holdsNanos = c.holdsNanos || file.holdsNanos[position]
	c.mayHaveNanos = c.mayHaveNanos || (file.holdsNanos[position] && !file.microsOnly)

	unit := file.durationUnits[position]
	c.durationUnit = cmp.Or(c.durationUnit, unit)
	if unit != "" && unit != c.durationUnit {
		return fmt.Errorf("column %q counts %s here but %s in earlier objects: read each kind in a job of its own",
			field.Name, unit, c.durationUnit)
	}

	common, ok := commonType(c.stored, field.Type)
	if !ok && c.Type.Kind == 0 {
		return fmt.Errorf("column %q is %v here but %v in %s, and no type is sure to hold both: "+
			"list the columns, and give this one a type such as string", field.Name,
			readableType(field.Type, nanos.Refuse), readableType(c.stored, nanos.Refuse), c.storedBy)
	}
	if !ok {
		c.conflict = true
		return nil
	}
	c.widened = c.widened || (c.stored.Kind != 0 && field.Type.Kind != 0 && !c.stored.Equal(field.Type))
	if !common.Equal(c.stored) {
		c.stored = common
		c.storedBy = object
	}
	return nil
}

// objectFooter is the footer of an object, or why it cannot be read.
type objectFooter struct {
	footer
	object store.Object
	err    error
}

// footers yields the footers of all objects that are not empty, in the objects' order.
func (d *columnarDecoder) footers(ctx context.Context) iter.Seq[*objectFooter] {
	return func(yield func(*objectFooter) bool) {
		var waiting []*objectFooter
		var readers sync.WaitGroup
		defer readers.Wait()
		flush := func() bool {
			readers.Wait()
			for _, result := range waiting {
				if !yield(result) {
					return false
				}
			}
			waiting = nil
			return true
		}
		for object, err := range d.source.allObjects(ctx) {
			if err != nil {
				yield(&objectFooter{err: err})
				return
			}
			if object.Size == 0 {
				continue
			}
			result := &objectFooter{object: object}
			waiting = append(waiting, result)
			readers.Go(func() { d.readFooter(ctx, result) })
			if len(waiting) == footersAtOnce && !flush() {
				return
			}
		}
		flush()
	}
}

func (d *columnarDecoder) readFooter(ctx context.Context, into *objectFooter) {
	file, err := d.openRows(store.ReaderAt(ctx, d.source.store, into.object.Key), into.object.Size)
	if err != nil {
		into.err = d.source.wrap(into.object, err)
		return
	}
	into.footer = file.footer
}

// mergeFooters finds the columns and their types. It reports whether there is any file.
func (d *columnarDecoder) mergeFooters(ctx context.Context) (bool, error) {
	// first is the first file with rows, or else the first file.
	var first *objectFooter
	merged := 0
	known := map[string]bool{}
	for file := range d.footers(ctx) {
		if file.err != nil {
			return false, file.err
		}
		// A file without rows has whatever types its writer defaults to, so it counts only if there is no other.
		if file.rows == 0 {
			first = cmp.Or(first, file)
			continue
		}
		if merged == 0 {
			first = file
		}
		merged++
		if err := d.mergeFooter(file, known); err != nil {
			return false, d.source.wrap(file.object, err)
		}
	}
	if first == nil {
		return false, nil
	}
	if merged == 0 {
		merged++
		if err := d.mergeFooter(first, known); err != nil {
			return false, d.source.wrap(first.object, err)
		}
	}
	if err := d.checkAllFound(first.fields, merged); err != nil {
		return false, d.source.wrap(first.object, err)
	}
	d.noteDifferences(merged)
	return true, nil
}

// mergeFooter adds one file to the schema. known has the lower-case names of all columns so far, and is extended.
func (d *columnarDecoder) mergeFooter(file *objectFooter, known map[string]bool) error {
	if err := d.checkSharesAName(file.fields, known); err != nil {
		return err
	}
	if len(file.fields) > len(d.order) {
		d.order = append(d.order, file.fields[len(d.order):]...)
	}
	if d.readsAll {
		if err := d.addColumns(file.fields); err != nil {
			return err
		}
	}
	positions, err := d.locate(file.fields)
	if err != nil {
		return err
	}
	for i, at := range positions {
		if at < 0 {
			continue
		}
		if err := d.columns[i].merge(file.footer, at, d.source.store.URL(file.object.Key)); err != nil {
			return err
		}
	}
	return nil
}

// checkSharesAName refuses to match by name a file that shares no name with the others, such as one in which Hive calls
// the columns _col0, _col1 and so on. Its rows would be all null. It also adds the file's names to known.
func (d *columnarDecoder) checkSharesAName(fields []rows.Field, known map[string]bool) error {
	byName := d.readsAll || slices.ContainsFunc(d.columns, func(c *inputColumn) bool { return c.lookupName != "" })
	isKnown := func(f rows.Field) bool { return known[strings.ToLower(f.Name)] }
	if byName && len(known) > 0 && !slices.ContainsFunc(fields, isKnown) {
		return fmt.Errorf("it has the columns %s, and the objects before it have none of them: "+
			"narrow the reader's object, or list the columns by index", flow.FieldNames(fields))
	}
	for _, field := range fields {
		known[strings.ToLower(field.Name)] = true
	}
	if len(known) > maxMergedColumns {
		return fmt.Errorf("the objects have over %d columns together: narrow the reader's object", maxMergedColumns)
	}
	return nil
}

// addColumns extends the list of all columns by those that are new in a file.
func (d *columnarDecoder) addColumns(fields []rows.Field) error {
	seen := map[string]bool{}
	for _, field := range fields {
		if seen[field.Name] {
			return fmt.Errorf("two columns are named %q: list the columns by index", field.Name)
		}
		seen[field.Name] = true
	}
	for _, field := range unpaired(fields, pairByName(d.lookupFields(), fields)) {
		column := text.Column{Name: field.Name, Index: text.ByName}
		d.columns = append(d.columns, &inputColumn{Column: column, lookupName: field.Name})
	}
	return nil
}

// lookupFields returns a field with the lookupName of each column, for pairByName.
func (d *columnarDecoder) lookupFields() []rows.Field {
	fields := make([]rows.Field, len(d.columns))
	for i, column := range d.columns {
		fields[i].Name = column.lookupName
	}
	return fields
}

// locate returns each column's position among a file's fields, or -1 where the file lacks it.
func (d *columnarDecoder) locate(fields []rows.Field) ([]int, error) {
	if d.readsAll {
		return pairByName(d.lookupFields(), fields), nil
	}
	positions := make([]int, len(d.columns))
	for i, column := range d.columns {
		var err error
		switch {
		case column.Constant != nil:
			positions[i] = -1
		case column.byIndex:
			positions[i], err = d.locateIndex(column.Index, fields)
		default:
			positions[i] = flow.FindField(fields, column.lookupName)
		}
		if err != nil {
			return nil, err
		}
	}
	return positions, nil
}

// locateIndex finds a column that the job lists by index. If it has moved since the first file, it is followed by its
// name, because taking it by position would swap values.
func (d *columnarDecoder) locateIndex(index int, fields []rows.Field) (int, error) {
	if index >= len(d.order) {
		return -1, nil
	}
	name := d.order[index].Name
	isInRange := index < len(fields)
	if isInRange && strings.EqualFold(fields[index].Name, name) {
		return index, nil
	}
	movedTo := flow.FindField(fields, name)
	isTakenByAnother := isInRange && flow.FindField(d.order, fields[index].Name) >= 0
	switch {
	case movedTo < 0 && !isInRange:
		return -1, nil
	case movedTo < 0 && !isTakenByAnother:
		return index, nil // it was renamed
	case len(fields) == len(d.order) && !slices.Contains(pairByName(d.order, fields), -1):
		return movedTo, nil // the same columns, in another order
	}
	return 0, fmt.Errorf("it has the columns %s, but index %d is %q in another object: list the columns by name",
		flow.FieldNames(fields), index, name)
}

// checkAllFound refuses a listed column that no file has.
func (d *columnarDecoder) checkAllFound(first []rows.Field, files int) error {
	others := ""
	if files > 1 {
		others = "; no other object has it either"
	}
	for _, column := range d.columns {
		switch {
		case column.files > 0 || column.Constant != nil:
		case column.byIndex:
			return fmt.Errorf("it has %d columns, so there is no index %d%s", len(first), column.Index, others)
		default:
			return fmt.Errorf("it has no column %q, only %s%s", column.lookupName, flow.FieldNames(first), others)
		}
	}
	return nil
}

// noteDifferences tells the user which columns some files lack, and which have different types.
func (d *columnarDecoder) noteDifferences(files int) {
	var lacking, widened []rows.Field
	for i, column := range d.columns {
		if column.Constant == nil && column.files < files {
			lacking = append(lacking, column.field(i))
		}
		if column.widened && column.keepsStoredType() {
			widened = append(widened, column.field(i))
		}
	}
	r := d.source.run
	if len(lacking) > 0 {
		r.Notes.Addf("some objects lack the columns %s", flow.FieldNames(lacking))
	}
	for _, field := range widened {
		r.Notes.Addf("the objects differ in the type of %q, which is read as %v", field.Name, field.Type)
	}
}
