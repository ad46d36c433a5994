package database

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func defaultTLSConfig(kind string) Config {
	return Config{
		Kind: kind, Host: "db.test", Username: "ann", Password: "hunter2",
		TLS: &tls.Config{InsecureSkipVerify: true}, OptionalTLS: true, VerifyIfPublic: true,
	}
}

func TestOnlyLoopbackAndPrivateAddressesGoUnverified(t *testing.T) {
	private := strings.Fields(`127.0.0.1 127.9.9.9 ::1 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 fd00::1
		::ffff:10.0.0.1 ::ffff:127.0.0.1`)
	public := strings.Fields(`203.0.113.7 172.15.255.255 172.32.0.1 11.0.0.1 100.64.0.1 2001:db8::1 fe80::1%eth0
		::ffff:203.0.113.7 64:ff9b::a00:1`)
	config := defaultTLSConfig(PostgreSQL)
	for _, address := range slices.Concat(public, private) {
		got := config.securedFor(netip.MustParseAddr(address))
		lax := slices.Contains(private, address)
		if got.TLS.InsecureSkipVerify != lax || got.OptionalTLS != lax || got.TLS.ServerName != "db.test" {
			t.Errorf("%s: unverified %t, optional %t, name %q",
				address, got.TLS.InsecureSkipVerify, got.OptionalTLS, got.TLS.ServerName)
		}
	}
	config.VerifyIfPublic = false
	if got := config.securedFor(netip.MustParseAddr(public[0])); !got.TLS.InsecureSkipVerify {
		t.Error("an explicit insecureSkipVerify is overruled")
	}
}

// pipeFrom is a connection in memory that claims to come from an address.
type pipeFrom struct {
	net.Conn
	peer netip.AddrPort
}

func (p pipeFrom) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(p.peer) }

// dialServerWithoutTLS opens no socket. Each of its connections declines PostgreSQL's request for TLS, and ends.
func dialServerWithoutTLS(peer string, dialled *[]string) dialFunc {
	return func(_ context.Context, _, address string) (net.Conn, error) {
		*dialled = append(*dialled, address)
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			if _, err := io.ReadFull(server, make([]byte, 8)); err == nil {
				_, _ = server.Write([]byte("N"))
			}
		}()
		return pipeFrom{client, netip.MustParseAddrPort(peer)}, nil
	}
}

func TestTheAddressThatAnswersDecidesOnPlainText(t *testing.T) {
	var dialled []string
	config := defaultTLSConfig(PostgreSQL)
	config.Host = "localhost"
	_, err := logIn(t.Context(), config, dialServerWithoutTLS("203.0.113.7:5432", &dialled))
	if len(dialled) != 1 || err == nil || !strings.Contains(err.Error(), "203.0.113.7 is not a private address") {
		t.Errorf("a public address: dialled %q, and got %v", dialled, err)
	}

	// The second attempt, without TLS, must not ask for the name again.
	dialled = nil
	_, _ = logIn(t.Context(), defaultTLSConfig(PostgreSQL), dialServerWithoutTLS("10.0.0.1:5432", &dialled))
	if want := []string{"db.test:5432", "10.0.0.1:5432"}; !slices.Equal(dialled, want) {
		t.Errorf("a private address: dialled %q, want %q", dialled, want)
	}
}
