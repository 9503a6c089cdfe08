package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// Ports come from below the range that the kernel hands to outgoing connections, so that
// none of those takes a server's port while it starts or restarts.
const firstPort, portCount = 15000, 17000

var givenPorts sync.Map

// freeAddresses returns n loopback addresses that nothing listens on.
func freeAddresses(n int) ([]string, error) {
	var free []string
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			continue
		}
		free = append(free, listener.Addr().String())
		if err := listener.Close(); err != nil || len(free) == n {
			return free, err
		}
	}
	return nil, errors.New("found no free port on 127.0.0.1")
}
