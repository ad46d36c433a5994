package paimon

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// bucketID names one bucket of one partition. An append table has only bucket 0.
type bucketID struct {
	// partition is a BinaryRow.
	partition string
	bucket    int32
}

// folderOf returns the folder of a bucket, such as region=eu/bucket-0/. Manifests do not record it, so it must
// be exactly what Paimon's readers compute.
func (s *schema) folderOf(at bucketID) (string, error) {
	values, err := s.decodeRows(s.partition, []byte(at.partition))
	if err != nil {
		return "", err
	}
	escaping := lake.FolderEscaping{ClosingBrace: true}
	var path []byte
	for i, f := range values.Schema.Fields {
		text := s.partitionText(f.Type, values.Columns[i])
		if strings.TrimFunc(text, isJavaSpace) == "" {
			text = cmp.Or(s.Options["partition.default-name"], "__DEFAULT_PARTITION__")
		}
		path = escaping.Append(path, []byte(f.Name))
		path = append(path, '=')
		path = escaping.Append(path, []byte(text))
		path = append(path, '/')
	}
	return fmt.Sprintf("%sbucket-%d/", path, at.bucket), nil
}

// partitionText returns a column's first value as a folder's name has it, and "" for a null.
func (s *schema) partitionText(t rows.Type, column arrow.Array) string {
	switch {
	case column.IsNull(0):
		return ""
	case t.Kind == rows.String:
		return string(lake.Bytes(column)(0))
	case t.Kind == rows.Date && !strings.EqualFold(s.Options["partition.legacy-name"], "false"):
		daysSinceEpoch := lake.Integers(column)(0)
		return strconv.FormatInt(daysSinceEpoch, 10)
	default:
		return string(rows.AppendText(nil, t, column, 0))
	}
}

// isJavaSpace is Java's Character.isWhitespace.
func isJavaSpace(r rune) bool {
	isControlSpace := ('\t' <= r && r <= '\r') || (0x1c <= r && r <= 0x1f)
	isNonBreaking := r == 0xa0 || r == 0x2007 || r == 0x202f
	return isControlSpace || (unicode.Is(unicode.Z, r) && !isNonBreaking)
}

// noPartition is the partition number of a row that does not say which partition it is in.
const noPartition = 0

// router finds the partition and bucket of rows. It numbers partitions from 1 as it meets them, so that a row or
// an entry of the key index can name its partition in four bytes.
type router struct {
	numbers lake.PartitionNumbers
	// partitions holds the BinaryRow of each partition, in the order of their numbers.
	partitions []string
}

// number returns the number of the partition with this BinaryRow.
func (r *router) number(partition []byte) uint32 {
	index, isNew := r.numbers.Number(partition)
	if isNew {
		r.partitions = append(r.partitions, string(partition))
	}
	return uint32(index) + 1
}

// partition is the reverse of number.
func (r *router) partition(number uint32) string { return r.partitions[number-1] }

// route returns the number of each row's partition. If keys can move between partitions, a delete gets
// noPartition, since it carries only its key.
func (r *router) route(s *schema, b *rows.Batch) []uint32 {
	numbers := make([]uint32, b.Len)
	partitions := s.encoder(b, s.partition)
	keysMove := s.keysMove()
	for row := range numbers {
		switch {
		case row > 0 && len(s.partition) == 0:
			numbers[row] = numbers[0]
		case keysMove && b.Op(row) == rows.Delete:
			numbers[row] = noPartition
		default:
			numbers[row] = r.number(partitions.encode(row))
		}
	}
	return numbers
}

// split groups rows by partition and bucket. partitions has route's result for each batch.
// Rows with noPartition are left out.
func (r *router) split(s *schema, buckets int32, batches []rows.Batch, partitions [][]uint32) map[bucketID][]rows.Ref {
	// The key has the partition's number in its high half and the bucket in its low half, which is quick to hash.
	groups := map[uint64]*[]rows.Ref{}
	for b := range batches {
		bucketKeys := s.encoder(&batches[b], s.bucketKey)
		for row, partition := range partitions[b] {
			if partition == noPartition {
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
	byBucket := make(map[bucketID][]rows.Ref, len(groups))
	for id, group := range groups {
		byBucket[bucketID{r.partition(uint32(id >> 32)), int32(id)}] = *group
	}
	return byBucket
}
