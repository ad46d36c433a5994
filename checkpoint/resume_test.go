package checkpoint_test

import (
	"errors"
	"fmt"
	"testing"

	"lakefeed/checkpoint"
)

func tableAt(next int64) checkpoint.Table {
	return checkpoint.Table{HasCommits: true, Offsets: move(nil, p0, next).Seen()}
}

// steady returns a pipeline that began at offset 5 and has its mark at 50. Table a has been idle since 20, and
// table b has committed past the mark.
func steady() *checkpoint.State {
	return &checkpoint.State{
		Mark: checkpoint.Mark{
			Offsets: move(nil, p0, 50).Seen(),
			Covers:  checkpoint.Covers{p0: {Start: 5, Routing: "rules", Tables: map[string]int64{"a": 20, "b": 50}}},
			Topics:  map[string][]checkpoint.Source{p0.Topic: {{Table: "a"}, {Table: "b"}}},
		},
		Tables:       map[string]checkpoint.Table{"a": tableAt(20), "b": tableAt(60)},
		Logs:         map[checkpoint.Partition]checkpoint.Log{p0: {Stable: 100, End: 100}},
		FirstOffsets: map[checkpoint.Partition]int64{p0: 7},
		Routing: checkpoint.Routing{
			Fingerprint: "rules",
			TableOf:     func(_ string, source checkpoint.Source) string { return source.Table },
		},
	}
}

func TestWhereToResume(t *testing.T) {
	type change = func(*checkpoint.State)
	setTable := func(name string, table checkpoint.Table) change {
		return func(s *checkpoint.State) { s.Tables[name] = table }
	}
	deleteBelow := func(offset int64) change {
		return func(s *checkpoint.State) { s.Logs[p0] = checkpoint.Log{Start: offset, Stable: 100, End: 100} }
	}
	leadAllTo := func(name string) change {
		return func(s *checkpoint.State) {
			s.Routing.Fingerprint = "other rules"
			s.Routing.TableOf = func(string, checkpoint.Source) string { return name }
		}
	}
	forgetMark := func(s *checkpoint.State) { s.Mark = checkpoint.Mark{} }
	onlyB := func(s *checkpoint.State) { s.Routing.OnlyTable = "b" }
	replaceA := setTable("a", checkpoint.Table{HasCommits: true})
	removeA := setTable("a", checkpoint.Table{})

	for name, c := range map[string]struct {
		changes []change
		want    string
	}{
		"an idle table holds nothing back":  {nil, "50"},
		"a new pipeline":                    {[]change{forgetMark}, "7"},
		"a table was rolled back":           {[]change{setTable("b", tableAt(30))}, "30"},
		"a table was removed":               {[]change{removeA}, "5"},
		"the rules have changed":            {[]change{leadAllTo("c")}, "5"},
		"a single table is ahead":           {[]change{onlyB}, "60"},
		"a single table has no mark":        {[]change{onlyB, forgetMark}, "60"},
		"retention took applied records":    {[]change{deleteBelow(50)}, "50"},
		"retention took unread records":     {[]change{deleteBelow(51)}, "a break"},
		"retention took a rolled-back part": {[]change{deleteBelow(40), setTable("b", tableAt(30))}, "a break"},
		"retention took a removed table's":  {[]change{deleteBelow(10), removeA}, "50 without a"},
		"retention took a new table's":      {[]change{deleteBelow(10), leadAllTo("c")}, "10 without c"},
		"a table was replaced":              {[]change{replaceA}, "lost offsets"},
	} {
		state := steady()
		for _, apply := range c.changes {
			apply(state)
		}
		if got := describe(state.Resume(p0)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func describe(r checkpoint.Resumption, err error) string {
	switch {
	case errors.As(err, new(*checkpoint.Break)):
		return "a break"
	case errors.As(err, new(*checkpoint.LostOffsetsError)):
		return "lost offsets"
	case len(r.Incomplete) > 0:
		return fmt.Sprintf("%d without %s", r.At.Next, r.Incomplete[0].Table)
	}
	return fmt.Sprint(r.At.Next)
}

func TestAHaltedTableHoldsBackItselfAndTheMark(t *testing.T) {
	read := checkpoint.Positions{p0: {Next: 40}, p1: {Next: 9}}
	halted := checkpoint.Intake{HaltedAt: checkpoint.Positions{p0: {Next: 30}}}
	if got := halted.Targets(tableAt(20).Offsets, read); len(got) != 1 || got[p0].Next != 30 {
		t.Errorf("the table commits %v", got)
	}
	if got := checkpoint.LowMark(read, []checkpoint.Intake{{}, halted}); got[p0].Next != 30 || got[p1].Next != 9 {
		t.Errorf("the mark moves to %v", got)
	}
}

func TestReadingAgainMovesNoOffsetBack(t *testing.T) {
	intake := checkpoint.Intake{Fed: map[checkpoint.Partition]bool{p0: true, p1: true}}
	got := intake.Targets(tableAt(60).Offsets, checkpoint.Positions{p0: {Next: 40}, p1: {Next: 9}})
	if len(got) != 1 || got[p1].Next != 9 {
		t.Errorf("the table commits %v", got)
	}
}
