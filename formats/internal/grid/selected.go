package grid

// Absent stands for the index of a value that the record lacks, which makes its field null.
const Absent = -1

// BeginSelected starts a run whose rows are only some of their records' values. The records may match different
// templates. For each, call Match, CheckValues for the values that are not selected, and AddSelected.
func (g *Grid) BeginSelected(fields int) { g.begin(fields, quotedFlag) }

// Full reports whether the run has no room for another row.
func (g *Grid) Full() bool { return g.nextRowSpans() == nil }

// Match finds the values of a record, if it matches the template.
func (g *Grid) Match(s *Template, record []byte) bool {
	if len(g.matched.spans) <= s.fields {
		g.matched.spans = make([]span, s.fields+1)
	}
	g.matched.record = record
	return s.match(record, &g.matched.spans[0])
}

// Release drops the reference to the last record matched.
func (g *Grid) Release() { g.matched.record = nil }

// Value returns one of the values that Match found, as written.
func (g *Grid) Value(index int) []byte { return g.matched.spans[index].textIn(g.matched.record) }

// CheckValues reports whether some of the matched values are valid JSON. isValid judges those that the kernel cannot.
func (g *Grid) CheckValues(indexes []int, isValid func(cell []byte) bool) bool {
	for {
		plain := plainValues(g.matched.record, g.matched.spans, indexes)
		if plain == len(indexes) {
			return true
		}
		if !isValid(g.Value(indexes[plain])) {
			return false
		}
		indexes = indexes[plain+1:]
	}
}

// AddSelected adds a row of the matched values, given the index of each field's value.
func (g *Grid) AddSelected(indexes []int) {
	row := g.spans[len(g.rows)*g.fields:][:g.fields]
	for field, index := range indexes {
		if index == Absent {
			row[field] = span{size: absentFlag}
		} else {
			row[field] = g.matched.spans[index]
		}
	}
	g.add(g.matched.record)
}
