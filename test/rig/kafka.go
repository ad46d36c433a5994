//go:build linux

package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The one account of the SASL listeners, valid for PLAIN and both SCRAM mechanisms.
const (
	KafkaUser     = "alice"
	KafkaPassword = "rig-kafka-password"
)

// SessionLife is connections.max.reauth.ms on the listener Expiring.
const SessionLife = 2 * time.Second

// Kafka is one Apache Kafka node in KRaft mode.
type Kafka struct {
	// The address of each listener.
	Plaintext, TLS, SASL, SASLOverTLS string
	// MutualTLS wants a certificate from ClientCA.
	MutualTLS string
	ClientCA  *Authority
	// Expiring takes SCRAM-SHA-256 and the tokens of Issuer over TLS, and ends each session after SessionLife.
	Expiring string
	Issuer   *Issuer
	// CAFile holds the certificate of the TLS listeners.
	CAFile string
	Admin  *kadm.Client

	dir     string
	process *Process
}

var brokerProperties = template.Must(template.New("").Parse(`
process.roles=broker,controller
node.id=1
log.dirs={{.Dir}}/data
controller.quorum.voters=1@{{.Controller}}
controller.listener.names=CONTROLLER
listeners=CONTROLLER://{{.Controller}},PLAINTEXT://{{.Plaintext}},SSL://{{.TLS}},\
  SASL_PLAINTEXT://{{.SASL}},SASL_SSL://{{.SASLOverTLS}},\
  MUTUAL://{{.MutualTLS}},EXPIRING://{{.Expiring}}
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,\
  SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL,MUTUAL:SSL,EXPIRING:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location={{.Dir}}/keystore.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
{{range .SASLListeners}}
listener.name.{{.}}.plain.sasl.jaas.config=\
  org.apache.kafka.common.security.plain.PlainLoginModule required user_{{$.User}}="{{$.Password}}";
listener.name.{{.}}.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.{{.}}.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
{{end}}
listener.name.mutual.ssl.client.auth=required
listener.name.mutual.ssl.truststore.type=PEM
listener.name.mutual.ssl.truststore.location={{.Dir}}/client-ca.pem
listener.name.expiring.sasl.enabled.mechanisms=OAUTHBEARER,SCRAM-SHA-256
listener.name.expiring.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.expiring.scram-sha-256.connections.max.reauth.ms={{.SessionLife.Milliseconds}}
listener.name.expiring.oauthbearer.sasl.jaas.config=\
  org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
listener.name.expiring.oauthbearer.sasl.server.callback.handler.class=\
  org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler
listener.name.expiring.oauthbearer.connections.max.reauth.ms={{.SessionLife.Milliseconds}}
sasl.oauthbearer.jwks.endpoint.url=file://{{.Dir}}/jwks.json
sasl.oauthbearer.expected.issuer=rig
sasl.oauthbearer.expected.audience=kafka
sasl.oauthbearer.clock.skew.seconds=0
auto.create.topics.enable=false
num.network.threads=2
num.io.threads=4
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1

# Groups form at once, killed members and brokers are soon forgotten, and compaction starts promptly.
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=8388608
`))

// StartKafka formats a new cluster in dir and starts it.
func StartKafka(dir string) (*Kafka, error) {
	k := &Kafka{
		Plaintext: Loopback(FreePort()), TLS: Loopback(FreePort()),
		SASL: Loopback(FreePort()), SASLOverTLS: Loopback(FreePort()),
		MutualTLS: Loopback(FreePort()), Expiring: Loopback(FreePort()),
		CAFile: filepath.Join(dir, "ca.pem"), dir: dir,
	}
	if err := k.configure(); err != nil {
		return nil, err
	}
	if err := k.format(); err != nil {
		return nil, err
	}
	client, err := k.Client(kgo.MetadataMinAge(100 * time.Millisecond))
	if err != nil {
		return nil, err
	}
	k.Admin = kadm.NewClient(client)
	return k, k.Start()
}

func (k *Kafka) propertiesPath() string { return filepath.Join(k.dir, "server.properties") }

func (k *Kafka) configure() error {
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return err
	}
	brokerCA := NewAuthority()
	k.ClientCA = NewAuthority()
	k.Issuer = NewIssuer()
	certificate, key := brokerCA.Issue(48 * time.Hour)
	for name, content := range map[string][]byte{
		"ca.pem":        brokerCA.PEM,
		"keystore.pem":  append(key, certificate...),
		"client-ca.pem": k.ClientCA.PEM,
		"jwks.json":     k.Issuer.keySet(),
	} {
		if err := os.WriteFile(filepath.Join(k.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	var properties strings.Builder
	err := brokerProperties.Execute(&properties, struct {
		*Kafka
		Dir, Controller, User, Password string
		SASLListeners                   []string
		SessionLife                     time.Duration
	}{k, k.dir, Loopback(FreePort()), KafkaUser, KafkaPassword, []string{"sasl_plaintext", "sasl_ssl"}, SessionLife})
	if err != nil {
		return err
	}
	return os.WriteFile(k.propertiesPath(), []byte(properties.String()), 0o600)
}

func (k *Kafka) format() error {
	account := fmt.Sprintf("=[name=%s,password=%s]", KafkaUser, KafkaPassword)
	process, err := StartJava(k.dir, "kafka", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"kafka.tools.StorageTool", "format", "--config", k.propertiesPath(), "--cluster-id", rand.Text()[:21]+"A",
		"--add-scram", "SCRAM-SHA-256"+account, "--add-scram", "SCRAM-SHA-512"+account)
	if err != nil {
		return err
	}
	if status, err := process.Wait(2 * time.Minute); err != nil || status != 0 {
		return fmt.Errorf("format Kafka's storage: %s", process)
	}
	return nil
}

// Start starts a stopped broker on the same ports and data, and waits until every partition has a leader.
func (k *Kafka) Start() (err error) {
	// The optimising compiler would take more of the shared cores than it gives back in a run this short.
	k.process, err = StartJava(k.dir, "kafka", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=file://"+k.dir+"/jwks.json", "kafka.Kafka",
		k.propertiesPath())
	if err != nil {
		return err
	}
	return Eventually(3*time.Minute, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if metadata, err := k.Admin.BrokerMetadata(ctx); err != nil || len(metadata.Brokers) == 0 {
			return fmt.Errorf("no broker is ready: %v", err)
		}
		ends, err := k.Admin.ListEndOffsets(ctx)
		if err != nil {
			return err
		}
		return ends.Error()
	}, k.process)
}

// Stop kills the broker.
func (k *Kafka) Stop() { k.process.Kill() }

// Client connects to the plaintext listener.
func (k *Kafka) Client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(k.Plaintext), kgo.DisableClientMetrics())...)
}
