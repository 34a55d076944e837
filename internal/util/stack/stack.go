// Package stack saves short-lived goroutines from growing their stacks in steps.
package stack

// Grow gives the calling goroutine a stack of 16 KiB. Each growth copies the stack and adjusts every frame, which
// costs little only while there are few.
//
//go:noinline
func Grow() {
	var frame [10 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}
