package files_test

import (
	"testing"

	. "lakefeed/batch/internal/batchtest"
)

func TestAMisspeltJSONKeyFailsTheJob(t *testing.T) {
	s := NewSite(t)
	s.Put("in/a", `{"id": 1, "amount": 5, "line1": "x", "memo": null, "created_at": 1, "userId": 2}`+"\n")
	s.Put("in/b", `{"id": 2, "amounts": 6}`+"\n")
	with := func(name string) string {
		return Files(`"object": "in", "fileFormat": "jsonl", "column": [{"name": "id"}, {"name": "` + name + `"}]`)
	}
	for _, slip := range []string{"amonut", "amont", "amuunt", "user_id"} {
		s.Fails(Job(with(slip), Files(`"object": "out/p"`)), `has the key "`+slip+`", but`)
	}
	s.Equal(s.Keys("out"), []string{})

	for _, optional := range []string{"coupon", "line2", "deleted_at"} {
		s.Run(Job(with(optional), Printer))
		want := `no record that was read has a value for the key "` + optional + `", so its column is null`
		s.Equal(s.Notes, []string{want})
	}
	for _, present := range []string{"amounts", "memo"} {
		s.Run(Job(with(present), Printer))
		s.Equal(s.Notes, []string{})
	}
}

func TestAFolderFillsOnlyTheJSONRecordsThatLackItsKey(t *testing.T) {
	s := NewSite(t)
	s.Put("in/dt=1/a", `{"id": 1}`+"\n")
	s.Put("in/dt=2/a", `{"id": 2, "dt": 7}`+"\n")
	const columns = `"fileFormat": "jsonl", "column": [{"name": "id"}, {"name": "dt"}]`
	s.Run(Job(Files(`"object": "in", `+columns), Printer))
	s.Equal(SortedLines(s.Printed), []string{"1\t1\n", "2\t7\n"})
	s.Prints(Files(`"object": "in/dt=1", `+columns), "1|1")
	s.Equal(s.Notes, []string{})
}
