package batch

import "testing"

func TestAMisspeltJSONKeyFailsTheJob(t *testing.T) {
	s := newSite(t)
	s.put("in/a", `{"id": 1, "amount": 5, "line1": "x", "memo": null, "created_at": 1, "userId": 2}`+"\n")
	s.put("in/b", `{"id": 2, "amounts": 6}`+"\n")
	with := func(name string) string {
		return files(`"object": "in", "fileFormat": "jsonl", "column": [{"name": "id"}, {"name": "` + name + `"}]`)
	}
	for _, slip := range []string{"amonut", "amont", "amuunt", "user_id"} {
		s.fails(job(with(slip), files(`"object": "out/p"`)), `has the key "`+slip+`", but`)
	}
	s.equal(s.keys("out"), []string{})

	for _, optional := range []string{"coupon", "line2", "deleted_at"} {
		s.run(job(with(optional), printer))
		want := `no record that was read has a value for the key "` + optional + `", so its column is null`
		s.equal(s.notes, []string{want})
	}
	for _, present := range []string{"amounts", "memo"} {
		s.run(job(with(present), printer))
		s.equal(s.notes, []string{})
	}
}

func TestAFolderFillsOnlyTheJSONRecordsThatLackItsKey(t *testing.T) {
	s := newSite(t)
	s.put("in/dt=1/a", `{"id": 1}`+"\n")
	s.put("in/dt=2/a", `{"id": 2, "dt": 7}`+"\n")
	const columns = `"fileFormat": "jsonl", "column": [{"name": "id"}, {"name": "dt"}]`
	s.run(job(files(`"object": "in", `+columns), printer))
	s.equal(sortedLines(s.printed), []string{"1\t1\n", "2\t7\n"})
	s.prints(files(`"object": "in/dt=1", `+columns), "1|1")
	s.equal(s.notes, []string{})
}
