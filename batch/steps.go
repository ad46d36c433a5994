package batch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/database"
	"lakefeed/batch/steps/embed"
	"lakefeed/batch/steps/extract"
	"lakefeed/batch/steps/files"
	"lakefeed/batch/steps/milvus"
	"lakefeed/batch/steps/stream"
	"lakefeed/batch/steps/table"
	"lakefeed/configs"
)

// stepKind is one package of steps. A constructor is nil for a role that the package does not have.
type stepKind struct {
	// types are the values of stepType that select this package.
	types       []string
	reader      flow.NewReader
	transformer flow.NewTransformer
	writer      flow.NewWriter
}

// stepKinds lists every step. To add one, write a package under steps and give it a line here.
func stepKinds(setup *flow.Setup) []stepKind {
	tableFormats := slices.Collect(maps.Keys(setup.OpenWarehouse))
	return []stepKind{
		{types: []string{"cos", "oss", "s3"}, reader: files.NewReader, writer: files.NewWriter},
		{types: []string{"mysql", "postgresql"}, reader: database.NewReader},
		{types: tableFormats, writer: table.NewWriter},
		{types: []string{"milvus"}, writer: milvus.NewWriter},
		{types: []string{"stream"}, reader: stream.NewReader, writer: stream.WriterConstructor(files.NewLocalWriter)},
		{types: []string{"json-extracting"}, transformer: extract.NewTransformer},
		{types: []string{"embedding-transformer"}, transformer: embed.NewTransformer},
	}
}

// newSteps checks the script's steps in order, because the reader describes its input to later steps through setup. A
// step of an unknown type is recorded as a fault in the script, and is left out.
func newSteps(setup *flow.Setup, s *script.Script) (steps flow.Steps) {
	if kind, found := findKind(setup, s.Reader, readerRole); found {
		steps.Reader = kind.reader(setup, s.Reader)
	}
	for _, step := range s.Transformers {
		if kind, found := findKind(setup, step, transformerRole); found {
			transform := flow.Transform{Type: step.Type, Transformer: kind.transformer(setup, step)}
			steps.Transforms = append(steps.Transforms, transform)
		}
	}
	if kind, found := findKind(setup, s.Writer, writerRole); found {
		steps.Writer = kind.writer(setup, s.Writer)
	}
	return steps
}

// role is a step's place in a job, as messages name it.
type role string

const (
	readerRole      role = "reader"
	transformerRole role = "transformer"
	writerRole      role = "writer"
)

func (k stepKind) has(r role) bool {
	switch r {
	case readerRole:
		return k.reader != nil
	case transformerRole:
		return k.transformer != nil
	default:
		return k.writer != nil
	}
}

// findKind returns the kind that serves a step in a role, or records a fault.
func findKind(setup *flow.Setup, step script.Step, r role) (stepKind, bool) {
	var known []string
	for _, kind := range stepKinds(setup) {
		if !kind.has(r) {
			continue
		}
		if slices.Contains(kind.types, step.Type) {
			return kind, true
		}
		known = append(known, kind.types...)
	}
	slices.Sort(known)
	step.TypeValue.Fail("lakefeed has no %s %q: %s (the %ss are %s)",
		r, step.Type, workaround(step.Type, r, known), r, strings.Join(known, ", "))
	return stepKind{}, false
}

// workaround returns advice for a user whose script has a step that lakefeed lacks.
func workaround(stepType string, r role, known []string) string {
	// A short name is near to many others by chance.
	if nearest := configs.Nearest(stepType, known); nearest != "" && len(stepType) > 4 {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	isMaxCompute := stepType == "odps" || stepType == "maxcompute"
	switch {
	case r == transformerRole:
		return "remove the step, and transform the written files or table with a query engine"
	case isMaxCompute && r == writerRole:
		return "write Parquet with an oss step, then read it in MaxCompute through an external table or LOAD"
	case isMaxCompute:
		return "UNLOAD the table to OSS in MaxCompute, then read the files with an oss step"
	case stepType == "hdfs" || stepType == "txtfile" || stepType == "ftp":
		return "use an oss step whose datasource is of type local, on a folder or a mount"
	case stepType == "kafka" && r == readerRole:
		return "`lakefeed stream --until-caught-up` copies topics into tables"
	case r == writerRole:
		return "write CSV or Parquet files, and load them with that system's own tool"
	default:
		return "export CSV or Parquet files with that system's own tool, and read those"
	}
}
