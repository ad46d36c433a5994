//go:build realsystem && linux

package system

import (
	"crypto/rand"
	"testing"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/s3"
	"lakefeed/connectors/store/storetest"
	"lakefeed/test/rig"
)

func TestRealS3KeepsTheStoreContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) store.Store {
		key := &auth.Key{ID: rig.S3AccessKey, Secret: rig.S3SecretKey}
		s, err := s3.Open(t.Context(), s3.Config{
			Bucket: rig.S3Bucket, Prefix: "contract-" + rand.Text(), Endpoint: env.S3.Endpoint,
			Identity: auth.AWS{Region: rig.S3Region, Credentials: auth.Credentials{Key: key}},
		})
		check(t, err)
		return s
	})
}
