package objects

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// nullPartition is Hive's name for the folder of rows whose value is null.
const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// Partition is a folder named name=value, which stands for a column of the rows below it.
type Partition struct {
	Name, Value string
	Null        bool
}

// Partitions returns the name=value folders of a key, outermost first.
func Partitions(key string) (partitions []Partition) {
	folders := key[:strings.LastIndexByte(key, '/')+1]
	for folder := range strings.SplitSeq(folders, "/") {
		name, value, found := strings.Cut(folder, "=")
		switch {
		case !found || name == "":
		case value == nullPartition:
			partitions = append(partitions, Partition{Name: unescape(name), Null: true})
		default:
			partitions = append(partitions, Partition{Name: unescape(name), Value: unescape(value)})
		}
	}
	return partitions
}

// unescape decodes Hive's percent escapes, such as %3A. A percent sign that starts no escape is kept. If the result
// would not be UTF-8, the text is returned unchanged.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if code, err := hex.DecodeString(text[i+1 : i+3]); err == nil {
				out = append(out, code[0])
				i += 2
				continue
			}
		}
		out = append(out, text[i])
	}
	if !utf8.Valid(out) {
		return text
	}
	return string(out)
}

// Root returns the deepest folder that all the patterns name without a wildcard, with its final slash, or "".
func (s Selection) Root() (root string) {
	for i, p := range s.Patterns {
		if i == 0 {
			root = p.fixedFolder()
		}
		for !strings.HasPrefix(p.fixedFolder(), root) {
			root = parentOf(root)
		}
	}
	return root
}

// fixedFolder is a plain name taken as a folder, or the folder in which a wildcard starts.
func (p Pattern) fixedFolder() string {
	if p.wildcard == nil {
		return p.folder()
	}
	return p.prefix[:strings.LastIndexByte(p.prefix, '/')+1]
}

func parentOf(folder string) string {
	return folder[:strings.LastIndexByte(strings.TrimSuffix(folder, "/"), '/')+1]
}
