package database

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/convert/sqlrows"
)

// For some source types, different values become the same value in a lake table, as infinity and 9999-12-31 do.
// In a key that would merge rows, so a key column that holds such values is read as text.

// keyProbes holds a query for each such Column.Type. A query returns a row if @column of @table must be read as text.
type keyProbes map[string]string

// A date outside the years 1 to 9999 converts exactly, but some readers fail on a table whose keys have one.
var postgresKeyProbes = keyProbes{
	"date":        hasValueOutside("'0001-01-01'", "'9999-12-31'"),
	"timestamp":   hasValueOutside("'0001-01-01'", "'9999-12-31 23:59:59.999999'"),
	"timestamptz": hasValueOutside("'0001-01-01 00:00+00'", "'9999-12-31 23:59:59.999999+00'"),
	"timetz":      losesDistinctValues("(@column AT TIME ZONE 'UTC')::time"),
	"bits":        losesDistinctValues("ltrim(@column::text, '0')"),
	"interval": losesDistinctValues("(extract(year FROM @column) * 12 + extract(month FROM @column)) * 2629800" +
		" + extract(epoch FROM @column - date_trunc('month', @column))"),
}

// mysqlZeroParts finds dates such as 0000-00-00 and 2025-01-00.
const mysqlZeroParts = `SELECT 1 FROM @table
	WHERE CAST(@column AS CHAR) LIKE '0000-%' OR CAST(@column AS CHAR) LIKE '%-00%' LIMIT 1`

var mysqlKeyProbes = keyProbes{"date": mysqlZeroParts, "timestamp": mysqlZeroParts, "timestamptz": mysqlZeroParts}

func hasValueOutside(first, last string) string {
	return "SELECT 1 FROM @table WHERE @column < " + first + " OR @column > " + last + " LIMIT 1"
}

// losesDistinctValues returns a probe of whether an expression, which mirrors the conversion, has fewer distinct
// values than the column.
func losesDistinctValues(expression string) string {
	return "SELECT 1 FROM @table HAVING count(DISTINCT " + expression + ") < count(DISTINCT @column)"
}

// readLossyKeysAsText changes the description of each key column that a probe finds must be read as text.
// It does nothing if from is nil.
func readLossyKeysAsText(ctx context.Context, s session, probes keyProbes, from *Table, columns []Column) error {
	if from == nil {
		return nil
	}
	for i := range columns {
		c := &columns[i]
		if c.Array || probes[c.Type] == "" || !slices.Contains(from.Key, c.Name) {
			continue
		}
		query := strings.NewReplacer("@table", qualified(s, from), "@column", s.quote(c.Name)).Replace(probes[c.Type])
		found, err := s.queryStrings(ctx, query)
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
