package lake_test

import (
	"testing"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake"
)

func TestFolderEscaping(t *testing.T) {
	for _, test := range []struct {
		escaping   lake.FolderEscaping
		text, want string
	}{
		{lake.FolderEscaping{}, "a/b={c} é\n", "a%2Fb%3D%7Bc} é%0A"},
		{lake.FolderEscaping{ClosingBrace: true}, "{c}", "%7Bc%7D"},
		{lake.FolderEscaping{InvalidUTF8: true}, "é", "é"},
		{lake.FolderEscaping{InvalidUTF8: true}, "é\xff", "%C3%A9%FF"},
	} {
		if got := test.escaping.Append(nil, []byte(test.text)); string(got) != test.want {
			t.Errorf("%+v escapes %q as %q, want %q", test.escaping, test.text, got, test.want)
		}
	}
}

func TestAMemberOfANullStructIsNull(t *testing.T) {
	city := rows.Field{ID: 2, Name: "city", Type: rows.Type{Kind: rows.String}}
	address := rows.Field{ID: 1, Name: "address", Type: rows.Type{Kind: rows.Struct, Fields: []rows.Field{city}}}
	batch := rows.Batch{Schema: &rows.Schema{Fields: []rows.Field{address}}, Len: 2}
	addresses := &columns.New(batch.Schema.Fields)[0]
	addresses.Members[0].AppendString("Oslo")
	addresses.AppendNested()
	addresses.AppendNull()
	batch.Columns = append(batch.Columns, addresses.Array(address.Type))

	path, found := lake.FindColumnNamed(batch.Schema, "Address.City")
	if !found || path.Field.ID != city.ID || path.Name != "address.city" || !path.InStruct() {
		t.Fatalf("found %+v, %v", path, found)
	}
	cities := path.Column(&batch)
	if cities.Values.ValueStr(0) != "Oslo" || cities.IsNull(0) || !cities.IsNull(1) {
		t.Errorf("the cities are %v", cities.Values)
	}
}
