package bucket

import (
	"crypto/md5"
	"encoding/base64"
	"errors"
	"hash/crc64"
	"io"
	"strconv"
)

var (
	ecmaTable  = crc64.MakeTable(crc64.ECMA)
	errCorrupt = errors.New("the data was damaged in transit: its CRC-64 differs from the server's")
)

// ContentMD5 returns the header value that lets a server reject a put that was damaged in transit.
// Checking the reply would be too late: a damaged commit would be visible by then.
func ContentMD5(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// CheckCRC compares data with the server's decimal CRC-64, if it gave one.
func CheckCRC(data []byte, stated string) error {
	if stated != "" && stated != strconv.FormatUint(crc64.Checksum(data, ecmaTable), 10) {
		return errCorrupt
	}
	return nil
}

// CheckingCRC is CheckCRC for a stream. If the checksum differs, the returned body fails instead of giving io.EOF.
func CheckingCRC(body io.ReadCloser, stated string) io.ReadCloser {
	if stated == "" {
		return body
	}
	return &checkedBody{ReadCloser: body, stated: stated}
}

type checkedBody struct {
	io.ReadCloser
	stated string
	sum    uint64
}

func (b *checkedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.sum = crc64.Update(b.sum, ecmaTable, p[:n])
	if err == io.EOF && b.stated != strconv.FormatUint(b.sum, 10) {
		err = errCorrupt
	}
	return n, err
}
