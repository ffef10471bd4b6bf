package egress

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Secret is a value that commands use and never see. They get a stand-in, which
// is exchanged for the value in their requests to the secret's hosts.
type Secret struct {
	Value string   `yaml:"value"`
	Hosts []string `yaml:"hosts"` // as for [ParsePattern]
}

// Validate returns an error that names the key at fault, and never the value.
func (s Secret) Validate() error {
	const shortest = 8 // a shorter one could not be told from ordinary text
	switch {
	case len(s.Value) < shortest:
		return fmt.Errorf("value must have at least %d characters", shortest)
	case strings.ContainsFunc(s.Value, unicode.IsControl):
		return errors.New("value holds a line break or another control character")
	case len(s.Hosts) == 0:
		return errors.New("hosts is missing: list those that may get the value, such as [api.github.com]")
	}
	for _, host := range s.Hosts {
		if pattern, err := ParsePattern(host); err != nil {
			return fmt.Errorf("hosts: %w", err)
		} else if pattern.host == "*" {
			return errors.New(`hosts: "*" would give the value to anyone`)
		}
	}
	return nil
}

// GoesTo reports whether the value may be sent to a target. A pattern with no port stands for HTTPS on 443.
func (s Secret) GoesTo(t Target, encrypted bool) bool {
	return slices.ContainsFunc(valid(s.Hosts, ParsePattern), func(p Pattern) bool {
		return (encrypted && t.Port == 443 || p.port != 0) && p.covers(t)
	})
}

// GetsSecret reports whether one of the caller's secrets may be sent to a target.
func (a *Access) GetsSecret(t Target) bool {
	for _, secret := range a.caller.Secrets {
		if secret.GoesTo(t, true) {
			return true
		}
	}
	return false
}
