package paimon

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// schemaVersion is the version of the schema files that lakefeed writes.
const schemaVersion = 3

// evolve returns the schema under which a caller's rows can be stored: last if it fits them, or else the next
// version. last is nil for a new table.
func evolve(last *schema, wanted *rows.Schema, layout lake.Layout) (*schema, error) {
	e := evolution{layoutColumns: slices.Clone(wanted.Key), callerTypes: map[int]string{}}
	var file schemaFile
	if last == nil {
		file = schemaFile{PartitionKeys: []string{}, HighestFieldID: -1}
		file.Options = newOptions(layout, len(wanted.Key) > 0)
		file.Options[createdOption] = "true"
		partitionColumns, err := findPartitionColumns(wanted, layout.PartitionBy)
		if err != nil {
			return nil, err
		}
		for _, column := range partitionColumns {
			file.PartitionKeys = append(file.PartitionKeys, column.Name)
			e.layoutColumns = append(e.layoutColumns, column.ID)
		}
	} else {
		file = last.schemaFile
		file.ID++
		file.Options = maps.Clone(last.Options)
		e.oldCallerTypes = parseCallerTypes(last.Options)
	}

	file.Fields = e.convertFields(withPaimonMemberIDs(wanted.Fields), file.Fields)
	file.PrimaryKeys = []string{}
	for _, id := range wanted.Key {
		key := &file.Fields[wanted.Index(id)]
		key.Type.notNull = true
		file.PrimaryKeys = append(file.PrimaryKeys, key.Name)
	}
	storeCallerTypes(file.Options, e.callerTypes)

	if last != nil {
		if file.sameAs(&last.schemaFile) {
			return last, nil
		}
		if err := checkLayoutKept(last, &file, wanted); err != nil {
			return nil, err
		}
	}
	file.Version = schemaVersion
	file.HighestFieldID = max(file.HighestFieldID, toStoredID(wanted.LastID))
	file.TimeMillis = time.Now().UnixMilli()
	next, err := newSchema(file)
	if err != nil {
		return nil, err
	}
	return next, next.checkColumns()
}

func findPartitionColumns(columns *rows.Schema, partitionBy []lake.PartitionField) ([]rows.Field, error) {
	var found []rows.Field
	for _, by := range partitionBy {
		at := slices.IndexFunc(columns.Fields, func(f rows.Field) bool { return strings.EqualFold(f.Name, by.Column) })
		if at < 0 {
			return nil, fmt.Errorf(
				"partitionBy names %s, which the first rows do not have; declare it in columns.types", by.Column)
		}
		found = append(found, columns.Fields[at])
	}
	return found, nil
}

// evolution converts a caller's fields to Paimon's. It keeps what only Paimon knows about an existing field,
// such as its description or the length of a VARCHAR.
type evolution struct {
	// layoutColumns holds the caller's IDs of the columns that decide a row's partition and bucket.
	layoutColumns []int
	// oldCallerTypes and callerTypes are the content of typesOption, before and after.
	oldCallerTypes, callerTypes map[int]string
}

func (e *evolution) convertFields(wanted []rows.Field, old []field) []field {
	out := make([]field, len(wanted))
	for i, f := range wanted {
		converted := field{ID: toStoredID(f.ID)}
		if at := slices.IndexFunc(old, func(o field) bool { return o.ID == converted.ID }); at >= 0 {
			converted = old[at]
		}
		converted.Name = f.Name
		converted.Type = e.convertType(f, converted.Type)
		out[i] = converted
	}
	return out
}

// convertType returns a field's Paimon type. old is nil for a new field, which is made nullable because a delete
// carries only its key.
func (e *evolution) convertType(f rows.Field, old *dataType) *dataType {
	t := &dataType{notNull: old != nil && old.notNull && f.Required}
	members := f.Type.Fields
	switch f.Type.Kind {
	case rows.Struct:
		var oldMembers []field
		if old != nil {
			oldMembers = old.Fields
		}
		t.Name = "ROW"
		t.Fields = e.convertFields(members, oldMembers)
	case rows.List:
		t.Name = "ARRAY"
		t.Element = e.convertType(members[0], old.member("element"))
	case rows.Map:
		t.Name = "MAP"
		t.Key = e.convertType(members[0], old.member("key"))
		t.Value = e.convertType(members[1], old.member("value"))
		// Arrow has no null keys, and pypaimon cannot build a map that allows them.
		t.Key.notNull = t.Key.notNull || old == nil
	default:
		t.Name = e.convertPrimitive(f, old)
	}
	return t
}

// convertPrimitive returns the name of a primitive field's Paimon type. It keeps the old type if that still fits,
// and records the caller's type if Paimon's is another.
func (e *evolution) convertPrimitive(f rows.Field, old *dataType) string {
	id := toStoredID(f.ID)
	name := primitiveName(f.Type, slices.Contains(e.layoutColumns, f.ID))
	if old != nil {
		stored := typeNamed(old.Name)
		if stored.Equal(f.Type) || callerType(e.oldCallerTypes[id], stored).Equal(f.Type) {
			name = old.Name
		}
	}
	if !typeNamed(name).Equal(f.Type) {
		e.callerTypes[id] = f.Type.String()
	}
	return name
}

// checkLayoutKept refuses a change after which stored rows would belong in other buckets or folders.
func checkLayoutKept(last *schema, next *schemaFile, wanted *rows.Schema) error {
	if !slices.Equal(wanted.Key, last.caller.Key) {
		return errors.New(
			"a Paimon table keeps the key that it was created with, or its lack of one; write to another table")
	}
	for _, id := range slices.Concat(last.stored.Key, last.partition) {
		old := last.Fields[last.stored.Index(id)]
		at := wanted.Index(toCallerID(id))
		// Folders and the bucket-key option refer to a column by its name.
		nameIsFixed := slices.Contains(last.partition, id) ||
			(last.Options["bucket-key"] != "" && slices.Contains(last.bucketKey, id))
		if at < 0 || (nameIsFixed && next.Fields[at].Name != old.Name) {
			return fmt.Errorf("column %s is a partition or bucket-key column, which Paimon cannot rename or drop; "+
				"write to another table", old.Name)
		}
		if newType := next.Fields[at].Type.Name; newType != old.Type.Name {
			return fmt.Errorf("column %s would change from %s to %s, "+
				"and Paimon cannot change the type of a key or partition column; "+
				"write to another table, with the wider type in columns.types", old.Name, old.Type.Name, newType)
		}
	}
	return nil
}

var reservedNames = []string{sequenceField.Name, kindField.Name, "_LEVEL", "_ROW_ID", "rowkind"}

// checkColumns refuses the column names that Paimon reserves, and the partition types whose folders its readers
// would name differently from lakefeed.
func (s *schema) checkColumns() error {
	for _, f := range s.Fields {
		if slices.Contains(reservedNames, f.Name) || strings.HasPrefix(f.Name, keyPrefix) {
			return fmt.Errorf(
				"the column name %s is reserved by Paimon; leave the column out with columns.drop", f.Name)
		}
	}
	for _, f := range s.stored.Project(s.partition).Fields {
		if !lake.NamesFolders(f.Type.Kind) {
			return fmt.Errorf("partition column %s is of type %v; "+
				"partitionBy takes strings, integers, dates and booleans", f.Name, f.Type)
		}
	}
	return nil
}
