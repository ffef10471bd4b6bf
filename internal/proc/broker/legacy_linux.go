//go:build !amd64

package broker

func legacyRules(Host) []rule { return nil }
