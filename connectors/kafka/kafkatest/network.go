package kafkatest

import (
	"net"
	"sync"
)

// network stands between the cluster and its clients, to stage outages without giving up the ports.
type network struct {
	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func (n *network) listen(kind, address string) (net.Listener, error) {
	inner, err := net.Listen(kind, address)
	if err != nil {
		return nil, err
	}
	return listener{inner, n}, nil
}

func (n *network) setDown(down bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down = down
	if down {
		for _, conn := range n.conns {
			_ = conn.Close()
		}
		n.conns = nil
	}
}

// admit reports whether the network is up, and if so keeps the connection for the next outage to close.
func (n *network) admit(conn net.Conn) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.down {
		n.conns = append(n.conns, conn)
	}
	return !n.down
}

type listener struct {
	net.Listener
	network *network
}

func (l listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || l.network.admit(conn) {
			return conn, err
		}
		_ = conn.Close()
	}
}
