//go:build !linux

package nettest

// Isolate does nothing: only Linux has network namespaces.
func Isolate(int) {}
