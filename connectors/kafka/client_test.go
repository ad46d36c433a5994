package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka/kafkatest"
)

// loopbackTLS borrows httptest's certificate for 127.0.0.1.
func loopbackTLS() (server *tls.Config, client func() (*tls.Config, error)) {
	web := httptest.NewTLSServer(http.NotFoundHandler())
	defer web.Close()
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	return &tls.Config{Certificates: web.TLS.Certificates}, trust(roots)
}

func trust(roots *x509.CertPool) func() (*tls.Config, error) {
	return func() (*tls.Config, error) { return &tls.Config{RootCAs: roots}, nil }
}

func fixed(secret string) SecretSource {
	return func(context.Context) (string, error) { return secret, nil }
}

func TestSecureConnections(t *testing.T) {
	t.Parallel()
	server, trusting := loopbackTLS()
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		alice := kfake.Superuser(strings.ToUpper(mechanism), "alice", "secret")
		broker := kafkatest.Start(t, kfake.TLS(server), kfake.EnableSASL(), alice)
		broker.CreateTopic(orders.Topic, 1)
		client := dial(t, Config{
			Brokers: broker.Addrs(), TLS: trusting, SASL: Password(mechanism, "alice", fixed("secret")),
		})
		group := join(t, client, orders.Topic)
		check(t, nextAssignment(t, group, 1).CommitOffsets(t.Context(), map[checkpoint.Partition]int64{orders: 0}))
		group.Close()

		_, err := Dial(t.Context(), Config{
			Brokers: broker.Addrs(), TLS: trusting, SASL: Password(mechanism, "alice", fixed("hunter2")),
		})
		wantFatal(t, err, "check the user name and password")
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password shows in %q", err)
		}
	}
}

func TestWrongSettingsAreExplained(t *testing.T) {
	t.Parallel()
	server, trusting := loopbackTLS()
	mutual := server.Clone()
	mutual.ClientAuth = tls.RequireAnyClientCert
	plain, encrypted := kafkatest.Start(t).Addrs(), kafkatest.Start(t, kfake.TLS(server)).Addrs()
	withSASL := kafkatest.Start(t, kfake.EnableSASL()).Addrs()
	for want, config := range map[string]Config{
		"speaks TLS":             {Brokers: encrypted},
		"does not speak TLS":     {Brokers: plain, TLS: trusting},
		"give the CA":            {Brokers: encrypted, TLS: trust(x509.NewCertPool())},
		"client certificate":     {Brokers: kafkatest.Start(t, kfake.TLS(mutual)).Addrs(), TLS: trusting},
		"wants SASL":             {Brokers: withSASL},
		"unknown SASL mechanism": {Brokers: plain, SASL: Password("gssapi", "alice", fixed("secret"))},
		"SCRAM does not allow":   {Brokers: plain, SASL: Password("scram-sha-256", "alice", fixed("\x07"))},
		"does not offer":         {Brokers: withSASL, SASL: Bearer(fixed("token"), nil)},
		"host:port":              {Brokers: []string{"127.0.0.1"}},
		"not in Kafka's":         {Brokers: []string{greeter(t, "HTTP/1.1 400 Bad Request\r\n\r\n")}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, err := Dial(t.Context(), config)
			wantFatal(t, err, want)
		})
	}
}

// greeter serves a greeting to each connection and then stays silent.
func greeter(t *testing.T, greeting string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer func() { _ = conn.Close() }()
			_, _ = conn.Write([]byte(greeting))
		}
	}()
	return listener.Addr().String()
}

func TestSilentBroker(t *testing.T) {
	t.Parallel()
	silent := greeter(t, "")
	dial(t, Config{Brokers: append([]string{silent}, kafkatest.Start(t).Addrs()...)})
	_, err := Dial(t.Context(), Config{Brokers: []string{silent}})
	if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), silent) {
		t.Fatalf("got %v, want ErrUnavailable with the address", err)
	}
}

func TestUnreachableAdvertisedAddress(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t), 1)
	silent, err := net.ResolveTCPAddr("tcp", greeter(t, ""))
	check(t, err)
	broker.Cluster.ControlKey(int16(kmsg.Metadata), func(r kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster.KeepControl()
		response := r.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: "127.0.0.1", Port: int32(silent.Port)}}
		response.Topics = []kmsg.MetadataResponseTopic{{
			Topic: &orders.Topic, Partitions: make([]kmsg.MetadataResponseTopicPartition, 1),
		}}
		return response, nil, true
	})
	_, err = client.Bounds(t.Context(), []checkpoint.Partition{orders})
	if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "advertised.listeners") {
		t.Fatalf("got %v, want a hint at advertised.listeners", err)
	}
}

func TestTopics(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t, kfake.AllowAutoTopicCreation()), 3)
	before, err := client.Topics(t.Context(), []string{orders.Topic, "missing"})
	check(t, err)
	got := before[orders.Topic]
	if len(before) != 1 || got.Partitions != 3 || got.Origin.ClusterID == "" || got.Origin.TopicID == "" {
		t.Fatalf("got %v", before)
	}
	broker.DeleteTopic(orders.Topic)
	broker.CreateTopic(orders.Topic, 3)
	after, err := client.Topics(t.Context(), nil)
	check(t, err)
	names := slices.Collect(maps.Keys(after))
	if !slices.Equal(names, []string{orders.Topic}) || after[orders.Topic] == before[orders.Topic] {
		t.Fatalf("got %v after recreating %v", after, before)
	}
	if none, err := client.Topics(t.Context(), []string{}); err != nil || len(none) != 0 {
		t.Fatalf("got %v, %v for no names", none, err)
	}
}

func TestOffsetsAt(t *testing.T) {
	eachRelease(t, func(t *testing.T, broker *kafkatest.Broker, client *Client) {
		start := time.Now()
		for i := range 3 {
			broker.Produce(orders.Topic, 0, kafkatest.Record{Time: start.Add(time.Duration(i) * time.Second)})
		}
		for at, want := range map[time.Time]int64{
			{}: 0, start.Add(time.Second): 1, start.Add(1001 * time.Millisecond): 2, start.Add(time.Hour): 3,
		} {
			got, err := client.OffsetsAt(t.Context(), []checkpoint.Partition{orders}, at)
			if err != nil || got[orders] != want {
				t.Errorf("%v: got %v, %v, want %d", at, got, err, want)
			}
		}
	})
}

func TestRecognises(t *testing.T) {
	eachRelease(t, func(t *testing.T, broker *kafkatest.Broker, client *Client) {
		broker.Produce(orders.Topic, 0, records("a b")...)
		last, err := followOrders(t, client, 0).chunk().Read(new(Scratch), func(_, _ int64, _, _ []byte) {})
		check(t, err)
		expect := func(state string, want bool) {
			t.Helper()
			if got, err := client.Recognises(t.Context(), orders, last); err != nil || got != want {
				t.Errorf("%s: got %v, %v, want %v", state, got, err, want)
			}
		}
		expect("unchanged", true)
		broker.DeleteTopic(orders.Topic)
		broker.CreateTopic(orders.Topic, 1)
		expect("no record there yet", true)
		broker.Produce(orders.Topic, 0, records("a x y")...)
		expect("another record", false)
		broker.DeleteRecords(orders.Topic, 0, 3)
		expect("expired", true)
	})
}
