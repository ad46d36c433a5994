package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// The values of replace.
const (
	replaceTable      = "table"
	replacePartitions = "partitions"
)

// These match a partition whose value spells a month or a day, as in dt=2025-03 or dt="20250301".
const (
	datePartSeparator = `(?:[-/._]|%2F)?`
	monthPattern      = `="?(?:19|20)\d\d` + datePartSeparator + `(?:0[1-9]|1[0-2])`
)

var (
	monthValue = regexp.MustCompile(monthPattern)
	dayValue   = regexp.MustCompile(monthPattern + datePartSeparator + `[0-3]\d`)
	// timeColumnName matches the usual names of columns that hold a part of a date, whose values do not show that.
	timeColumnName = regexp.MustCompile(`(?i)(^|_)(dt|ds|pt|date|day|dd|hour|hr|hh|week|month|mm|quarter|year|yyyy)$`)
)

// partialOverwrite is the state of an overwrite that may replace only some of the table's partitions.
type partialOverwrite struct {
	// stored are the table's partitions at the start. One that appears later is newer than the job.
	stored []lake.Partition
	// written are the partitions of the job's rows.
	written lake.PartitionSet
	// folders holds the lower-case names of the name=value folders that the rows came from.
	folders map[string]bool
	// lastObject is the input object whose folders were recorded last.
	lastObject string
	// notes are for the user, once the job has committed.
	notes flow.Notes
}

// newPartialOverwrite returns nil unless the job may replace only a part of its table.
func (s *sink) newPartialOverwrite() (*partialOverwrite, error) {
	// A sync that reads all of a source table replaces the whole lake table.
	mirrors := s.allRows && len(s.partition) == 0 && s.replace == ""
	if s.mode != overwrite || len(s.partitionBy) == 0 || s.replace == replaceTable || mirrors {
		return nil, nil
	}
	stored, err := s.table.Partitions(s.ctx)
	if err != nil {
		return nil, fmt.Errorf(`%w, or give "replace": "table" to replace every partition`, err)
	}
	return &partialOverwrite{stored: stored, written: lake.PartitionSet{}, folders: map[string]bool{}}, nil
}

func (o *partialOverwrite) recordFolders(object string) {
	if object == o.lastObject {
		return
	}
	o.lastObject = object
	segments := strings.Split(object, "/")
	for _, folder := range segments[:len(segments)-1] {
		if name, _, found := strings.Cut(folder, "="); found {
			o.folders[strings.ToLower(name)] = true
		}
	}
}

func (o *partialOverwrite) recordPartitions(output lake.Writer, batches []rows.Batch) error {
	for _, batch := range batches {
		partitions, _, err := output.PartitionsOf(batch)
		if err != nil {
			return err
		}
		for _, p := range partitions {
			o.written.Add(p)
		}
	}
	return nil
}

func (o *partialOverwrite) note(count int, outcome string) {
	if count > 0 {
		o.notes.Addf("%d of the table's %d partitions were %s", count, len(o.stored), outcome)
	}
}

// fieldScope is what one partition field says about the partitions that an overwrite replaces.
type fieldScope struct {
	// values are those that the job loads.
	values map[string]bool
	// fixed and ambiguous decide about a partition with any other value. With fixed, it is kept. Otherwise, with
	// ambiguous, the job fails and asks the user to choose. With neither, it is removed.
	fixed, ambiguous bool
}

// clearPartitions has the writer remove the partitions that the job replaces, and returns them.
func (s *sink) clearPartitions() ([]lake.Partition, error) {
	scopes, err := s.fieldScopes()
	if err != nil {
		return nil, err
	}
	o := s.partialOverwrite
	cleared := lake.NewPartitionSet(o.written.Sorted())
	var ambiguous []lake.Partition
	kept, removed := 0, 0
	for _, p := range o.stored {
		switch {
		case o.written.Has(p):
		case isOutOfScope(scopes, p) || s.replace == replacePartitions:
			kept++
		case isAmbiguous(scopes, p):
			ambiguous = append(ambiguous, p)
		default:
			cleared.Add(p)
			removed++
		}
	}
	if len(ambiguous) > 0 {
		return nil, fmt.Errorf("the job has no rows for %d of its %d partitions, such as %s, and does not say whether "+
			`they should stay: give the writer "replace": "partitions" to replace only those that it has rows for, `+
			`"replace": "table" to remove the others, or a "partition"`, len(ambiguous), len(o.stored), ambiguous[0])
	}
	o.note(kept, "left as they are")
	o.note(removed, "removed, since the job has no rows for them")
	partitions := cleared.Sorted()
	s.output.ClearPartitions(partitions)
	return partitions, nil
}

// fieldScopes returns a scope for each of the table's partition fields.
func (s *sink) fieldScopes() ([]fieldScope, error) {
	scopes := make([]fieldScope, len(s.partitionBy))
	for i := range scopes {
		scopes[i].values = map[string]bool{}
		for _, p := range s.partialOverwrite.written {
			scopes[i].values[p[i]] = true
		}
	}
	if len(s.partition) == 0 {
		for i := range scopes {
			s.inferScope(i, &scopes[i])
		}
		return scopes, nil
	}
	// The job may have no rows that would show its partition.
	given, _, err := s.output.PartitionsOf(s.partitionRow)
	if err != nil {
		return nil, err
	}
	for i, field := range s.partitionBy {
		if field.Transform == lake.Identity && s.givesPartition(field.Column) {
			scopes[i] = fieldScope{values: map[string]bool{given[0][i]: true}, fixed: true}
		}
	}
	return scopes, nil
}

// givesNewPartition reports whether "partition" names one that the table does not have, so that nothing is replaced. It
// may open s.output.
func (s *sink) givesNewPartition() (bool, error) {
	if s.partialOverwrite == nil || len(s.partition) == 0 {
		return false, nil
	}
	if err := s.openOutput(); err != nil {
		return false, err
	}
	scopes, err := s.fieldScopes()
	if err != nil {
		return false, err
	}
	isInScope := func(p lake.Partition) bool { return !isOutOfScope(scopes, p) }
	return !slices.ContainsFunc(s.partialOverwrite.stored, isInScope), nil
}

// isOutOfScope reports whether a partition differs from the job's rows in a fixed field, and so must be kept.
func isOutOfScope(scopes []fieldScope, p lake.Partition) bool {
	for i, scope := range scopes {
		if scope.fixed && !scope.values[p[i]] {
			return true
		}
	}
	return false
}

// isAmbiguous reports whether a partition has another value than the job in an ambiguous field.
func isAmbiguous(scopes []fieldScope, p lake.Partition) bool {
	for i, scope := range scopes {
		if scope.ambiguous && !scope.values[p[i]] {
			return true
		}
	}
	return false
}

// inferScope sets scope's flags for partition field i of a job that gives no "partition". The field is fixed if the job
// loads a single value of it, which is either a day or less, or comes from a constant or a folder. It is ambiguous if
// it is a time, a constant or a folder, because such a job probably loads only a part of the table.
func (s *sink) inferScope(i int, scope *fieldScope) {
	field := s.partitionBy[i]
	supplied := flow.FindField(s.job.fields, field.Column) >= 0
	single := supplied && len(scope.values) == 1
	declared := s.job.isConstant(field.Column) || s.partialOverwrite.folders[strings.ToLower(field.Column)]
	ofTime, withinDay := s.timeScale(i)
	scope.fixed = single && (declared || withinDay)
	scope.ambiguous = ofTime || declared
}

// timeScale reports whether a partition field divides the table by time, and if so into days or less.
func (s *sink) timeScale(i int) (ofTime, withinDay bool) {
	field := s.partitionBy[i]
	if field.Transform == lake.Bucket {
		return false, false
	}
	if field.Transform.OfTime() {
		return true, field.Transform == lake.Day || field.Transform == lake.Hour
	}
	if at := flow.FindField(s.mapping.To.Fields, field.Column); at >= 0 && flow.IsTime(s.mapping.To.Fields[at].Type) {
		return true, true
	}
	ofTime = timeColumnName.MatchString(field.Column)
	for _, p := range s.partialOverwrite.stored {
		ofTime = ofTime || monthValue.MatchString(p[i])
	}
	for _, p := range s.partialOverwrite.written {
		withinDay = withinDay || dayValue.MatchString(p[i])
	}
	return ofTime, withinDay
}
