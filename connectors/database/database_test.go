package database

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// What needs a server is tested in test/system.

func TestParseJDBC(t *testing.T) {
	for address, want := range map[string]string{
		"jdbc:mysql://db/shop": "mysql://db:3306/shop optional verified-if-public TLS",

		"jdbc:mysql://db/shop?useSSL=true&user=ann&password=a%26b": "mysql://db:3306/shop ann:a&b " +
			"verified-if-public TLS",

		"jdbc:mysql://db/shop?verifyServerCertificate=false":          "mysql://db:3306/shop optional TLS",
		"jdbc:postgresql://db/shop?sslmode=require":                   "postgresql://db:5432/shop TLS",
		"jdbc:postgresql://db/shop?sslrootcert=a.crt&sslmode=prefer":  "postgresql://db:5432/shop verified TLS",
		"jdbc:mariadb://[::1]:1/shop?useSSL=false&useUnicode=true":    "mysql://[::1]:1/shop ignored",
		"jdbc:mysql://db/shop?sslMode=VERIFY_IDENTITY":                "mysql://db:3306/shop verified TLS",
		"jdbc:postgresql://db/shop?ssl=true":                          "postgresql://db:5432/shop verified TLS",
		"jdbc:postgresql://db/shop?sslmode=require&sslrootcert=a.crt": "postgresql://db:5432/shop verified TLS",
		"jdbc:postgresql://db/shop?sslmode=hunter2":                   "sslmode is one of",
		"jdbc:postgresql://db:70000/shop":                             "a port is at most",
		"jdbc:mysql://ann:hunter2@db/shop":                            "expected jdbc:mysql://",
		"jdbc:mysql://a,b/shop":                                       "expected jdbc:mysql://",
		"jdbc:mysql://db/":                                            "expected jdbc:mysql://",
		"jdbc:oracle://db/shop;password=hunter2":                      "expected jdbc:mysql://",
	} {
		kind := MySQL
		if strings.Contains(address, PostgreSQL) {
			kind = PostgreSQL
		}
		j, err := ParseJDBC(kind, address)
		if err != nil {
			if !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v, want %s", address, err, want)
			}
			continue
		}
		got := j.String()
		for _, part := range []struct {
			holds bool
			text  string
		}{
			{j.Username != "", j.Username + ":" + j.Password}, {j.Ignored, "ignored"}, {j.OptionalTLS, "optional"},
			{j.TLS != nil && !j.TLS.InsecureSkipVerify, "verified"},
			{j.VerifyIfPublic, "verified-if-public"}, {j.TLS != nil, "TLS"},
		} {
			if part.holds {
				got += " " + part.text
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func FuzzParseJDBC(f *testing.F) {
	f.Add("jdbc:mysql://db:1/shop?useSSL=true&password=a%26b")
	f.Fuzz(func(t *testing.T, address string) {
		if j, err := ParseJDBC(MySQL, address); err == nil && (j.Host == "" || j.Database == "") {
			t.Errorf("got %+v", j)
		}
	})
}

func TestRangesLeaveNoGapAndDoNotOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		low := big.NewInt(int64(random.Uint64()) >> random.IntN(64))
		high := new(big.Int).Add(low, new(big.Int).SetUint64(2*minRangeKeys+random.Uint64()>>(1+random.IntN(63))))
		most := 2 + random.IntN(30)
		ranges := cutRanges("k", low.String(), high.String(), most)
		from, last := "", low
		for _, condition := range ranges[:len(ranges)-1] {
			cut, isNext := new(big.Int).SetString(strings.TrimPrefix(condition, from+"k < "), 10)
			if !isNext || cut.Cmp(last) <= 0 || cut.Cmp(high) > 0 {
				t.Fatalf("%v to %v gives %q", low, high, ranges)
			}
			from, last = fmt.Sprintf("k >= %v AND ", cut), cut
		}
		if len(ranges) > most || ranges[len(ranges)-1]+" AND " != from {
			t.Fatalf("%v to %v gives %q", low, high, ranges)
		}
	}
	if ranges := append(cutRanges("k", "", "", 8), cutRanges("k", "1", "9", 8)...); ranges != nil {
		t.Errorf("no rows, or few, give %q", ranges)
	}
}

func TestBoundsAreValuesAndNeverSQL(t *testing.T) {
	for _, c := range [][4]string{
		{"long", "5", "7", "c >= 5 AND c < 7"},
		{"long", "", "7", "(c < 7 OR c IS NULL)"},
		{"text", "2025-01", "", "c >= '2025-01'"},
		{"timestamptz", "20250131", "", "c >= '2025-01-30 16:00:00+00'"},
		{"timestamp", "2025-01-31T00:00:00Z", "", "c >= TIMESTAMP '2025-01-31 08:00:00'"},
		{"long", "5 OR true", "", ""}, {"text", `a' OR ''='`, "", ""}, {"text", `a\`, "", ""},
		{"date", "2025-02-30", "", ""}, {"bytes", "1", "", ""},
	} {
		window := Window{From: c[1], To: c[2], Zone: time.FixedZone("", 8*3600)}
		got, err := window.condition(&postgres{}, "c", Column{Type: c[0]})
		if got != c[3] || (err != nil) != (got == "") {
			t.Errorf("%q gives %q, %v", c, got, err)
		}
	}
}

func TestNumericModifiers(t *testing.T) {
	for modifier, want := range map[int64][2]int{-1: {0, 0}, 655366: {10, 2}, 329730: {5, -2}} {
		if precision, scale := decodeNumericModifier(modifier); [2]int{precision, scale} != want {
			t.Errorf("%d gives numeric(%d, %d), want %v", modifier, precision, scale, want)
		}
	}
}
