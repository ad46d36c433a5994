package external

import (
	"regexp"
	"strings"

	"lakefeed/formats/parquet/internal/decode"
)

// Keys of the footer by which Spark, Hive and Trino say what their dates and timestamps mean.
const (
	sparkVersionKey        = "org.apache.spark.version"
	sparkSchemaKey         = "org.apache.spark.sql.parquet.row.metadata"
	sparkLegacyDateTimeKey = "org.apache.spark.legacyDateTime"
	sparkLegacyInt96Key    = "org.apache.spark.legacyINT96"
	sparkZoneKey           = "org.apache.spark.timeZone"
	hiveZoneKey            = "writer.time.zone"
	hiveProlepticKey       = "writer.date.proleptic"
	hiveLegacyZonesKey     = "writer.zone.conversion.legacy"
)

// ProlepticMetadata returns the footer entries which tell Spark and Hive that a
// file has the Gregorian calendar throughout. Without them Hive moves days before
// 1582, and Spark 3 refuses to read those and timestamps before 1900.
func ProlepticMetadata() map[string]string {
	// Spark has no key for the calendar. It goes by the version, and 3.1 is the first that is all Gregorian.
	return map[string]string{sparkVersionKey: "3.1.0", hiveProlepticKey: "true", hiveLegacyZonesKey: "false"}
}

// int96Form is what a writer means by an INT96, on which the format is silent. An instant is a point in time, and a
// clock time is a date and time without a zone. The hybrid calendar is Java's old one: Julian before October 1582.
type int96Form uint8

const (
	int96Instant int96Form = iota
	// int96HybridInstant is an instant of the hybrid calendar: Spark's before 3.1, and Hive's before 3.
	int96HybridInstant
	// int96Clock is a clock time, stored as it is: Impala's.
	int96Clock
	// int96ZonedClock is a clock time that was moved from the writer's zone to UTC: Hive 3's and Trino's.
	int96ZonedClock
	// int96HybridDayClock is int96ZonedClock with the day in UTC numbered by the hybrid calendar: Hive 4's.
	int96HybridDayClock
	// int96LegacyClock is int96ZonedClock by the hybrid calendar and Java's old zones: an option of Hive 4.
	int96LegacyClock
)

// dialect is what a footer says about the file's dates and timestamps beyond their types.
// The zero value means that the file follows the Parquet specification.
type dialect struct {
	// These say that the hybrid calendar applies to dates, and to instants in an INT64.
	hybridDates, hybridInstants bool
	int96                       int96Form
	// zone is Java's name for the writer's time zone, or empty.
	zone string
	// arrowTypes has an entry for each leaf, or is nil.
	arrowTypes []arrowType
	// microsOnly says that the writer has no unit finer than a microsecond.
	microsOnly bool
}

// oldParquetJava matches the libraries of the Spark releases that do not yet give their version.
var oldParquetJava = regexp.MustCompile(`^parquet-mr($| \(| version 1\.(\d|10)\.)`)

func readDialect(file *decode.File) (dialect, error) {
	entries := file.Metadata
	createdBy := file.CreatedBy
	_, hasSparkSchema := entries[sparkSchemaKey]

	var d dialect
	switch {
	case entries[sparkVersionKey] != "", hasSparkSchema && oldParquetJava.MatchString(createdBy):
		d = sparkDialect(entries)
		// Arrow keeps the keys of a file that it rewrites, and may add finer values.
		d.microsOnly = strings.HasPrefix(createdBy, "parquet-mr")
	case entries[hiveZoneKey] != "", entries[hiveProlepticKey] != "", file.SchemaName == "hive_schema":
		d = hiveDialect(entries)
	case strings.HasPrefix(createdBy, "impala"):
		d.int96 = int96Clock
	}
	d.microsOnly = d.microsOnly || strings.HasPrefix(createdBy, "lakefeed ")

	var err error
	if encoded := entries[arrowSchemaKey]; encoded != "" {
		d.arrowTypes, err = parseArrowTypes(encoded, len(file.Leaves))
	}
	return d, err
}

// sparkDialect compares versions as text, as Spark does. A missing version sorts as the oldest.
func sparkDialect(entries map[string]string) dialect {
	version := entries[sparkVersionKey]
	_, legacyDateTime := entries[sparkLegacyDateTimeKey]
	_, legacyInt96 := entries[sparkLegacyInt96Key]

	d := dialect{zone: entries[sparkZoneKey]}
	d.hybridDates = version < "3.0.0" || legacyDateTime
	d.hybridInstants = d.hybridDates
	if version < "3.1.0" || legacyInt96 {
		d.int96 = int96HybridInstant
	}
	return d
}

// hiveDialect tells the releases apart by their keys. Hive 2 writes none, Hive 3.1.3
// and Trino only the zone, and Hive 4 also the calendar of its dates.
func hiveDialect(entries map[string]string) dialect {
	zone := entries[hiveZoneKey]
	proleptic := entries[hiveProlepticKey]
	d := dialect{zone: zone, hybridDates: strings.EqualFold(proleptic, "false")}
	switch {
	case zone == "" && strings.EqualFold(proleptic, "true"):
		d.int96 = int96Instant
	case zone == "":
		d.hybridDates = true
		d.int96 = int96HybridInstant
	case strings.EqualFold(entries[hiveLegacyZonesKey], "true"):
		d.int96 = int96LegacyClock
	case proleptic == "":
		d.int96 = int96ZonedClock
	default:
		d.int96 = int96HybridDayClock
	}
	return d
}
