package database

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func connect(ctx context.Context, config Config) (session, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	s, err := logIn(ctx, config, new(net.Dialer).DialContext)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s as %q: %w", config, config.Username, err)
	}
	return s, nil
}

// logIn dials first, and only then decides whether the server must have a valid certificate, because that depends on
// the IP address that has answered. A separate DNS look-up could give another address than the one that is dialled.
func logIn(ctx context.Context, config Config, dial dialFunc) (session, error) {
	first, err := dial(ctx, "tcp", config.address())
	if err != nil {
		return nil, err
	}
	peer, err := netip.ParseAddrPort(first.RemoteAddr().String())
	if err != nil {
		return nil, errors.Join(err, first.Close())
	}
	connectDriver := connectPostgres
	if config.Kind == MySQL {
		connectDriver = connectMySQL
	}
	s, err := connectDriver(ctx, config.securedFor(peer.Addr()), dialPeer(first, dial))
	if err == nil {
		return s, nil
	}
	_ = first.Close() // the driver may have failed before it took the connection
	if config.VerifyIfPublic && isPublic(peer.Addr()) && isTLSFailure(err) {
		return nil, fmt.Errorf("%w; %s is not a private address, so the server must prove its name: in a datasource, "+
			"name its certificate authority with tls: {caFile: FILE}, or do without the proof with "+
			"tls: {insecureSkipVerify: true} or tls: false", err, peer.Addr())
	}
	return nil, err
}

// dialPeer returns a dial function whose first call gives the open connection. Later calls, such as for a cancel
// request, dial the same IP address.
func dialPeer(first net.Conn, dial dialFunc) dialFunc {
	peer := first.RemoteAddr().String()
	unused := make(chan net.Conn, 1)
	unused <- first
	return func(ctx context.Context, _, _ string) (net.Conn, error) {
		select {
		case conn := <-unused:
			return conn, nil
		default:
			return dial(ctx, "tcp", peer)
		}
	}
}

// securedFor returns the configuration with the TLS settings that apply to a server at this address.
func (c Config) securedFor(peer netip.Addr) Config {
	if c.TLS == nil {
		return c
	}
	c.TLS = c.TLS.Clone()
	if c.TLS.ServerName == "" {
		c.TLS.ServerName = c.Host
	}
	if c.VerifyIfPublic && isPublic(peer) {
		c.TLS.InsecureSkipVerify = false
		c.OptionalTLS = false
	}
	return c
}

// isPublic is false only for loopback and for the private ranges of RFC 1918 and RFC 4193.
func isPublic(address netip.Addr) bool {
	address = address.Unmap()
	return !address.IsLoopback() && !address.IsPrivate()
}

// isTLSFailure reports whether a server offered no TLS, or a certificate that is not valid.
func isTLSFailure(err error) bool {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return true
	}
	// pgconn has no error value for this.
	return errors.Is(err, mysqldriver.ErrNoTLS) || strings.Contains(err.Error(), "server refused TLS")
}
