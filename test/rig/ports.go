//go:build linux

package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing connection takes one while its server is
// down.
const firstPort, portCount = 20000, 12000

var (
	portOffset = rand.IntN(portCount)
	portsTried atomic.Int32
)

// FreePort returns a loopback port that nothing listens on and that no earlier call has returned.
func FreePort() int {
	for {
		tried := int(portsTried.Add(1))
		if tried > portCount {
			panic("no free loopback port")
		}
		port := firstPort + (portOffset+tried)%portCount
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			listener.Close()
			return port
		}
	}
}

// Loopback returns the address of a port on this machine.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
