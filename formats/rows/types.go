package rows

import "slices"

// Kind is a column type that every table format can hold.
type Kind uint8

// Each kind has exactly one Arrow form, given beside it. The nested kinds must stay last, because code compares a
// kind with Struct.
const (
	Boolean     Kind = iota + 1 // bool
	Int                         // int32
	Long                        // int64
	Float                       // float32
	Double                      // float64
	Decimal                     // decimal128
	Date                        // date32
	Time                        // time64[us]
	Timestamp                   // timestamp[us], no zone
	TimestampTZ                 // timestamp[us, UTC]
	String                      // utf8
	Binary                      // binary
	UUID                        // fixed_size_binary[16]
	Fixed                       // fixed_size_binary[Length]
	Struct                      // struct
	List                        // list
	Map                         // map
)

// Type is a Kind with its parameters.
type Type struct {
	Kind             Kind
	Precision, Scale int // Decimal
	Length           int // Fixed
	// Fields are a Struct's members, a List's "element", or a Map's "key" and "value".
	Fields []Field
}

// Nested reports whether the type has member fields.
func (t Type) Nested() bool { return t.Kind >= Struct }

// Equal reports whether two types are alike, member IDs included.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		t.Length == other.Length && slices.EqualFunc(t.Fields, other.Fields, Field.Equal)
}

// WidensTo reports whether every table format can read stored values of this primitive type as the other type,
// without rewriting them.
func (t Type) WidensTo(other Type) bool {
	switch t.Kind {
	case Int:
		return other.Kind == Long
	case Float:
		return other.Kind == Double
	case Decimal:
		return other.Kind == Decimal && other.Scale == t.Scale && other.Precision > t.Precision
	default:
		return false
	}
}
