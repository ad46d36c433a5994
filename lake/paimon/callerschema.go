package paimon

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"lakefeed/formats/rows"
)

// A caller's schema is the rows.Schema that users of this package pass in and get back. It differs from the stored
// schema in three ways:
//   - Its field IDs count from 1, and Paimon's from 0.
//   - It chooses IDs for the members of lists and maps, which Paimon computes.
//   - It may have types that are stored as others, such as a UUID as a STRING.

func toStoredID(callerID int) int { return callerID - 1 }

func toCallerID(storedID int) int { return storedID + 1 }

// typesOption is the table option that records the caller's type of each field that is stored as another type.
// It maps stored IDs to type names, as in "0=int,4=uuid".
const typesOption = "lakefeed.types"

func parseCallerTypes(options map[string]string) map[int]string {
	types := map[int]string{}
	for pair := range strings.SplitSeq(options[typesOption], ",") {
		number, name, _ := strings.Cut(pair, "=")
		if id, err := strconv.Atoi(number); err == nil {
			types[id] = name
		}
	}
	return types
}

func storeCallerTypes(options map[string]string, types map[int]string) {
	if len(types) == 0 {
		delete(options, typesOption)
		return
	}
	var pairs []string
	for _, id := range slices.Sorted(maps.Keys(types)) {
		pairs = append(pairs, fmt.Sprintf("%d=%s", id, types[id]))
	}
	options[typesOption] = strings.Join(pairs, ",")
}

// callerType returns the type that typesOption has recorded for a field. It returns the stored type if there is no
// record, or if another engine has changed the field to a type that does not hold the recorded one.
func callerType(recorded string, stored rows.Type) rows.Type {
	candidates := []rows.Type{{Kind: rows.Int}, {Kind: rows.UUID}, {Kind: rows.Time}}
	var length int
	if _, err := fmt.Sscanf(recorded, "fixed[%d]", &length); err == nil && length > 0 {
		candidates = append(candidates, rows.Type{Kind: rows.Fixed, Length: length})
	}
	for _, t := range candidates {
		if t.String() == recorded && typeNamed(primitiveName(t, true)).Equal(stored) {
			return t
		}
	}
	return stored
}

// callerFields returns stored fields as a caller sees them.
func callerFields(stored []rows.Field, recordedTypes map[int]string) []rows.Field {
	fields := slices.Clone(stored)
	for i := range fields {
		f := &fields[i]
		f.Type = callerType(recordedTypes[f.ID], f.Type)
		f.Type.Fields = callerFields(f.Type.Fields, recordedTypes)
		f.ID = toCallerID(f.ID)
	}
	return fields
}

// withPaimonMemberIDs returns a copy of a caller's fields in which the members of lists and maps have the IDs that
// Paimon computes, converted by toCallerID.
func withPaimonMemberIDs(fields []rows.Field) []rows.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Type = renumberMembers(fields[i].Type, toStoredID(fields[i].ID), 1)
	}
	return fields
}

// renumberMembers is withPaimonMemberIDs for one type. memberID explains owner and depth.
func renumberMembers(t rows.Type, owner, depth int) rows.Type {
	if t.Kind == rows.Struct {
		t.Fields = withPaimonMemberIDs(t.Fields)
		return t
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		member := &t.Fields[i]
		member.ID = toCallerID(memberID(t.Kind, i, owner, depth))
		member.Type = renumberMembers(member.Type, owner, depth+1)
	}
	return t
}
