//go:build linux

package rig

import (
	"io"
	"net"
	"sync/atomic"
)

// Relay is a TCP proxy that can delay one request, or drop its reply.
type Relay struct {
	net.Listener
	trap atomic.Pointer[trap]
}

type trap struct {
	matches func(request []byte) bool
	before  func() (loseReply bool)
}

// StartRelay listens on loopback until it is closed.
func StartRelay(server string) (*Relay, error) {
	listener, err := net.Listen("tcp", Loopback(FreePort()))
	if err != nil {
		return nil, err
	}
	r := &Relay{Listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.pass(client, server)
		}
	}()
	return r, nil
}

// Trap holds back the next request that matches until before returns. If before returns true, the request is sent
// and the client's connection is closed in place of the reply.
func (r *Relay) Trap(matches func(request []byte) bool, before func() (loseReply bool)) {
	r.trap.Store(&trap{matches, before})
}

// Triggered reports whether the last trap has caught its request.
func (r *Relay) Triggered() bool { return r.trap.Load() == nil }

func (r *Relay) pass(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var losing atomic.Bool
	go func() {
		defer client.Close()
		forward(client, server, func([]byte) bool { return !losing.Load() })
	}()
	forward(server, client, func(request []byte) bool {
		if t := r.trap.Load(); t != nil && t.matches(request) && r.trap.CompareAndSwap(t, nil) {
			losing.Store(t.before())
		}
		return true
	})
}

func forward(to io.Writer, from io.Reader, allow func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !allow(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
