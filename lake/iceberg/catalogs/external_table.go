package catalogs

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/apache/iceberg-go"
)

// Glue and Hive keep an Iceberg table as an external table with these parameters.
const (
	typeParameter     = "table_type"
	locationParameter = "metadata_location"
	previousParameter = "previous_metadata_location"
	externalTable     = "EXTERNAL_TABLE"
)

func isIceberg(parameters map[string]string) bool {
	return strings.EqualFold(parameters[typeParameter], "iceberg") && parameters[locationParameter] != ""
}

// metadataLocation returns the URL of the table's current metadata file.
func metadataLocation(parameters map[string]string) (string, error) {
	if !isIceberg(parameters) {
		return "", errors.New("the catalog has a table or view of this name that is not an Iceberg table; " +
			"choose another name")
	}
	return parameters[locationParameter], nil
}

func newTableParameters(location string) map[string]string {
	return map[string]string{typeParameter: "ICEBERG", "EXTERNAL": "TRUE", locationParameter: location}
}

// withLocation returns a copy of a table's parameters that points to a new metadata file. Other parameters stay.
func withLocation(parameters map[string]string, location string) map[string]string {
	updated := maps.Clone(parameters)
	updated[previousParameter] = parameters[locationParameter]
	updated[locationParameter] = location
	return updated
}

// hiveType returns a type's name in Hive, for display only. Engines take an Iceberg table's types from its metadata.
func hiveType(t iceberg.Type) string {
	switch t := t.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DateType:
		return t.String()
	case iceberg.Int64Type:
		return "bigint"
	case iceberg.TimestampType, iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return "timestamp"
	case iceberg.BinaryType, iceberg.FixedType:
		return "binary"
	case iceberg.DecimalType:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision(), t.Scale())
	case *iceberg.ListType:
		return "array<" + hiveType(t.Element) + ">"
	case *iceberg.MapType:
		return "map<" + hiveType(t.KeyType) + "," + hiveType(t.ValueType) + ">"
	case *iceberg.StructType:
		var members []string
		for _, field := range t.FieldList {
			members = append(members, sanitizeName(field.Name)+":"+hiveType(field.Type))
		}
		return "struct<" + strings.Join(members, ",") + ">"
	default:
		return "string"
	}
}

// sanitizeName keeps a member's name from being read as the syntax of its type.
func sanitizeName(name string) string {
	return strings.Map(func(c rune) rune {
		if ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z') || ('0' <= c && c <= '9') {
			return c
		}
		return '_'
	}, name)
}
