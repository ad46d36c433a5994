package envelopes

// This file maps the logical types of Kafka Connect and Debezium to shapes. JSON and Avro schemas both name them.

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows"
)

var zonedTimestamp = shapeOf(rows.TimestampTZ)

// zonedTimestamps has the connectors whose ZonedTimestamp differs from PostgreSQL's, by their source's type name.
var zonedTimestamps = map[string]*Shape{
	// SQL Server and Oracle have digits below the microsecond.
	"io.debezium.connector.sqlserver.Source": {Type: zonedTimestamp.Type, NewColumnType: textType},
	"io.debezium.connector.oracle.Source":    {Type: zonedTimestamp.Type, NewColumnType: textType},
	// The TIMESTAMP of MySQL and MariaDB starts one second after the epoch.
	"io.debezium.connector.mysql.Source":   {Type: zonedTimestamp.Type, ZeroAtEpoch: true},
	"io.debezium.connector.mariadb.Source": {Type: zonedTimestamp.Type, ZeroAtEpoch: true},
}

// refineByConnector gives the ZonedTimestamp columns of a Debezium envelope the shape that their connector needs.
// source is the type name of the envelope's source field. The envelope's shape must not be in use yet.
func refineByConnector(envelope *Shape, source string) {
	refined := zonedTimestamps[source]
	row := envelope.Member("after")
	if refined == nil || row == nil {
		return
	}
	for i, member := range row.Members {
		if member.Shape == zonedTimestamp {
			row.Members[i].Shape = refined
		}
	}
}

var logicalTimes = map[string]*Shape{
	"org.apache.kafka.connect.data.Date":      epochShape(rows.Date, scalars.Day),
	"org.apache.kafka.connect.data.Time":      timeOfDayShape(time.Millisecond),
	"org.apache.kafka.connect.data.Timestamp": epochShape(rows.Timestamp, time.Millisecond),
	"io.debezium.time.Date":                   epochShape(rows.Date, scalars.Day),
	"io.debezium.time.Time":                   timeOfDayShape(time.Millisecond),
	"io.debezium.time.MicroTime":              timeOfDayShape(time.Microsecond),
	"io.debezium.time.NanoTime":               epochShape(rows.Time, time.Nanosecond),
	"io.debezium.time.Timestamp":              epochShape(rows.Timestamp, time.Millisecond),
	"io.debezium.time.MicroTimestamp":         epochShape(rows.Timestamp, time.Microsecond),
	"io.debezium.time.NanoTimestamp":          epochShape(rows.Timestamp, time.Nanosecond),
	"io.debezium.time.ZonedTimestamp":         zonedTimestamp,
	"io.debezium.time.IsoDate":                shapeOf(rows.Date),
	"io.debezium.time.IsoTime":                timeOfDayShape(0),
	"io.debezium.time.IsoTimestamp":           shapeOf(rows.Timestamp),
}

// logicalShape returns the shape of a named Connect type, or nil if the underlying type is enough.
func logicalShape(name string, parameter func(string) string, bytesEncoding Encoding) (*Shape, error) {
	switch name {
	case "org.apache.kafka.connect.data.Decimal":
		precision, _ := strconv.ParseInt(parameter("connect.decimal.precision"), 10, 32)
		scale, err := strconv.ParseInt(parameter("scale"), 10, 32)
		if err != nil {
			return nil, errors.New("a decimal without a scale")
		}
		return connectDecimal(decimalEncoding(bytesEncoding), int(precision), int(scale)), nil
	case "io.debezium.data.Enum":
		if strings.Contains(parameter("allowed"), `\,`) {
			return &Shape{Type: textType, Encoding: EscapedCommas}, nil
		}
	case "":
		// Only the parameter that column.propagate.source.type adds tells a BIGINT UNSIGNED from a signed one.
		sourceType := strings.ToUpper(parameter("__debezium.source.column.type"))
		if strings.HasPrefix(sourceType, "BIGINT UNSIGNED") || strings.HasPrefix(sourceType, "INT8 UNSIGNED") {
			return &Shape{Type: rows.Type{Kind: rows.Long}, NewColumnType: UnsignedType, Encoding: Unsigned}, nil
		}
	case "io.debezium.data.VariableScaleDecimal":
		value := Member{"value", bytesShape(bytesEncoding)}
		return &Shape{Type: textType, Encoding: ScaledDecimal, Members: []Member{value}}, nil
	}
	return logicalTimes[name], nil
}

// connectDecimal corrects a negative scale. Debezium reads the 11 bits of PostgreSQL's scale as unsigned, so -3 comes
// as 2045. The column's type needs the true scale, but the values are encoded at the one that was sent.
func connectDecimal(encoding Encoding, precision, scale int) *Shape {
	const largestScale, scaleRange = 1000, 1 << 11
	if scale <= largestScale || scale >= scaleRange {
		return decimalShape(encoding, precision, scale)
	}
	s := decimalShape(encoding, precision, scale-scaleRange)
	s.Scale = scale
	return s
}

func decimalEncoding(bytesEncoding Encoding) Encoding {
	if bytesEncoding == Raw {
		return RawDecimal
	}
	return Base64Decimal
}
