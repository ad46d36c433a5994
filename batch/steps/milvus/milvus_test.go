package milvus_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"lakefeed/batch"
	. "lakefeed/batch/internal/batchtest"
	"lakefeed/configs"
	"lakefeed/connectors/embeddings/embeddingstest"
	"lakefeed/connectors/milvus/milvustest"
)

// vectorSite has a stand-in for Milvus as the datasource "vectors".
type vectorSite struct {
	*Site
	milvus *milvustest.Server
}

func newVectorSite(t *testing.T) vectorSite {
	s := vectorSite{NewSite(t), milvustest.Start(t)}
	d := configs.Datasource{Type: "milvus", Username: milvustest.Username, Password: milvustest.Password}
	d.Endpoint = s.milvus.Endpoint
	s.Options.Datasources["vectors"] = d
	return s
}

const (
	keyField     = `{"name": "id", "type": "Int64", "primaryKey": true}`
	vectorField  = `{"name": "v", "type": "FloatVector", "dimension": 2}`
	keyAndVector = `"column": [` + keyField + `, ` + vectorField + `]`
	recreating   = `"schemaCreateMode": "recreate", `
)

var barSeparated = Files(`"object": "in.txt", "fileFormat": "text", "fieldDelimiter": "|", "nullFormat": "-"`)

func toMilvus(parameters string) string {
	return Step("milvus", `"datasource": "vectors", "collection": "c", `+parameters)
}

// requests spells the keys and the vectors of each request to the collection c.
func (s vectorSite) requests() (requests []string) {
	for _, w := range s.milvus.Writes("c") {
		requests = append(requests, fmt.Sprint(w.Upsert, w.Fields[0].GetScalars().GetLongData().GetData(),
			w.Fields[1].GetVectors().GetFloatVector().GetData()))
	}
	return requests
}

func TestMilvusRequestsHoldEachKeyOnceInAnUpsert(t *testing.T) {
	s := newVectorSite(t)
	s.Put("in.txt", "1|[1,1]\n2|[2,2]\n1|[3,3]\n1|[4,4]\n")
	s.Equal(s.Run(Job(barSeparated, toMilvus(`"batchSize": 3, `+keyAndVector))).RowsWritten, 4)
	s.Equal(s.requests(), "[true [1 2] [3 3 2 2] true [1] [4 4]]")
	s.Run(Job(barSeparated, Step("milvus",
		fmt.Sprintf(`"endpoint": %q, "token": "loader:hunter2", "collection": "c", "writeMode": "insert", `,
			s.milvus.Endpoint)+recreating+keyAndVector)))
	s.Equal(s.requests(), "[false [1 2 1 1] [1 1 2 2 3 3 4 4]]")
	s.Equal(s.milvus.Collections(), "[c]")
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
		s.Put("in.txt", "1|[1,1]|"+c.bad+"\n2|[2,2]|"+c.good+"\n")
		s.Run(Job(barSeparated, toMilvus(`"column": [`+keyField+`, `+vectorField+`, {"name": "f", `+c.field+`}]`),
			AnyDirtyRows))
		s.Equal(s.requests(), "[true [2] [2 2]]")
		if len(s.Rejects) != 1 || s.Rejects[0].Line != 1 || !strings.Contains(s.Rejects[0].Reason, c.reason) {
			t.Errorf("%s: got %.200v, want %s", c.field, s.Rejects, c.reason)
		}
	}
}

// Milvus Lite lacks these types, so the bytes are compared with IEEE 754 and bfloat16.
func TestNarrowVectorsAreRoundedAndLittleEndian(t *testing.T) {
	s := newVectorSite(t)
	s.Put("in.txt", "1|[1,-0.3]|[1,-0.3]|ab\n")
	s.Run(Job(barSeparated, toMilvus(`"column": [`+keyField+`, {"name": "h", "type": "Float16Vector", "dimension": 2},
		{"name": "b", "type": "BFloat16Vector", "dimension": 2},
		{"name": "bits", "type": "BinaryVector", "dimension": 16}]`)))
	fields := s.milvus.Writes("c")[0].Fields
	s.Equal(fmt.Sprintf("%x %x %s", fields[1].GetVectors().GetFloat16Vector(),
		fields[2].GetVectors().GetBfloat16Vector(), fields[3].GetVectors().GetBinaryVector()),
		"003ccdb4 803f9abe ab")
}

func TestDynamicFields(t *testing.T) {
	s := newVectorSite(t)
	s.Put("in.txt", "1|[1,1]|[1]\n")
	s.Run(Job(barSeparated, toMilvus(`"enableDynamicSchema": true, `+keyAndVector+`, "columnMapping": [
		{"sourceColName": "col0", "dstColName": "id"}, {"sourceColName": "col1", "dstColName": "v"},
		{"sourceColName": "col2", "dstColName": "a\"b"}]`)))
	s.Put("in.txt", "2|[2,2]|9007199254740993|[1]|-\n")
	columns := `"column": ["id", "v", {"name": "n", "type": "Int64"}, {"name": "j", "type": "JSON"}, "absent"]`
	s.Run(Job(barSeparated, toMilvus(columns)))
	for i, want := range []string{`{"a\"b":"[1]"}`, `{"n":9007199254740993,"j":[1]}`} {
		field := s.milvus.Writes("c")[i].Fields[2]
		s.Equal(fmt.Sprintf("%v %s", field.IsDynamic, field.GetScalars().GetJsonData().GetData()[0]), "true "+want)
	}
	s.Fails(Job(barSeparated, toMilvus(`"enableDynamicSchema": false, `+columns)), `it has no field "n"`)
}

func TestWrongJobsLeaveTheCollectionAsItWas(t *testing.T) {
	s, model := newVectorSite(t), embeddingstest.Start(t, 3)
	s.Put("in.txt", "1|[1,1]\n")
	s.Run(Job(barSeparated, toMilvus(keyAndVector)))
	s.Put("in.txt", "2|[2,2]\nx|[3,3]\n")
	embedded := barSeparated + "," + EmbeddingStep(model, `"dimension": 3, `+EmbedFirstColumn)
	const mapped = `"columnMapping": [{"sourceColName": "col0", "dstColName": "id"}, ` +
		`{"sourceColName": "v", "dstColName": "v"}], `
	changed := func(from, to string) string { return strings.Replace(keyAndVector, from, to, 1) }
	inline := func(login string) string {
		return Step("milvus", `"collection": "c", `+login+", "+recreating+keyAndVector)
	}
	for _, c := range []struct{ text, want string }{
		{Job(barSeparated, inline(`"endpoint": "`+s.milvus.Endpoint+`", "username": "loader", `+
			`"password": "hunter3"`)), "the login was refused"},
		{Job(barSeparated, inline(`"endpoint": "http://u:hunter2@127.0.0.1"`)), "without a login"},
		{Job(barSeparated, inline(`"datasource": "files"`)), "no datasource of type milvus"},
		{Job(barSeparated, strings.Replace(toMilvus(`"schemaCreateMode": "ignore"`), `"c"`, `"d"`, 1)),
			"it does not exist"},
		{Job(barSeparated, toMilvus(changed("2", "3"))), "has dimension 2, but the script says 3"},
		{Job(barSeparated, toMilvus(changed("Int64", "VarChar"))), "is Int64, but the script says VarChar"},
		{Job(barSeparated, toMilvus(`"column": ["id"]`)), "pair them by name in columnMapping"},
		{Job(barSeparated, toMilvus(`"column": ["id", "w"]`)), `it has no field "w"`},
		{Job(barSeparated, toMilvus(`"columnMapping": {"sourceColName": "col0", "dstColName": "id"}`)),
			`it requires the field "v"`},
		{Job(barSeparated, toMilvus(recreating+changed("true", "false"))), "must be the primary key"},
		{Job(barSeparated, toMilvus(`"allowEmpty": true, `+recreating+changed("2", "3")), AnyDirtyRows), "no row fits"},
		{Job(barSeparated, toMilvus(recreating+changed("FloatVector", "SparseFloatVector")), AnyDirtyRows),
			"dirty rows and no others"},
		{Job(barSeparated, toMilvus(recreating+mapped+keyAndVector)), `columnMapping names "v"`},
		{Job(barSeparated, toMilvus(recreating+keyAndVector), `"errorLimit": {"record": 0}`), "errorLimit"},
		{Job(barSeparated, toMilvus(recreating+`"batchSize": 1, `+keyAndVector),
			`"errorLimit": {"percentage": 0.1}`), "errorLimit"},
		{Job(embedded, toMilvus(recreating+mapped+keyAndVector)), "has dimension 2, but the embedding step's is 3"},
	} {
		text, want := c.text, c.want
		if _, err := s.Try(text); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v, want %s", err, want)
		}
		s.Equal(fmt.Sprint(s.milvus.Collections(), s.requests()), "[c] [true [1] [1 1]]")
	}
	for _, refused := range []string{"CreateCollection", "RenameCollection", "Upsert"} {
		s.refuse(refused, 0, codes.PermissionDenied)
		s.Fails(Job(barSeparated, toMilvus(recreating+keyAndVector), AnyDirtyRows), "PermissionDenied")
		s.Equal(fmt.Sprint(s.milvus.Collections(), s.requests()), "[c] [true [1] [1 1]]")
	}
}

// refuse fails one call of a method, after letting some pass.
func (s vectorSite) refuse(method string, after int, code codes.Code) {
	s.milvus.SetFault(func(called string) error {
		if called != method {
			return nil
		}
		after--
		if after != -1 {
			return nil
		}
		return status.Error(code, "not now")
	})
}

func TestMilvusThatIsDownOrSilent(t *testing.T) {
	s := newVectorSite(t)
	s.Put("in.txt", "1|[1,1]\n")
	s.refuse("HasCollection", 0, codes.Unavailable)
	s.Fails(Job(barSeparated, toMilvus(keyAndVector)), "check that Milvus is up")
	s.milvus.SetFault(func(string) error { <-t.Context().Done(); return t.Context().Err() })
	s.Fails(Job(barSeparated, toMilvus(`"connectTimeoutMs": 20, `+keyAndVector)), "did not answer in time")
}

func TestInterruptedRecreateLeavesTheOldCollection(t *testing.T) {
	s := newVectorSite(t)
	s.Put("in.txt", "1|[1,1]\n")
	s.Run(Job(barSeparated, toMilvus(keyAndVector)))
	s.Put("in.txt", "2|[2,2]\n")
	var interrupt context.CancelFunc
	s.Ctx, interrupt = context.WithCancel(s.Ctx)
	defer interrupt()
	s.milvus.SetFault(func(method string) error {
		if method == "Upsert" {
			interrupt()
		}
		return nil
	})
	s.Fails(Job(barSeparated, toMilvus(recreating+keyAndVector)), "interrupted")
	s.Equal(fmt.Sprint(s.milvus.Collections(), s.requests()), "[c] [true [1] [1 1]]")
}

func TestOnlyUpsertsAreRepeated(t *testing.T) {
	s := newVectorSite(t)
	s.Put("in.txt", "1|[1,1]\n2|[2,2]\n")
	s.refuse("Insert", 1, codes.Unavailable)
	s.Fails(Job(barSeparated, toMilvus(`"writeMode": "insert", "batchSize": 1, `+keyAndVector)),
		"the 1 rows written so far stay")
	s.refuse("Upsert", 0, codes.Unavailable)
	s.Run(Job(barSeparated, toMilvus(keyAndVector)))
	s.Equal(s.requests(), "[false [1] [1 1] true [1 2] [1 1 2 2]]")
}

func TestFailedSwapKeepsTheNewRows(t *testing.T) {
	s := newVectorSite(t)
	s.Put("in.txt", "1|[1,1]\n")
	s.Run(Job(barSeparated, toMilvus(keyAndVector)))
	s.refuse("RenameCollection", 1, codes.Internal)
	s.Fails(Job(barSeparated, toMilvus(recreating+keyAndVector)),
		"the new rows are complete in the collection c_lakefeed_")
	s.Equal(len(s.milvus.Writes(s.milvus.Collections()[0])), 1)
}

func TestCheckingAMilvusJobLeavesNothing(t *testing.T) {
	s := newVectorSite(t)
	s.Put("in.txt", "1|[1,1]\n")
	j, err := batch.Load("job.json", []byte(Job(barSeparated, toMilvus(keyAndVector))), s.Options)
	s.Must(err)
	preview, err := j.Check(s.Ctx)
	s.Must(err)
	s.Equal(preview.Columns, "[{id long} {v list<float>}]")
	s.refuse("Upsert", 0, codes.PermissionDenied)
	if _, err := j.Check(s.Ctx); err == nil {
		t.Error("a user who may not write passed the check")
	}
	s.Equal(s.milvus.Collections(), "[]")
}
