//go:build realsystem && linux

package system

import (
	"crypto/rand"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/s3"
	"lakefeed/connectors/store/storetest"
	"lakefeed/test/rig"
)

func TestRealS3KeepsTheStoreContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) store.Store {
		s, err := s3.Open(t.Context(), s3.Config{
			Bucket: rig.S3Bucket, Prefix: "contract-" + rand.Text(), Endpoint: env.S3.Endpoint, Region: rig.S3Region,
			Credentials: &s3.Credentials{AccessKeyID: rig.S3AccessKey, SecretAccessKey: rig.S3SecretKey},
		})
		check(t, err)
		return s
	})
}
