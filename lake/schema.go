package lake

import (
	"encoding/json"
	"fmt"
	"slices"

	"lakefeed/formats/rows"
)

// SchemaJSON stores a schema with its kinds by name.
type SchemaJSON struct{ *rows.Schema }

type storedSchema struct {
	Fields []fieldJSON `json:"fields"`
	Key    []int       `json:"key,omitempty"`
	LastID int         `json:"lastId"`
}

type fieldJSON struct {
	ID        int         `json:"id"`
	Name      string      `json:"name"`
	Kind      string      `json:"kind"`
	Required  bool        `json:"required,omitempty"`
	Precision int         `json:"precision,omitempty"`
	Scale     int         `json:"scale,omitempty"`
	Length    int         `json:"length,omitempty"`
	Fields    []fieldJSON `json:"fields,omitempty"`
}

var kindNames = []string{
	rows.Boolean: "boolean", rows.Int: "int", rows.Long: "long", rows.Float: "float", rows.Double: "double",
	rows.Decimal: "decimal", rows.Date: "date", rows.Time: "time", rows.Timestamp: "timestamp",
	rows.TimestampTZ: "timestamptz", rows.String: "string", rows.Binary: "binary", rows.UUID: "uuid",
	rows.Fixed: "fixed", rows.Struct: "struct", rows.List: "list", rows.Map: "map",
}

// KindName returns the name under which a kind is stored.
func KindName(kind rows.Kind) string { return kindNames[kind] }

// MarshalJSON implements json.Marshaler.
func (s SchemaJSON) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedSchema{fieldsToJSON(s.Fields), s.Key, s.LastID})
}

func fieldsToJSON(fields []rows.Field) (out []fieldJSON) {
	for _, f := range fields {
		t := f.Type
		out = append(out, fieldJSON{
			ID: f.ID, Name: f.Name, Kind: kindNames[t.Kind], Required: f.Required,
			Precision: t.Precision, Scale: t.Scale, Length: t.Length, Fields: fieldsToJSON(t.Fields),
		})
	}
	return out
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *SchemaJSON) UnmarshalJSON(text []byte) error {
	var stored storedSchema
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	fields, err := fieldsFromJSON(stored.Fields)
	s.Schema = &rows.Schema{Fields: fields, Key: stored.Key, LastID: stored.LastID}
	for _, id := range s.Key {
		if i := s.Index(id); i < 0 || fields[i].Type.Nested() {
			return fmt.Errorf("its key names column %d, which cannot be one", id)
		}
	}
	return err
}

func fieldsFromJSON(stored []fieldJSON) (fields []rows.Field, err error) {
	for _, f := range stored {
		kind := rows.Kind(max(0, slices.Index(kindNames, f.Kind)))
		t := rows.Type{Kind: kind, Precision: f.Precision, Scale: f.Scale, Length: f.Length}
		if t.Fields, err = fieldsFromJSON(f.Fields); err != nil {
			return nil, err
		}
		members := len(t.Fields)
		wrongMembers := t.Nested() != (members > 0) || kind == rows.List && members != 1 ||
			kind == rows.Map && members != 2
		if kind == 0 || wrongMembers || t.Length < 0 {
			return nil, fmt.Errorf("column %s has no valid type", f.Name)
		}
		fields = append(fields, rows.Field{ID: f.ID, Name: f.Name, Type: t, Required: f.Required})
	}
	return fields, nil
}
