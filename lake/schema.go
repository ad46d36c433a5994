package lake

import (
	"encoding/json"
	"fmt"
	"slices"

	"lakefeed/formats/rows"
)

// SchemaJSON gives a schema the JSON form in which it is stored. Kinds are written by name, so that their
// numbers are free to change.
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
	if err != nil {
		return err
	}
	s.Schema = &rows.Schema{Fields: fields, Key: stored.Key, LastID: stored.LastID}
	for _, id := range s.Key {
		if i := s.Index(id); i < 0 || fields[i].Type.Nested() {
			return fmt.Errorf("its key names column %d, which cannot be one", id)
		}
	}
	return nil
}

func fieldsFromJSON(stored []fieldJSON) (fields []rows.Field, err error) {
	for _, f := range stored {
		kind := rows.Kind(max(0, slices.Index(kindNames, f.Kind))) // 0 for an unknown name
		t := rows.Type{Kind: kind, Precision: f.Precision, Scale: f.Scale, Length: f.Length}
		t.Fields, err = fieldsFromJSON(f.Fields)
		if err != nil {
			return nil, err
		}
		if !isValidType(t) {
			return nil, fmt.Errorf("column %s has no valid type", f.Name)
		}
		fields = append(fields, rows.Field{ID: f.ID, Name: f.Name, Type: t, Required: f.Required})
	}
	return fields, nil
}

func isValidType(t rows.Type) bool {
	if t.Kind == 0 || t.Length < 0 {
		return false
	}
	switch t.Kind {
	case rows.Struct:
		return len(t.Fields) > 0
	case rows.List:
		return len(t.Fields) == 1
	case rows.Map:
		return len(t.Fields) == 2
	default:
		return len(t.Fields) == 0
	}
}
