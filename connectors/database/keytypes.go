package database

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/convert/sqlrows"
)

// Some types have values that share one value in a column, as infinity and 9999-12-31 do. In a key that would merge
// rows, so a key column that has such values is read as text.

// keyProbes has, by Column.Type, a query that gives a row if the key column @column of @table needs text.
type keyProbes map[string]string

// A date outside the years 1 to 9999 is exact, but some readers fail on a table whose keys have one.
var postgresKeyProbes = keyProbes{
	"date":        outside("'0001-01-01'", "'9999-12-31'"),
	"timestamp":   outside("'0001-01-01'", "'9999-12-31 23:59:59.999999'"),
	"timestamptz": outside("'0001-01-01 00:00+00'", "'9999-12-31 23:59:59.999999+00'"),
	"timetz":      merges("(@column AT TIME ZONE 'UTC')::time"),
	"bits":        merges("ltrim(@column::text, '0')"),
	"interval": merges("(extract(year FROM @column) * 12 + extract(month FROM @column)) * 2629800" +
		" + extract(epoch FROM @column - date_trunc('month', @column))"),
}

const mysqlZeroParts = `SELECT 1 FROM @table
	WHERE CAST(@column AS CHAR) LIKE '0000-%' OR CAST(@column AS CHAR) LIKE '%-00%' LIMIT 1`

var mysqlKeyProbes = keyProbes{"date": mysqlZeroParts, "timestamp": mysqlZeroParts, "timestamptz": mysqlZeroParts}

func outside(first, last string) string {
	return "SELECT 1 FROM @table WHERE @column < " + first + " OR @column > " + last + " LIMIT 1"
}

// merges finds out whether the expression has fewer distinct values than the column.
func merges(expression string) string {
	return "SELECT 1 FROM @table HAVING count(DISTINCT " + expression + ") < count(DISTINCT @column)"
}

// keepKeysApart changes those columns of a table's key that need text. The table may be nil.
func keepKeysApart(ctx context.Context, s session, probes keyProbes, from *Table, columns []Column) error {
	for i := range columns {
		c := &columns[i]
		if from == nil || c.Array || probes[c.Type] == "" || !slices.Contains(from.Key, c.Name) {
			continue
		}
		query := strings.NewReplacer("@table", qualified(s, from), "@column", s.quote(c.Name)).Replace(probes[c.Type])
		found, err := s.texts(ctx, query)
		if err != nil {
			return fmt.Errorf("looking at the values of the key column %s: %w", c.Name, err)
		}
		if len(found) == 0 {
			continue
		}
		c.Binary = false
		if c.Type == "date" || c.Type == "timestamp" || c.Type == "timestamptz" {
			c.Precision = sqlrows.Unbounded // the type stays, since a window on the column needs it
		} else {
			c.Type = "text"
		}
	}
	return nil
}
