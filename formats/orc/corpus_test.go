package orc

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
)

const corpus = "../../../shared/corpus/orc"

func corpusFiles(t testing.TB) []string {
	paths, _ := filepath.Glob(filepath.Join(corpus, "*.orc"))
	if len(paths) == 0 {
		t.Skip("the ORC corpus is not at ../shared/corpus beside the repository")
	}
	return paths
}

func openCorpus(t *testing.T, name string) *Reader {
	corpusFiles(t)
	return open(t, must(os.ReadFile(filepath.Join(corpus, name))))
}

func TestCorpus(t *testing.T) {
	for _, path := range corpusFiles(t) {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			r := openCorpus(t, name).WithNanos(nanos.Policies{Default: nanos.AsText})
			// The zstd file has no rows listed, but was made from those of the LZ4 file.
			listed := strings.NewReplacer("testZstd.0.12", "testLz4", ".orc", ".jsn.gz").Replace(name)
			listing := must(os.ReadFile(filepath.Join(corpus, "expected", listed)))
			expected := json.NewDecoder(must(gzip.NewReader(bytes.NewReader(listing))))
			expected.UseNumber()
			var count int64
			for _, batch := range mustRead(t, r) {
				for row := range batch.Len {
					var want any
					if err := expected.Decode(&want); err != nil {
						t.Fatalf("row %d: %v", count, err)
					}
					for i, c := range r.Columns() {
						value := want
						if r.tail.root.Kind == Struct {
							value = want.(map[string]any)[c.Name]
						}
						if !matches(c.Type, batch.Columns[i], row, value) {
							got := rows.AppendJSON(nil, &batch, row)
							t.Fatalf("row %d, column %s: got %s, want %v", count, c.Name, got, value)
						}
					}
					count++
				}
			}
			if expected.More() || count != r.Rows() {
				t.Fatalf("read %d rows; the footer counts %d, and more are listed: %v",
					count, r.Rows(), expected.More())
			}
		})
	}
}

// matches compares a value with the JSON that Apache's orc-contents prints.
func matches(t Type, column arrow.Array, i int, want any) bool {
	if column.IsNull(i) || want == nil {
		return column.IsNull(i) && want == nil
	}
	text := fmt.Sprint(want)
	switch t.Kind {
	case String, Varchar, Char:
		return column.(*array.String).Value(i) == want
	case Binary:
		return fmt.Sprintf("%d", column.(*array.Binary).Value(i)) == text
	case Float: // printed with 7 digits
		got := fmt.Sprintf("%.7g", column.(*array.Float32).Value(i))
		return must(strconv.ParseFloat(got, 64)) == must(strconv.ParseFloat(text, 64))
	case Double: // printed with 14
		got := fmt.Sprintf("%.14g", column.(*array.Float64).Value(i))
		return must(strconv.ParseFloat(got, 64)) == must(strconv.ParseFloat(text, 64))
	case Timestamp:
		listed := must(time.Parse(time.DateTime, text))
		return column.(*array.String).Value(i) == listed.Format("2006-01-02T15:04:05.000000000")
	case Decimal:
		// A Hive 0.11 decimal is printed cut to six places.
		whole, fraction, _ := strings.Cut(text, ".")
		cut := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale-len(fraction))), nil)
		listed, _ := new(big.Int).SetString(whole+fraction, 10)
		return cut.Quo(column.(*array.Decimal128).Value(i).BigInt(), cut).Cmp(listed) == 0
	case Struct:
		for at, m := range t.Members {
			if !matches(m.Type, member(column, at), i, want.(map[string]any)[m.Name]) {
				return false
			}
		}
		return true
	case Union:
		tag, union := int(member(column, 0).(*array.Int32).Value(i)), want.(map[string]any)
		return strconv.Itoa(tag) == fmt.Sprint(union["tag"]) && member(column, 2-tag).IsNull(i) &&
			matches(t.Members[tag].Type, member(column, 1+tag), i, union["value"])
	case Array, Map:
		from, to := elements(column.(array.ListLike), i, i+1)
		same := to-from == len(want.([]any))
		for n, element := range want.([]any) {
			for at, m := range t.Members {
				value := element
				if t.Kind == Map {
					value = element.(map[string]any)[t.memberName(at)]
				}
				same = same && matches(m.Type, member(column, at), from+n, value)
			}
		}
		return same
	default:
		return string(rows.AppendText(nil, t.Rows(), column, i)) == text
	}
}

func TestHive11DecimalKeepsItsSeventhPlace(t *testing.T) {
	got := lines(mustRead(t, openCorpus(t, "orc-file-11-format.orc")))[0]
	if !strings.Contains(got, `"decimal1":12345678.654745600000000000`) {
		t.Fatal(got)
	}
}

func TestNanosecondsAreRefusedUnlessAskedToGo(t *testing.T) {
	r := openCorpus(t, "TestOrcFile.testTimestamp.orc")
	const want = `row 2, column "_col0": 2003-01-01T00:00:00.000000222`
	if _, err := readAll(r); !errors.Is(err, nanos.ErrTooFine) || !strings.Contains(err.Error(), want) {
		t.Fatal(err)
	}
	r = r.WithNanos(nanos.Policies{Default: nanos.Truncate})
	if got := lines(mustRead(t, r))[2]; got != `{"_col0":"1999-01-01T00:00:00.999999"}` {
		t.Fatal(got)
	}
}

func TestStripesReadInParallel(t *testing.T) {
	r := openCorpus(t, "TestOrcFile.columnProjection.orc")
	parts := make([][]rows.Batch, r.Stripes())
	var readers sync.WaitGroup
	for stripe := range parts {
		readers.Go(func() {
			for batch, err := range r.Read(stripe, nil) {
				parts[stripe] = append(parts[stripe], must(batch, err))
			}
		})
	}
	readers.Wait()
	var got []string
	for _, part := range parts {
		got = append(got, lines(part)...)
	}
	if len(parts) < 2 {
		t.Fatal("the file has one stripe")
	}
	sameLines(t, got, lines(mustRead(t, r)))
}
