package main

import "syscall"

// deferAccept makes a listener wait a second for a connection's first bytes. A heartbeat then wakes the process once, not twice.
func deferAccept(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_DEFER_ACCEPT, 1) // it only saves work
	})
}
