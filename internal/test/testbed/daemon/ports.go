package daemon

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// givenOut has the ports that were already chosen. One may look free only because a test has stopped its server.
var givenOut sync.Map

// FreePorts returns n loopback ports that are free now. They lie below the
// range of outgoing connections, so none takes a port while its server is down.
func FreePorts(n int) ([]int, error) {
	const low, high = 12000, 32000
	var ports []int
	for range 100 * n {
		port := low + rand.IntN(high-low)
		if _, taken := givenOut.LoadOrStore(port, true); taken {
			continue
		}
		listener, err := net.Listen("tcp", Addr(port))
		if err != nil {
			continue
		}
		listener.Close()
		if ports = append(ports, port); len(ports) == n {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("found no %d free ports between %d and %d", n, low, high)
}

// Addr returns the host:port of a loopback port.
func Addr(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
