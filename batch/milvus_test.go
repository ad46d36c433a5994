package batch

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"lakefeed/configs"
	"lakefeed/connectors/embeddings/embeddingstest"
	"lakefeed/connectors/milvus/milvustest"
)

// vectorSite has a stand-in for Milvus as the datasource "vectors".
type vectorSite struct {
	*site
	milvus *milvustest.Server
}

func newVectorSite(t *testing.T) vectorSite {
	s := vectorSite{newSite(t), milvustest.Start(t)}
	d := configs.Datasource{Type: "milvus", Username: milvustest.Username, Password: milvustest.Password}
	d.Endpoint = s.milvus.Endpoint
	s.options.Datasources["vectors"] = d
	return s
}

const (
	keyField     = `{"name": "id", "type": "Int64", "primaryKey": true}`
	vectorField  = `{"name": "v", "type": "FloatVector", "dimension": 2}`
	keyAndVector = `"column": [` + keyField + `, ` + vectorField + `]`
	recreating   = `"schemaCreateMode": "recreate", `
)

var barSeparated = files(`"object": "in.txt", "fileFormat": "text", "fieldDelimiter": "|", "nullFormat": "-"`)

func toMilvus(parameters string) string {
	return step("milvus", `"datasource": "vectors", "collection": "c", `+parameters)
}

// requests spells the keys and the vectors of each request to the collection c.
func (s vectorSite) requests() (requests []string) {
	for _, w := range s.milvus.Writes("c") {
		requests = append(requests, fmt.Sprint(w.Upsert, w.Fields[0].GetScalars().GetLongData().GetData(), w.Fields[1].GetVectors().GetFloatVector().GetData()))
	}
	return requests
}

func TestMilvusRequestsHoldEachKeyOnceInAnUpsert(t *testing.T) {
	s := newVectorSite(t)
	s.put("in.txt", "1|[1,1]\n2|[2,2]\n1|[3,3]\n1|[4,4]\n")
	s.equal(s.run(job(barSeparated, toMilvus(`"batchSize": 3, `+keyAndVector))).RowsWritten, 4)
	s.equal(s.requests(), "[true [1 2] [3 3 2 2] true [1] [4 4]]")
	s.run(job(barSeparated, step("milvus", fmt.Sprintf(`"endpoint": %q, "token": "loader:hunter2", "collection": "c", "writeMode": "insert", `, s.milvus.Endpoint)+recreating+keyAndVector)))
	s.equal(s.requests(), "[false [1 2 1 1] [1 1 2 2 3 3 4 4]]")
	s.equal(s.milvus.Collections(), "[c]")
}

func TestRowsThatMilvusWouldRefuseAreDirty(t *testing.T) {
	for _, c := range []struct{ field, good, bad, reason string }{
		{`"type": "Int8"`, "-128", "128", "out of range for Int8"},
		{`"type": "Int16"`, "32767", "-", "not nullable"},
		{`"type": "Int32", "nullable": true`, "-", "x", "not a number"},
		{`"type": "Double"`, "1", "NaN", "not finite"},
		{`"type": "VarChar", "maxLength": 3`, "北", "北a", "4 bytes, and maxLength is 3"},
		{`"type": "JSON"`, "{}", "{", "not JSON"},
		{`"type": "JSON"`, "1", `"` + strings.Repeat("x", 70_000) + `"`, "Milvus takes 65536"},
		{`"type": "Array", "elementType": "Int8", "maxCapacity": 1`, "[1]", "[1,2]", "maxCapacity is 1"},
		{`"type": "Array", "elementType": "VarChar", "maxLength": 1`, `["a"]`, `["ab"]`, "element 0"},
		{`"type": "FloatVector", "dimension": 2`, "[1,2]", "[1,2,3]", "the vector has 3, and the field 2"},
		{`"type": "FloatVector", "dimension": 2`, "[1,2]", "[1,null]", "not finite"},
		{`"type": "Float16Vector", "dimension": 2`, "[1,2]", "[1,70000]", "too large"},
		{`"type": "BinaryVector", "dimension": 16`, "ab", "a", "the vector has 8"},
		{`"type": "SparseFloatVector"`, `{"7":1}`, `{"-1":1}`, "out of range"},
	} {
		s := newVectorSite(t)
		s.put("in.txt", "1|[1,1]|"+c.bad+"\n2|[2,2]|"+c.good+"\n")
		s.run(job(barSeparated, toMilvus(`"column": [`+keyField+`, `+vectorField+`, {"name": "f", `+c.field+`}]`), anyDirtyRows))
		s.equal(s.requests(), "[true [2] [2 2]]")
		if len(s.rejects) != 1 || s.rejects[0].Line != 1 || !strings.Contains(s.rejects[0].Reason, c.reason) {
			t.Errorf("%s: got %.200v, want %s", c.field, s.rejects, c.reason)
		}
	}
}

// Milvus Lite lacks these types, so the bytes are compared with IEEE 754 and bfloat16.
func TestNarrowVectorsAreRoundedAndLittleEndian(t *testing.T) {
	s := newVectorSite(t)
	s.put("in.txt", "1|[1,-0.3]|[1,-0.3]|ab\n")
	s.run(job(barSeparated, toMilvus(`"column": [`+keyField+`, {"name": "h", "type": "Float16Vector", "dimension": 2},
		{"name": "b", "type": "BFloat16Vector", "dimension": 2}, {"name": "bits", "type": "BinaryVector", "dimension": 16}]`)))
	fields := s.milvus.Writes("c")[0].Fields
	s.equal(fmt.Sprintf("%x %x %s", fields[1].GetVectors().GetFloat16Vector(), fields[2].GetVectors().GetBfloat16Vector(), fields[3].GetVectors().GetBinaryVector()),
		"003ccdb4 803f9abe ab")
}

func TestDynamicFields(t *testing.T) {
	s := newVectorSite(t)
	s.put("in.txt", "1|[1,1]|[1]\n")
	s.run(job(barSeparated, toMilvus(`"enableDynamicSchema": true, `+keyAndVector+`, "columnMapping": [
		{"sourceColName": "col0", "dstColName": "id"}, {"sourceColName": "col1", "dstColName": "v"}, {"sourceColName": "col2", "dstColName": "a\"b"}]`)))
	s.put("in.txt", "2|[2,2]|9007199254740993|[1]|-\n")
	columns := `"column": ["id", "v", {"name": "n", "type": "Int64"}, {"name": "j", "type": "JSON"}, "absent"]`
	s.run(job(barSeparated, toMilvus(columns)))
	for i, want := range []string{`{"a\"b":"[1]"}`, `{"n":9007199254740993,"j":[1]}`} {
		field := s.milvus.Writes("c")[i].Fields[2]
		s.equal(fmt.Sprintf("%v %s", field.IsDynamic, field.GetScalars().GetJsonData().GetData()[0]), "true "+want)
	}
	s.fails(job(barSeparated, toMilvus(`"enableDynamicSchema": false, `+columns)), `it has no field "n"`)
}

func TestWrongJobsLeaveTheCollectionAsItWas(t *testing.T) {
	s, model := newVectorSite(t), embeddingstest.Start(t, 3)
	s.put("in.txt", "1|[1,1]\n")
	s.run(job(barSeparated, toMilvus(keyAndVector)))
	s.put("in.txt", "2|[2,2]\nx|[3,3]\n")
	embedded := barSeparated + "," + embeddingStep(model, `"dimension": 3, `+embedFirstColumn)
	const mapped = `"columnMapping": [{"sourceColName": "col0", "dstColName": "id"}, {"sourceColName": "v", "dstColName": "v"}], `
	changed := func(from, to string) string { return strings.Replace(keyAndVector, from, to, 1) }
	inline := func(login string) string {
		return step("milvus", `"collection": "c", `+login+", "+recreating+keyAndVector)
	}
	for text, want := range map[string]string{
		job(barSeparated, inline(`"endpoint": "`+s.milvus.Endpoint+`", "username": "loader", "password": "hunter3"`)): "the login was refused",
		job(barSeparated, inline(`"endpoint": "http://u:hunter2@127.0.0.1"`)):                                         "without a login",
		job(barSeparated, inline(`"datasource": "files"`)):                                                            "no datasource of type milvus",
		job(barSeparated, strings.Replace(toMilvus(`"schemaCreateMode": "ignore"`), `"c"`, `"d"`, 1)):                 "it does not exist",
		job(barSeparated, toMilvus(changed("2", "3"))):                                                                "has dimension 2, but the script says 3",
		job(barSeparated, toMilvus(changed("Int64", "VarChar"))):                                                      "is Int64, but the script says VarChar",
		job(barSeparated, toMilvus(`"column": ["id"]`)):                                                               "pair them by name in columnMapping",
		job(barSeparated, toMilvus(`"column": ["id", "w"]`)):                                                          `it has no field "w"`,
		job(barSeparated, toMilvus(`"columnMapping": {"sourceColName": "col0", "dstColName": "id"}`)):                 `it requires the field "v"`,
		job(barSeparated, toMilvus(recreating+changed("true", "false"))):                                              "must be the primary key",
		job(barSeparated, toMilvus(`"allowEmpty": true, `+recreating+changed("2", "3")), anyDirtyRows):                "no row fits",
		job(barSeparated, toMilvus(recreating+changed("FloatVector", "SparseFloatVector")), anyDirtyRows):             "dirty rows and no others",
		job(barSeparated, toMilvus(recreating+mapped+keyAndVector)):                                                   `columnMapping names "v"`,
		job(barSeparated, toMilvus(recreating+keyAndVector), `"errorLimit": {"record": 0}`):                           "errorLimit",
		job(barSeparated, toMilvus(recreating+`"batchSize": 1, `+keyAndVector), `"errorLimit": {"percentage": 0.1}`):  "errorLimit",
		job(embedded, toMilvus(recreating+mapped+keyAndVector)):                                                       "has dimension 2, but the embedding step's is 3",
	} {
		if _, err := s.try(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v, want %s", err, want)
		}
		s.equal(fmt.Sprint(s.milvus.Collections(), s.requests()), "[c] [true [1] [1 1]]")
	}
	for _, refused := range []string{"CreateCollection", "RenameCollection", "Upsert"} {
		s.refuse(refused, 0, codes.PermissionDenied)
		s.fails(job(barSeparated, toMilvus(recreating+keyAndVector), anyDirtyRows), "PermissionDenied")
		s.equal(fmt.Sprint(s.milvus.Collections(), s.requests()), "[c] [true [1] [1 1]]")
	}
}

// refuse fails one call of a method, after letting some pass.
func (s vectorSite) refuse(method string, after int, code codes.Code) {
	s.milvus.SetFault(func(called string) error {
		if called != method {
			return nil
		}
		if after--; after != -1 {
			return nil
		}
		return status.Error(code, "not now")
	})
}

func TestMilvusThatIsDownOrSilent(t *testing.T) {
	s := newVectorSite(t)
	s.put("in.txt", "1|[1,1]\n")
	s.refuse("HasCollection", 0, codes.Unavailable)
	s.fails(job(barSeparated, toMilvus(keyAndVector)), "check that Milvus is up")
	s.milvus.SetFault(func(string) error { <-t.Context().Done(); return t.Context().Err() })
	s.fails(job(barSeparated, toMilvus(`"connectTimeoutMs": 20, `+keyAndVector)), "did not answer in time")
}

func TestInterruptedRecreateLeavesTheOldCollection(t *testing.T) {
	s := newVectorSite(t)
	s.put("in.txt", "1|[1,1]\n")
	s.run(job(barSeparated, toMilvus(keyAndVector)))
	s.put("in.txt", "2|[2,2]\n")
	var interrupt context.CancelFunc
	s.ctx, interrupt = context.WithCancel(s.ctx)
	defer interrupt()
	s.milvus.SetFault(func(method string) error {
		if method == "Upsert" {
			interrupt()
		}
		return nil
	})
	s.fails(job(barSeparated, toMilvus(recreating+keyAndVector)), "interrupted")
	s.equal(fmt.Sprint(s.milvus.Collections(), s.requests()), "[c] [true [1] [1 1]]")
}

func TestOnlyUpsertsAreRepeated(t *testing.T) {
	s := newVectorSite(t)
	s.put("in.txt", "1|[1,1]\n2|[2,2]\n")
	s.refuse("Insert", 1, codes.Unavailable)
	s.fails(job(barSeparated, toMilvus(`"writeMode": "insert", "batchSize": 1, `+keyAndVector)), "the 1 rows written so far stay")
	s.refuse("Upsert", 0, codes.Unavailable)
	s.run(job(barSeparated, toMilvus(keyAndVector)))
	s.equal(s.requests(), "[false [1] [1 1] true [1 2] [1 1 2 2]]")
}

func TestFailedSwapKeepsTheNewRows(t *testing.T) {
	s := newVectorSite(t)
	s.put("in.txt", "1|[1,1]\n")
	s.run(job(barSeparated, toMilvus(keyAndVector)))
	s.refuse("RenameCollection", 1, codes.Internal)
	s.fails(job(barSeparated, toMilvus(recreating+keyAndVector)), "the new rows are complete in the collection c_lakefeed_")
	s.equal(len(s.milvus.Writes(s.milvus.Collections()[0])), 1)
}

func TestCheckingAMilvusJobLeavesNothing(t *testing.T) {
	s := newVectorSite(t)
	s.put("in.txt", "1|[1,1]\n")
	j, err := Load("job.json", []byte(job(barSeparated, toMilvus(keyAndVector))), s.options)
	s.must(err)
	preview, err := j.Check(s.ctx)
	s.must(err)
	s.equal(preview.Columns, "[{id long} {v list<float>}]")
	s.refuse("Upsert", 0, codes.PermissionDenied)
	if _, err := j.Check(s.ctx); err == nil {
		t.Error("a user who may not write passed the check")
	}
	s.equal(s.milvus.Collections(), "[]")
}
