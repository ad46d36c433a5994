package paimon

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// place is one bucket of one partition. An append table has only bucket 0.
type place struct {
	// partition is a BinaryRow.
	partition string
	bucket    int32
}

// folderOf returns the folder of a place, which readers work out for themselves.
func (s *schema) folderOf(at place) (string, error) {
	values, err := s.decodeRows(s.partition, []byte(at.partition))
	if err != nil {
		return "", err
	}
	var path strings.Builder
	for i, f := range values.Schema.Fields {
		var text string
		switch column := values.Columns[i]; {
		case column.IsNull(0):
		case f.Type.Kind == rows.String:
			text = string(lake.Bytes(column)(0))
		case f.Type.Kind == rows.Date && !strings.EqualFold(s.Options["partition.legacy-name"], "false"):
			text = strconv.FormatInt(lake.Integers(column)(0), 10)
		default:
			text = string(rows.AppendText(nil, f.Type, column, 0))
		}
		if strings.TrimFunc(text, isJavaSpace) == "" {
			if text = s.Options["partition.default-name"]; text == "" {
				text = "__DEFAULT_PARTITION__"
			}
		}
		fmt.Fprintf(&path, "%s=%s/", escapePath(f.Name), escapePath(text))
	}
	return fmt.Sprintf("%sbucket-%d/", &path, at.bucket), nil
}

// isJavaSpace is Character.isWhitespace, which leaves out the spaces that do not break.
func isJavaSpace(r rune) bool {
	return r >= '\t' && r <= '\r' || r >= 0x1c && r <= 0x1f || unicode.Is(unicode.Z, r) && r != 0xa0 && r != 0x2007 && r != 0x202f
}

func escapePath(text string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c == 0x7f || strings.IndexByte(`"#%'*/:=?\{}[]^`, c) >= 0 {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

// router numbers the partitions of rows, from 1.
type router struct {
	numbers    map[string]uint32
	partitions []string
}

func (r *router) number(partition []byte) uint32 {
	number, known := r.numbers[string(partition)]
	if !known {
		if r.numbers == nil {
			r.numbers = map[string]uint32{}
		}
		r.partitions = append(r.partitions, string(partition))
		number = uint32(len(r.partitions))
		r.numbers[r.partitions[number-1]] = number
	}
	return number
}

func (r *router) partition(number uint32) string { return r.partitions[number-1] }

// route returns the number of each row's partition. Where keys move, a delete gets 0.
func (r *router) route(s *schema, b *rows.Batch) []uint32 {
	numbers, partitions, keysMove := make([]uint32, b.Len), s.encoder(b, s.partition), s.keysMove()
	for row := range numbers {
		switch {
		case row > 0 && len(s.partition) == 0:
			numbers[row] = numbers[0]
		case !keysMove || b.Op(row) != rows.Delete:
			numbers[row] = r.number(partitions.encode(row))
		}
	}
	return numbers
}

// split groups rows by their place, leaving out those of partition 0.
func (r *router) split(s *schema, buckets int32, batches []rows.Batch, partitions [][]uint32) map[place][]rows.Ref {
	groups := map[uint64]*[]rows.Ref{}
	for b := range batches {
		bucketKeys := s.encoder(&batches[b], s.bucketKey)
		for row, partition := range partitions[b] {
			if partition == 0 {
				continue
			}
			id := uint64(partition) << 32
			if buckets > 1 {
				id |= uint64(bucketKeys.bucket(row, buckets))
			}
			group := groups[id]
			if group == nil {
				group = new([]rows.Ref)
				groups[id] = group
			}
			*group = append(*group, rows.Ref{Batch: int32(b), Row: int32(row)})
		}
	}
	byPlace := make(map[place][]rows.Ref, len(groups))
	for id, group := range groups {
		byPlace[place{r.partition(uint32(id >> 32)), int32(id)}] = *group
	}
	return byPlace
}
