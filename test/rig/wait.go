//go:build linux

package rig

import (
	"fmt"
	"net"
	"time"
)

// Eventually calls try until it returns nil, and gives its last error after the timeout. It gives up at once when one
// of the needed processes ends.
func Eventually(timeout time.Duration, try func() error, needed ...*Process) error {
	deadline := time.Now().Add(timeout)
	for {
		err := try()
		if err == nil {
			return nil
		}
		for _, process := range needed {
			if !process.Running() {
				return fmt.Errorf("%w; %s", err, process)
			}
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", timeout, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// awaitListening waits until a server that has just started accepts connections.
func awaitListening(server *Process, address string) error {
	return Eventually(5*time.Minute, func() error {
		connection, err := net.Dial("tcp", address)
		if err == nil {
			connection.Close()
		}
		return err
	}, server)
}
