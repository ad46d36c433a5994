// Package gridtest makes the records on which the users of a grid compare it with their general path.
package gridtest

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"lakefeed/formats/internal/grid"
)

// Without runs f as on a processor that lacks the kernels.
func Without(f func()) {
	defer func(was bool) { grid.Enabled = was }(grid.Enabled)
	grid.Enabled = false
	f()
}

// Names are those of the fields of Rows: an integer, a fraction, a boolean, a string and a date.
var Names = []string{"id", "price", "paid", "a text with a name longer than one vector", "at"}

var oddCells = []string{
	"null", "0", "-0", "-0.0", "0.0", "00", "01", "-01", "00.5", "1.", ".5", "-", "-.5", "+1", "1e3", "1.5E-2",
	"1..2", "1.2.3", "1-", "/", ":", "1x",
	"9223372036854775807", "9223372036854775808", "-9223372036854775808", "99999999999999999999",
	"1234567890123456x", "9007199254740993", "0.1234567890123456",
	"true", "false", "TRUE", "truee", "fals", "falsy",
	"", " ", " 1", "1 ", "\t", "\r", "1\r", "\n", "#", `\`, `\N`, `"`, `""`, `"1"`, `"null"`,
	`"a""b"`, `"a\"b"`, `"a\\"`, `"\u00e9"`, `"\ud800"`, `"\x"`, `"é漢"`, "\"\xff\"", "\"\x01\"", "\"a\nb\"",
	`"a,b}"`, `"a" `, `a"b`, "[]", "{}", "[1]", "[1,2]", `{"a":1}`,
	`1,"new":2`, `1,"id":2`, "1}",
}

// Rows returns cells as JSON writes them. Some are replaced by an odd or invalid one, or by extra. How many depends on
// the seed, from nearly none to half.
func Rows(r *rand.Rand, extra string) (rows [][]string) {
	rarity := 2 << r.IntN(9)
	number := func(most int) string { return strconv.FormatUint(r.Uint64()>>(64-r.IntN(most)), 10) }
	for range r.IntN(300) {
		sign := []string{"", "-"}[r.IntN(2)]
		row := []string{
			sign + number(64), sign + number(28) + "." + number(28), strconv.FormatBool(r.IntN(2) == 0),
			`"` + strings.Repeat("text ", r.IntN(15)) + number(20) + `"`, fmt.Sprintf(`"2026-01-%02d"`, 1+r.IntN(28)),
		}
		for i := range row {
			if r.IntN(rarity) == 0 && len(rows) > 0 {
				row[i] = []string{oddCells[r.IntN(len(oddCells))], oddCells[r.IntN(len(oddCells))], extra}[r.IntN(3)]
			}
		}
		if r.IntN(4*rarity) == 0 && len(rows) > 0 {
			row = row[:r.IntN(len(row))]
		}
		rows = append(rows, row)
	}
	return rows
}

// Objects returns Rows as JSON objects.
func Objects(r *rand.Rand, extra string) (objects []string) {
	space := []string{"", " "}[r.IntN(2)]
	for _, row := range Rows(r, extra) {
		objects = append(objects, Object(row, space))
	}
	return objects
}

// Object returns a row as a JSON object, with this space behind each colon and comma.
func Object(row []string, space string) string {
	members := make([]string, len(row))
	for i, cell := range row {
		members[i] = strconv.Quote(Names[i]) + ":" + space + cell
	}
	return "{" + strings.Join(members, ","+space) + "}"
}
