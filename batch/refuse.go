package batch

import (
	"fmt"
	"slices"
	"strings"

	"lakefeed/batch/script"
	"lakefeed/configs"
)

// refuse names a step that lakefeed lacks, and the way round it.
func refuse(step script.Step, role string, known []string) {
	var way string
	switch kind := step.Type; {
	case len(kind) > 4 && configs.Nearest(kind, known) != "":
		way = fmt.Sprintf("did you mean %q?", configs.Nearest(kind, known))
	case role == "transformer":
		way = "remove the step, and transform the written files or table with a query engine"
	case (kind == "odps" || kind == "maxcompute") && role == "writer":
		way = "write Parquet with an oss step, then read it in MaxCompute through an external table or LOAD"
	case kind == "odps" || kind == "maxcompute":
		way = "UNLOAD the table to OSS in MaxCompute, then read the files with an oss step"
	case kind == "hdfs" || kind == "txtfile" || kind == "ftp":
		way = "use an oss step whose datasource is of type local, on a folder or a mount"
	case kind == "kafka" && role == "reader":
		way = "`lakefeed stream --until-caught-up` copies topics into tables"
	case role == "writer":
		way = "write CSV or Parquet files, and load them with that system's own tool"
	default:
		way = "export CSV or Parquet files with that system's own tool, and read those"
	}
	if len(known) > 0 {
		slices.Sort(known)
		way += fmt.Sprintf(" (the %ss are %s)", role, strings.Join(known, ", "))
	}
	step.At.Fail("lakefeed has no %s %q: %s", role, step.Type, way)
}
