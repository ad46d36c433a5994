package external

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/apache/arrow-go/v18/parquet/schema"
)

var (
	plainAnnotations = map[string]schema.LogicalType{
		"": schema.NoLogicalType{}, "UTF8": schema.StringLogicalType{}, "STRING": schema.StringLogicalType{},
		"ENUM": schema.EnumLogicalType{}, "JSON": schema.JSONLogicalType{}, "BSON": schema.BSONLogicalType{},
		"UUID": schema.UUIDLogicalType{}, "DATE": schema.DateLogicalType{}, "INTERVAL": schema.IntervalLogicalType{},
		"FLOAT16": schema.Float16LogicalType{}, "LIST": schema.ListLogicalType{},
		"MAP": schema.MapLogicalType{}, "MAP_KEY_VALUE": schema.MapLogicalType{},
	}
	timeUnits = map[string]schema.TimeUnitType{
		"MILLIS": schema.TimeUnitMillis, "MICROS": schema.TimeUnitMicros, "NANOS": schema.TimeUnitNanos,
	}

	decimalAnnotation = regexp.MustCompile(`^DECIMAL\((\d{1,4})(?:,(\d{1,4}))?\)$`)
	// Times and integers each have an old spelling, such as TIME_MILLIS, and a new one, such as TIME(MILLIS,TRUE).
	timeAnnotation = regexp.MustCompile(
		`^(TIME|TIMESTAMP)(?:_(MILLIS|MICROS)|\((MILLIS|MICROS|NANOS),(TRUE|FALSE)\))$`)
	integerAnnotation = regexp.MustCompile(`^(?:(U?)INT_(8|16|32|64)|INT(?:EGER)?\((8|16|32|64),(TRUE|FALSE)\))$`)
)

// parseAnnotation takes the text in upper case, without spaces.
func parseAnnotation(text string) (schema.LogicalType, error) {
	if logical, ok := plainAnnotations[text]; ok {
		return logical, nil
	}
	if m := decimalAnnotation.FindStringSubmatch(text); m != nil {
		precision, _ := strconv.Atoi(m[1])
		scale, _ := strconv.Atoi("0" + m[2])
		if precision < 1 || precision > maxPrecision || scale > precision {
			return nil, fmt.Errorf("%s needs a precision of 1 to 38 and a scale no larger", text)
		}
		return schema.NewDecimalLogicalType(int32(precision), int32(scale)), nil
	}
	// Each spelling captures the unit or the width in its own submatch. Only one of m[2] and m[3] is not empty.
	if m := timeAnnotation.FindStringSubmatch(text); m != nil {
		unit := timeUnits[m[2]+m[3]]
		isAdjustedToUTC := m[4] != "FALSE"
		if m[1] == "TIME" {
			return schema.NewTimeLogicalType(isAdjustedToUTC, unit), nil
		}
		return schema.NewTimestampLogicalType(isAdjustedToUTC, unit), nil
	}
	if m := integerAnnotation.FindStringSubmatch(text); m != nil {
		width, _ := strconv.Atoi(m[2] + m[3])
		isSigned := m[1] != "U" && m[4] != "FALSE"
		return schema.NewIntLogicalType(int8(width), isSigned), nil
	}
	const examples = "UTF8, DATE, DECIMAL(10,2), TIMESTAMP_MILLIS, INT_8, LIST or MAP"
	return nil, fmt.Errorf("%.40s is not an annotation such as %s", text, examples)
}
