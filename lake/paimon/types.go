package paimon

import (
	"encoding/json"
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

// member returns the type of a list's or a map's member. It returns nil if t is nil or has no such member.
func (t *dataType) member(name string) *dataType {
	switch {
	case t == nil:
		return nil
	case name == "key":
		return t.Key
	case name == "value":
		return t.Value
	default:
		return t.Element
	}
}

// The constants of memberID. Its results do not collide as long as field IDs are at most maxFieldID.
const (
	memberIDBase   = 536870911
	memberIDStride = 1024
	maxFieldID     = memberIDBase/memberIDStride/2 - 1
)

// memberID returns the ID that Paimon gives a list's element or a map's key or value in Parquet files. Its schemas
// have no IDs for those. owner is the ID of the nearest enclosing field, and depth counts from 1 below that.
func memberID(kind rows.Kind, index, owner, depth int) int {
	if kind == rows.Map && index == 0 {
		return memberIDBase - owner*memberIDStride - depth
	}
	return memberIDBase + owner*memberIDStride + depth
}

var (
	// typeSyntax captures a primitive type's name, its precision or length, its scale and its time zone.
	typeSyntax = regexp.MustCompile(`^([A-Z_]+)(?:\((\d{1,10})(?:, ?(\d{1,2}))?\))?( WITH LOCAL TIME ZONE)?$`)

	kindOfName = map[string]rows.Kind{
		"BOOLEAN": rows.Boolean,
		"TINYINT": rows.Int, "SMALLINT": rows.Int, "INT": rows.Int, "INTEGER": rows.Int, "BIGINT": rows.Long,
		"FLOAT": rows.Float, "DOUBLE": rows.Double, "DECIMAL": rows.Decimal,
		"DATE": rows.Date, "TIME": rows.Time, "TIMESTAMP": rows.Timestamp, "TIMESTAMP_LTZ": rows.TimestampTZ,
		"CHAR": rows.String, "VARCHAR": rows.String, "STRING": rows.String,
		"BINARY": rows.Binary, "VARBINARY": rows.Binary, "BYTES": rows.Binary,
	}
	formOfName = map[string]parquet.Form{"TINYINT": {Bits: 8}, "SMALLINT": {Bits: 16}, "TIME": {Millis: true}}
	nameOfKind = map[rows.Kind]string{
		rows.Boolean:     "BOOLEAN",
		rows.Int:         "INT",
		rows.Long:        "BIGINT",
		rows.Float:       "FLOAT",
		rows.Double:      "DOUBLE",
		rows.Date:        "DATE",
		rows.Timestamp:   "TIMESTAMP(6)",
		rows.TimestampTZ: "TIMESTAMP(6) WITH LOCAL TIME ZONE",
		rows.String:      "STRING",
		rows.Binary:      "BYTES",
		// Paimon has no UUID, and its TIME would drop the microseconds.
		rows.UUID: "STRING",
		rows.Time: "STRING",
	}
)

// parsePrimitive reads a type's name, such as DECIMAL(10, 2).
func parsePrimitive(name string) (rows.Type, parquet.Form, error) {
	parts := typeSyntax.FindStringSubmatch(name)
	if parts == nil || kindOfName[parts[1]] == 0 {
		return rows.Type{}, parquet.Form{}, unsupportedType(name)
	}
	baseName, precision, scale, timeZone := parts[1], parts[2], parts[3], parts[4]
	t := rows.Type{Kind: kindOfName[baseName]}
	form := formOfName[baseName]
	switch t.Kind {
	case rows.Decimal:
		t.Precision, t.Scale = numberOr(precision, 10), numberOr(scale, 0)
		if t.Precision < 1 || t.Precision > 38 || t.Scale > t.Precision {
			return t, form, unsupportedType(name)
		}
	case rows.Timestamp, rows.TimestampTZ:
		if timeZone != "" {
			t.Kind = rows.TimestampTZ
		}
		digits := numberOr(precision, 6)
		if digits > 6 {
			return t, form, unsupportedType(name)
		}
		form.Millis = digits <= 3
	}
	return t, form, nil
}

func unsupportedType(name string) error {
	return fmt.Errorf("it has the type %s, which lakefeed does not support", name)
}

func numberOr(digits string, fallback int) int {
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return fallback
}

// typeNamed is parsePrimitive for a name that primitiveName has given or that a checked schema has.
func typeNamed(name string) rows.Type {
	t, _, _ := parsePrimitive(name)
	return t
}

// primitiveName returns the Paimon type of a new column. An int that decides partitions or buckets is stored with
// 64 bits from the start, because widening it later would change its hash.
func primitiveName(t rows.Type, decidesLayout bool) string {
	switch {
	case t.Kind == rows.Int && decidesLayout:
		return nameOfKind[rows.Long]
	case t.Kind == rows.Decimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case t.Kind == rows.Fixed:
		return fmt.Sprintf("BINARY(%d)", t.Length)
	default:
		return nameOfKind[t.Kind]
	}
}
