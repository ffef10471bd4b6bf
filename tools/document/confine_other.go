//go:build !linux

package document

func confine() error { return nil }
