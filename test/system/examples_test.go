//go:build realsystem && linux

package system

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakefeed/connectors/kafka/kafkatest"
	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

// examples has a test for each shipped configuration. Of a page, that is its first block of YAML.
var examples = map[string]func(s *site, text string){
	"README.md":                              mirrorsOrders,
	"docs/getting-started.md":                mirrorsOrders,
	"docs/configuration.md":                  logsInWithSCRAM,
	"docs/migrating.md":                      takesOver,
	"configs/examples/minimal.yaml":          mirrorsOrders,
	"configs/examples/events.yaml":           appendsClicks,
	"configs/examples/database.yaml":         mirrorsAvroDatabase,
	"configs/examples/kafka/mutual-tls.yaml": showsCertificate,
	"configs/examples/kafka/oauth.yaml":      getsTokens,
	"configs/examples/kafka/msk.yaml":        signsForMSK,
	"deploy/compose/lakefeed.yaml":           mirrorsOrders,
	"deploy/systemd/lakefeed.yaml":           mirrorsOrders,
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"configs/examples/*.yaml", "configs/examples/*/*.yaml", "deploy/*/lakefeed.yaml"} {
		files, err := filepath.Glob(filepath.Join(repository, pattern))
		check(t, err)
		for _, file := range files {
			file = strings.TrimPrefix(file, repository+"/")
			if examples[file] == nil {
				t.Errorf("no test runs %s; add one to examples", file)
			}
		}
	}
	for file, test := range examples {
		t.Run(file, func(t *testing.T) {
			text := readText(t, repository, file)
			if path.Ext(file) == ".md" {
				_, text, _ = strings.Cut(text, "```yaml\n")
				text, _, _ = strings.Cut(text, "```")
			}
			test(newSite(t), text)
		})
	}
}

func mirrorsOrders(s *site, text string) {
	orders := s.orders()
	s.configure(text)
	s.catchUp()
	check(s.t, orders.Compare(s.scan("shop.orders")))
}

func takesOver(s *site, text string) {
	check(s.t, s.topic("events").Send(kgo.StringRecord(`{"id":1}`), kgo.StringRecord(`{"id":2}`),
		kgo.StringRecord(`{"id":3}`)))
	s.configure(text)
	s.expectSuccess(s.start("offsets", "reset", "-c", siteConfig, "--topic", s.topicPrefix+"events",
		"--partition", "0", "--to", "1"))
	s.catchUp()
	s.expectColumns("web.events", "id", "2", "3")
}

func logsInWithSCRAM(s *site, text string) {
	s.broker = env.Kafka.SASLOverTLS
	s.environment = append(s.environment, "KAFKA_PASSWORD="+rig.KafkaPassword)
	mirrorsOrders(s, text)
}

func showsCertificate(s *site, text string) {
	certificate, key := env.Kafka.ClientCA.Issue(time.Hour)
	s.put("/run/secrets/kafka/ca.crt", readText(s.t, env.Kafka.CAFile))
	s.put("/run/secrets/kafka/tls.crt", string(certificate))
	s.put("/run/secrets/kafka/tls.key", string(key))
	s.broker = env.Kafka.MutualTLS
	mirrorsOrders(s, text)
}

func getsTokens(s *site, text string) {
	server := httptest.NewServer(env.Kafka.Issuer.Endpoint(time.Hour))
	defer server.Close()
	s.put("/run/secrets/kafka/client-secret", rig.KafkaPassword)
	s.broker, s.web = env.Kafka.Expiring, server.URL
	mirrorsOrders(s, text)
}

// Apache Kafka does not have MSK's mechanism, so this broker is a stand-in. The connector's tests check signatures.
func signsForMSK(s *site, text string) {
	authority := rig.NewAuthority()
	certificate, err := tls.X509KeyPair(authority.Issue(time.Hour))
	check(s.t, err)
	broker := kafkatest.Start(s.t, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{certificate}}))
	broker.UseOptions(kgo.DialTLSConfig(&tls.Config{InsecureSkipVerify: true}))
	logins := make(chan string, 1)
	broker.JudgeLogins("AWS_MSK_IAM", 0, func(message []byte) error {
		select {
		case logins <- string(message):
		default:
		}
		return nil
	})
	broker.CreateTopic(s.topicPrefix+"shop.orders", 1)
	orders := workload.Upsert(*seed)
	records := make([]kafkatest.Record, 100)
	for i := range records {
		records[i].Key, records[i].Value = orders.Next()
	}
	broker.Produce(s.topicPrefix+"shop.orders", 0, records...)

	s.put("/ca.pem", string(authority.PEM))
	s.broker = broker.Addrs()[0]
	s.environment = append(s.environment, "SSL_CERT_FILE="+s.dir+"/ca.pem")
	s.configure(text)
	s.catchUp()
	check(s.t, orders.Compare(s.scan("shop.orders")))
	if len(logins) == 0 {
		s.t.Fatal("there was no login")
	}
	login := <-logins
	if !strings.Contains(login, rig.S3AccessKey+"/") || !strings.Contains(login, "/eu-west-1/kafka-cluster/") {
		s.t.Errorf("the login was %s", login)
	}
}

func appendsClicks(s *site, text string) {
	click := func(user, year int) *kgo.Record {
		value := fmt.Appendf(nil, `{"at":1769846400000,"user_id":%d,"properties":{"n":%[1]d}}`, user)
		return &kgo.Record{Value: value, Timestamp: time.Date(year, 1, 31, 0, 0, 0, 0, time.UTC)}
	}
	topic, err := env.Kafka.CreateTopic(s.topicPrefix+"clicks", 1, map[string]string{"retention.ms": "-1"},
		kgo.RecordDeliveryTimeout(0))
	check(s.t, err)
	defer topic.Producer.Close()
	check(s.t, topic.Send(click(1, 2025), click(2, 2026), click(3, 2026)))
	s.broker = env.Kafka.SASLOverTLS
	s.environment = append(s.environment, "KAFKA_PASSWORD="+rig.KafkaPassword)
	s.configure(text)
	s.catchUp()
	s.expectColumns("web.clicks", "user_id properties _kafka_offset", `2 {"n":2} 1`, `3 {"n":3} 2`)
}

func mirrorsAvroDatabase(s *site, text string) {
	type object = map[string]any
	schemas := map[string]string{
		"1": `{"type":"record","name":"Key","fields":[{"name":"id","type":"long"}]}`,
		"2": `{"type":"record","name":"Envelope","fields":[
			{"name":"before","type":["null",{"type":"record","name":"Value","fields":[{"name":"id","type":"long"},
				{"name":"password_hash","type":"string"}, {"name":"paid_at","type":{"type":"long",
				"logicalType":"timestamp-millis"}}]}]},
			{"name":"after","type":["null","Value"]}, {"name":"op","type":"string"},
			{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"db","type":"string"},
			{"name":"table","type":"string"}]}}]}`,
	}
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(object{"schema": schemas[path.Base(r.URL.Path)]})
	}))
	defer registry.Close()
	topic := s.topic("shop.changes")
	change := func(table, op string, id int64) {
		event := object{"before": nil, "after": nil, "op": op, "source": object{"db": "shop", "table": table}}
		event[map[string]string{"c": "after", "d": "before"}[op]] = object{
			"id": id, "password_hash": "h", "paid_at": time.UnixMilli(1769846400000),
		}
		key, err := avro.MustParse(schemas["1"]).AppendEncode([]byte{0, 0, 0, 0, 1}, object{"id": id})
		value, valueErr := avro.MustParse(schemas["2"]).AppendEncode([]byte{0, 0, 0, 0, 2}, event)
		check(s.t, errors.Join(err, valueErr))
		check(s.t, topic.Send(kgo.KeySliceRecord(key, value)))
	}
	for _, table := range []string{"orders_1", "customers", "payments", "tmp_import"} {
		change(table, "c", 1)
		change(table, "c", 2)
		change(table, "d", 1)
	}
	change("orders_2", "c", 3)

	s.web = registry.URL
	s.environment = append(s.environment, "S3_KEY="+rig.S3AccessKey, "S3_SECRET="+rig.S3SecretKey)
	s.configure(text)
	s.catchUp()
	s.expectColumns("shop.orders", "id password_hash", "2 h", "3 h")
	s.expectColumns("shop.customers", "id _deleted password_hash", "1 true <nil>", "2 false <nil>")
	s.expectColumns("shop.payments", "id _op", "1 insert", "2 insert", "1 delete")
	if excluded, err := env.S3.List(s.name + "/shop/tmp_"); err != nil || len(excluded) > 0 {
		s.t.Errorf("the excluded table has the files %v (%v)", excluded, err)
	}
}
