package envelopes

import (
	"slices"
	"strconv"
	"strings"

	"lakefeed/formats/rows"
)

// mysqlKinds gives a TIMESTAMP no zone, because Canal writes it in its local zone and does not say which that is.
var mysqlKinds = map[string]rows.Kind{
	"tinyint": rows.Int, "smallint": rows.Int, "mediumint": rows.Int, "int": rows.Int, "integer": rows.Int,
	"year": rows.Int, "bool": rows.Int, "boolean": rows.Int, "bigint": rows.Long,
	"float": rows.Float, "double": rows.Double, "real": rows.Double,
	"date": rows.Date, "datetime": rows.Timestamp, "timestamp": rows.Timestamp,
}

var mysqlBinaries = []string{
	"binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "geometry", "point", "linestring", "polygon",
	"multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection",
}

// mysqlShape reads a column's type, as in "decimal(10,2) unsigned", for values as Canal spells them.
func mysqlShape(declaration string) *Shape {
	var words, labels []string
	var sizes []int
	for _, t := range tokenize(declaration) {
		n, err := strconv.ParseUint(t.text, 10, 16)
		if t.quote == '\'' {
			labels = append(labels, t.text)
		} else if err == nil {
			sizes = append(sizes, int(n))
		} else {
			words = append(words, strings.ToLower(t.text))
		}
	}
	// Padding lets the cases below index without checking lengths.
	sizes = append(sizes, 0, 0)
	words = append(words, "")
	name := words[0]
	unsigned := slices.Contains(words, "unsigned") || slices.Contains(words, "zerofill")
	switch {
	case name == "serial", name == "bigint" && unsigned, name == "bit" && sizes[0] == 64:
		return decimalShape(Plain, 20, 0)
	case name == "bit" && sizes[0] == 1:
		return shapeOf(rows.Boolean)
	case name == "bit", (name == "int" || name == "integer") && unsigned:
		return shapeOf(rows.Long)
	case name == "float" && sizes[0] > 24 && sizes[1] == 0:
		return shapeOf(rows.Double)
	case slices.Contains([]string{"decimal", "numeric", "fixed", "dec"}, name) && sizes[0] > 0:
		return decimalShape(Plain, sizes[0], sizes[1])
	case name == "enum" && labels != nil:
		return &Shape{Type: rows.Type{Kind: rows.String}, Encoding: EnumNumber, Labels: labels}
	case name == "set" && labels != nil:
		return &Shape{Type: rows.Type{Kind: rows.String}, Encoding: SetMask, Labels: labels}
	case name == "time":
		return timeOfDayShape(0)
	case slices.Contains(mysqlBinaries, name):
		return bytesShape(Latin1)
	case mysqlKinds[name] != 0:
		return shapeOf(mysqlKinds[name])
	}
	return shapeOf(rows.String)
}
