package paimon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

// field is a column or a row's member, as a schema file has it.
type field struct {
	ID           int       `json:"id"`
	Name         string    `json:"name"`
	Type         *dataType `json:"type"`
	Description  *string   `json:"description,omitempty"`
	DefaultValue *string   `json:"defaultValue,omitempty"`
}

// dataType is a type as a schema file has it: a bare name, or an object for a nested one.
type dataType struct {
	Name    string    `json:"type"`
	Element *dataType `json:"element,omitempty"`
	Key     *dataType `json:"key,omitempty"`
	Value   *dataType `json:"value,omitempty"`
	Fields  []field   `json:"fields,omitempty"`
	notNull bool
}

const notNullSuffix = " NOT NULL"

// typeObject is dataType without its JSON methods.
type typeObject dataType

func (t dataType) MarshalJSON() ([]byte, error) {
	if t.notNull {
		t.Name += notNullSuffix
	}
	if t.Element == nil && t.Key == nil && t.Fields == nil {
		return json.Marshal(t.Name)
	}
	return json.Marshal(typeObject(t))
}

func (t *dataType) UnmarshalJSON(text []byte) (err error) {
	if text[0] == '"' {
		err = json.Unmarshal(text, &t.Name)
	} else {
		err = json.Unmarshal(text, (*typeObject)(t))
	}
	t.Name, t.notNull = strings.CutSuffix(strings.ToUpper(t.Name), notNullSuffix)
	return err
}

// Paimon's lists and maps have no fields, so their members' IDs come from the
// nearest field above and from their depth below it.
const (
	memberIDBase   = 536870911
	memberIDStride = 1024
	maxFieldID     = memberIDBase/memberIDStride/2 - 1
)

func memberID(kind rows.Kind, index, owner, depth int) int {
	if kind == rows.Map && index == 0 {
		return memberIDBase - owner*memberIDStride - depth
	}
	return memberIDBase + owner*memberIDStride + depth
}

var (
	typeSyntax = regexp.MustCompile(`^([A-Z_]+)(?:\((\d{1,10})(?:, ?(\d{1,2}))?\))?( WITH LOCAL TIME ZONE)?$`)

	kindOfName = map[string]rows.Kind{
		"BOOLEAN": rows.Boolean, "TINYINT": rows.Int, "SMALLINT": rows.Int, "INT": rows.Int, "INTEGER": rows.Int, "BIGINT": rows.Long,
		"FLOAT": rows.Float, "DOUBLE": rows.Double, "DECIMAL": rows.Decimal, "DATE": rows.Date, "TIME": rows.Time,
		"TIMESTAMP": rows.Timestamp, "TIMESTAMP_LTZ": rows.TimestampTZ,
		"CHAR": rows.String, "VARCHAR": rows.String, "STRING": rows.String, "BINARY": rows.Binary, "VARBINARY": rows.Binary, "BYTES": rows.Binary,
	}
	formOfName = map[string]parquet.Form{"TINYINT": {Bits: 8}, "SMALLINT": {Bits: 16}, "TIME": {Millis: true}}
	nameOfKind = map[rows.Kind]string{
		rows.Boolean: "BOOLEAN", rows.Int: "INT", rows.Long: "BIGINT", rows.Float: "FLOAT", rows.Double: "DOUBLE", rows.Date: "DATE",
		rows.Timestamp: "TIMESTAMP(6)", rows.TimestampTZ: "TIMESTAMP(6) WITH LOCAL TIME ZONE", rows.String: "STRING", rows.Binary: "BYTES",
		// Paimon has no UUID, and its TIME would drop the microseconds.
		rows.UUID: "STRING", rows.Time: "STRING",
	}

	errUnsupportedType = errors.New("which lakefeed does not support")
)

func parsePrimitive(name string) (t rows.Type, form parquet.Form, err error) {
	parts := typeSyntax.FindStringSubmatch(name)
	if parts == nil || kindOfName[parts[1]] == 0 {
		return t, form, errUnsupportedType
	}
	number := func(part int, fallback string) int {
		n, _ := strconv.Atoi(cmp.Or(parts[part], fallback))
		return n
	}
	switch t.Kind, form = kindOfName[parts[1]], formOfName[parts[1]]; t.Kind {
	case rows.Decimal:
		if t.Precision, t.Scale = number(2, "10"), number(3, "0"); t.Precision < 1 || t.Precision > 38 || t.Scale > t.Precision {
			err = errUnsupportedType
		}
	case rows.Timestamp, rows.TimestampTZ:
		if parts[4] != "" {
			t.Kind = rows.TimestampTZ
		}
		if precision := number(2, "6"); precision > 6 {
			err = errUnsupportedType
		} else if precision <= 3 {
			form.Millis = true
		}
	}
	return t, form, err
}

// primitiveName returns the type of a new column. An int that rows are placed by
// gets 64 bits at once, since a wider type would later hash to other buckets.
func primitiveName(t rows.Type, places bool) string {
	switch {
	case t.Kind == rows.Int && places:
		return nameOfKind[rows.Long]
	case t.Kind == rows.Decimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case t.Kind == rows.Fixed:
		return fmt.Sprintf("BINARY(%d)", t.Length)
	}
	return nameOfKind[t.Kind]
}

// standIn returns the type that a note in typesOption names, if a column of the stored type can stand for it.
func standIn(note string, stored rows.Type) (rows.Type, bool) {
	fixed := rows.Type{Kind: rows.Fixed}
	_, _ = fmt.Sscanf(note, "fixed[%d]", &fixed.Length) // a length of 0 is refused below
	for _, t := range []rows.Type{{Kind: rows.Int}, {Kind: rows.UUID}, {Kind: rows.Time}, fixed} {
		if t.String() == note && (t.Kind != rows.Fixed || t.Length > 0) {
			as, _, _ := parsePrimitive(primitiveName(t, true))
			return t, as.Equal(stored)
		}
	}
	return rows.Type{}, false
}
