package console

import (
	"net"
	"strings"
	"testing"

	"lakefeed/batch"
)

// Nothing here is bound, so that no test listens beyond loopback.
func TestWhereTheServerMayListen(t *testing.T) {
	const token = "0123456789abcdef"
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{Address: "8080"}, "127.0.0.1:8080"},
		{Options{Address: ":8080"}, "127.0.0.1:8080"},
		{Options{Address: "[::1]:8080"}, "[::1]:8080"},
		{Options{Address: "0.0.0.0:8080", Token: token}, "0.0.0.0:8080"},
		{Options{Address: "8080", Token: token, Jobs: &batch.Options{}}, "127.0.0.1:8080"},
		{Options{Address: "0.0.0.0:8080"}, "0.0.0.0:8080 is not on loopback, so it needs a token"},
		{Options{Address: "[::]:8080"}, "[::]:8080 is not on loopback"},
		{Options{Address: "192.0.2.1:8080"}, "192.0.2.1:8080 is not on loopback"},
		{Options{Address: "8080", Jobs: &batch.Options{}}, "--allow-jobs needs a token"},
		{Options{Address: "8080", Token: "short"}, "the token needs 16 to 512"},
		{Options{Address: "127.0.0.1:"}, "--listen takes a port or host:port"},
		{Options{Address: "127.0.0.1:70000"}, "--listen takes a port or host:port"},
		{Options{Address: "8080", Hosts: []string{"*"}}, "--allow-host takes a whole name"},
	} {
		address, err := c.options.resolve()
		got := errorText(err)
		if err == nil {
			got = address.String()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.options, got, c.want)
		}
	}
}

func TestAnOpenServerAnswersToAddressesButNotToUnknownNames(t *testing.T) {
	s := &Server{address: &net.TCPAddr{IP: net.IPv4zero}, options: Options{Hosts: []string{"lake.example"}}}
	for host, want := range map[string]bool{
		"192.0.2.1:8080": true, "[2001:db8::1]:8080": true, "LAKE.example": true,
		"lake.example.test": false, "192.0.2.1.example:8080": false, "": false,
	} {
		if got := s.isAllowedHost(host); got != want {
			t.Errorf("%q: got %v", host, got)
		}
	}
}
