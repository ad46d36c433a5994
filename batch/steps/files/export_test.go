package files

import "strings"

// ReadFooter returns the number of row groups or stripes in a Parquet or ORC file, and of its rows.
func ReadFooter(format, content string) (parts int, rowCount int64, err error) {
	file, err := (&columnarFormat{isORC: format == "orc"}).open(strings.NewReader(content), int64(len(content)))
	if err != nil {
		return 0, 0, err
	}
	return file.parts, file.rows, nil
}
