package database

import (
	"fmt"
	"strings"
	"testing"
)

func TestSelectedConstants(t *testing.T) {
	for _, c := range []struct {
		mysql           bool
		statement, want string
	}{
		{false, `SELECT "id", '20250301' AS dt FROM "t"`, "-c"},
		{false, `select *, 'a,''b' dt, 20250301 n from t`, "---cc"},
		{false, `SELECT 'x'::date AS dt, CAST('1' AS double precision), DATE 'x', t.* FROM t`, "ccc--"},
		{false, `SELECT to_char(now() - interval '1 day', 'YYYYMMDD') AS dt, current_date dt FROM t`, "cc"},
		{false, `SELECT date(created) AS dt, day AS dt, "date", day, extract(day from at) FROM t`, "-----"},
		{false, `SELECT created::date, 'x' || id AS dt, 1 + day FROM t`, "---"},
		{false, `WITH a AS (SELECT 1, 2) SELECT id /* , 3 */, E'\'' AS dt -- , 4` + "\nFROM a", "-c"},
		{true, "SELECT `id`, \"20250301\" AS `dt`, date_sub(curdate(), INTERVAL 1 DAY) FROM `t`", "-cc"},
		{true, "SELECT `id` 'alias', 'a\\', b' AS dt, _utf8mb4'x' FROM t", "-cc"},
		{false, `TABLE t`, "--"},
	} {
		var got strings.Builder
		for _, constant := range selectedConstants(c.statement, len(c.want), c.mysql) {
			fmt.Fprint(&got, map[bool]string{true: "c", false: "-"}[constant])
		}
		if got.String() != c.want {
			t.Errorf("%s: got %s, want %s", c.statement, &got, c.want)
		}
	}
}

func FuzzSelectedConstants(f *testing.F) {
	f.Add("SELECT *, 'a' AS dt, f(x) FROM t", uint8(4), false)
	f.Fuzz(func(t *testing.T, statement string, count uint8, mysql bool) {
		if got := selectedConstants(statement, int(count), mysql); len(got) != int(count) {
			t.Fatalf("got %d columns, want %d", len(got), count)
		}
	})
}
