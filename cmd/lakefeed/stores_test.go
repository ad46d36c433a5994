package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefeed/connectors/kafka/kafkatest"
	"lakefeed/connectors/store/bucket/buckettest"
	"lakefeed/connectors/store/cos/costest"
	"lakefeed/connectors/store/oss/osstest"
)

// cloudLake is a pipeline into a stand-in, with a role that is assumed with the instance's own.
type cloudLake struct {
	*buckettest.Server
	t        *testing.T
	broker   *kafkatest.Broker
	config   string
	produced []string
}

func eachCloud(t *testing.T, test func(*testing.T, *cloudLake)) {
	t.Run("oss", func(t *testing.T) {
		s := osstest.Start(t)
		test(t, newCloudLake(t, s.Server, "oss", osstest.Bucket, osstest.Region,
			s.StartMetadata(t), osstest.RoleARN, s.StartTokenService(t)))
	})
	t.Run("cos", func(t *testing.T) {
		s := costest.Start(t)
		test(t, newCloudLake(t, s.Server, "cos", costest.Bucket, costest.Region,
			s.StartMetadata(t), costest.RoleARN, s.StartTokenService(t)))
	})
}

func newCloudLake(
	t *testing.T, server *buckettest.Server, kind, bucket, region, metadata, role, tokenService string,
) *cloudLake {
	l := &cloudLake{
		Server: server, t: t, broker: kafkatest.Start(t), config: filepath.Join(t.TempDir(), "lakefeed.yaml"),
	}
	l.broker.CreateTopic("orders", 2)
	text := fmt.Sprintf(`pipelines:
  - name: shop
    kafka: {brokers: [%q], topics: [orders]}
    format: json
    lake: {warehouse: "%s://%s/warehouse", table: shop.orders}
datasources:
  cloud:
    type: %[2]s
    bucket: %[3]s
    region: %s
    endpoint: %s
    credentials:
      instanceRole: true
      metadataEndpoint: %s
      assumeRole: {arn: %q, externalId: %s, endpoint: %q}
`, l.broker.Addrs()[0], kind, bucket, region, server.URL, metadata, role, buckettest.ExternalID, tokenService)
	if err := os.WriteFile(l.config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return l
}

func (l *cloudLake) run(wantStatus int, args ...string) (stdout, stderr string) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	var out, log bytes.Buffer
	status := run(ctx, append(args, "-c", l.config), &out, &log)
	if all := out.String() + log.String(); status != wantStatus || strings.Contains(all, buckettest.SecretMark) {
		l.t.Fatalf("%s: status %d, want %d and no secret:\n%s", args, status, wantStatus, all)
	}
	return out.String(), log.String()
}

func (l *cloudLake) mirror(rows int) {
	l.t.Helper()
	for i := range rows {
		row := fmt.Sprintf(`"n%03d"`, len(l.produced))
		l.produced = append(l.produced, row)
		l.broker.Produce("orders", int32(i%2), kafkatest.Record{Value: []byte(`{"name":` + row + "}")})
	}
	l.run(0, "stream", "--until-caught-up", "--log-level", "debug")
}

func (l *cloudLake) expectEachRowOnce() {
	l.t.Helper()
	table, _ := l.run(0, "table", "cat", "shop.orders", "--json")
	isMissing := func(row string) bool { return !strings.Contains(table, row) }
	if strings.Count(table, "\n") != len(l.produced) || slices.ContainsFunc(l.produced, isMissing) {
		l.t.Fatalf("after %d rows, the table holds:\n%s", len(l.produced), table)
	}
}

func TestStreamIntoCloudBucket(t *testing.T) {
	eachCloud(t, func(t *testing.T, l *cloudLake) {
		l.run(0, "check")
		l.mirror(10)
		l.mirror(5)
		l.expectEachRowOnce()
		_, found := l.Objects()["warehouse/shop/orders/metadata/version-hint.text"]
		if !found || len(l.Assumed()) == 0 {
			t.Fatalf("the table is under the prefix: %v; the role's sessions: %v", found, l.Assumed())
		}
	})
}

func TestStreamRefusesVersionedBucket(t *testing.T) {
	eachCloud(t, func(t *testing.T, l *cloudLake) {
		l.EnableVersioning()
		l.broker.Produce("orders", 0, kafkatest.Record{Value: []byte(`{"name":"a"}`)})
		_, log := l.run(exitFailed, "stream", "--until-caught-up")
		if !strings.Contains(log, "versioning") || len(l.Objects()) != 0 {
			t.Fatalf("%d objects were written, and the log is:\n%s", len(l.Objects()), log)
		}
	})
}

func TestLaggingListingsNeitherLoseNorRepeatRows(t *testing.T) {
	s := costest.Start(t)
	l := newCloudLake(t, s.Server, "cos", costest.Bucket, costest.Region,
		s.StartMetadata(t), costest.RoleARN, s.StartTokenService(t))
	l.DelayListings(300 * time.Millisecond)
	for range 3 {
		l.mirror(4)
	}
	l.DelayListings(0)
	l.expectEachRowOnce()
}
