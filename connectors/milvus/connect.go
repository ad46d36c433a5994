package milvus

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"math"
	"net"
	"net/url"
	"strings"

	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"lakefeed/connectors/auth"
)

const (
	defaultPort    = "19530"
	defaultTLSPort = "443"
)

// Access says how to reach a server. A token takes the place of a user and a password.
type Access struct {
	Endpoint, Database        string
	Username, Password, Token string
}

// login returns the text that the server checks, or "" if there is no login.
func (a Access) login() string {
	if a.Token == "" && a.Username != "" {
		return a.Username + ":" + a.Password
	}
	return a.Token
}

// Client is a connection to one database.
type Client struct {
	conn     *grpc.ClientConn
	service  milvuspb.MilvusServiceClient
	database string
	// headers go with every call.
	headers metadata.MD
	// secrets are the spellings of the login, which no error may quote.
	secrets []string
}

// Address checks an endpoint, and completes it with the scheme and, for http, the port.
func Address(endpoint string) (string, error) {
	u, err := parseEndpoint(endpoint)
	if err != nil {
		return "", err
	}
	return u.String(), nil
}

func parseEndpoint(endpoint string) (*url.URL, error) {
	endpoint = strings.TrimSpace(endpoint)
	if !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint
	}
	u, err := auth.ParseEndpoint(endpoint)
	if err != nil {
		return nil, errors.New("expected an address such as http://host:19530, without a login, a path or a query")
	}
	if u.Port() == "" && u.Scheme == "http" {
		u.Host = net.JoinHostPort(u.Hostname(), defaultPort)
	}
	return u, nil
}

// Connect returns at once. The first call shows whether the server is there and takes the login.
func Connect(_ context.Context, access Access) (*Client, error) {
	endpoint, err := parseEndpoint(access.Endpoint)
	if err != nil {
		return nil, err
	}
	conn, err := dial(endpoint)
	if err != nil {
		return nil, err
	}
	c := &Client{
		conn: conn, service: milvuspb.NewMilvusServiceClient(conn), database: access.Database, headers: metadata.MD{},
	}
	if login := access.login(); login != "" {
		encoded := base64.StdEncoding.EncodeToString([]byte(login))
		c.headers.Set("authorization", encoded)
		c.secrets = []string{encoded, login}
	}
	if access.Database != "" {
		c.headers.Set("dbname", access.Database)
	}
	return c, nil
}

func dial(endpoint *url.URL) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if endpoint.Scheme == "https" {
		security = credentials.NewTLS(&tls.Config{})
	}
	address := net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), defaultTLSPort))
	// With passthrough, the name is resolved at each dial, and gRPC looks for no service configuration in DNS.
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(security),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
}

// Close ends the connection.
func (c *Client) Close() { _ = c.conn.Close() }
