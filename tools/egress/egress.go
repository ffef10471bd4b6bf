// Package egress decides where tools may connect, and makes those connections.
//
// A [Policy] holds what the operator has allowed. Each call or command gets an
// [Access] from it, which admits a host by its name, asking a person if need
// be, before anything is looked up. Its connections then check the address
// that the name really has.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/pulsegate/pulsegate/tools"
)

const maxQuestions = 20 // of one call or command

// Config is what the operator has allowed one tool. The zero value admits only downloads from package registries.
type Config struct {
	Hosts     []string // public ones, as for [ParsePattern]
	Networks  []string // private ones, as for [ParseNetwork]
	Env       []string // of which HTTPS_PROXY, PIP_INDEX_URL and the like name proxies and mirrors
	Approvals Approvals
}

// Policy is a [Config] that is ready for use. It is safe for concurrent use.
type Policy struct {
	hosts     []Pattern
	networks  []netip.Prefix
	approvals Approvals
	operator
}

// New returns the policy of a config.
func New(c Config) *Policy {
	return &Policy{valid(c.Hosts, ParsePattern), valid(c.Networks, ParseNetwork), c.Approvals, readOperator(c.Env)}
}

// Caller is the call or command that wants to connect.
type Caller struct {
	User string
	// Ask is the Ask or Await of a [tools.Host]. If it is nil, whatever needs an approval is refused.
	Ask func(context.Context, tools.Question) (tools.Answer, error)
	// Named are targets that the operator has named for this caller. They may be private.
	Named []Pattern
	// Secrets are those that are put into the caller's requests. Its own servers never stand for their hosts.
	Secrets map[string]Secret
	// Own, unless nil, tells where the caller's own server for a local address listens.
	Own func(netip.AddrPort) (netip.AddrPort, bool)
}

// Access is one caller's way out. It is safe for concurrent use.
type Access struct {
	*Policy
	caller Caller

	mu      sync.Mutex
	answers map[string]func() error // by host
}

// For returns a caller's access. An approval for "once" lasts as long as that does.
func (p *Policy) For(caller Caller) *Access {
	return &Access{Policy: p, caller: caller, answers: map[string]func() error{}}
}

// Caller returns whose access it is.
func (a *Access) Caller() Caller { return a.caller }

// Check refuses, with no lookup, a target that is plainly local or private and not open to the caller.
func (a *Access) Check(t Target) error {
	switch addresses := t.addresses(); {
	case a.isOpen(t) || a.trusts(t):
	case addresses != nil:
		return a.checkAddress(t, addresses[0])
	case t.hasLocalName():
		return privateError(t.Host)
	}
	return nil
}

// isOpen reports whether a target needs no approval, whoever the user is.
func (a *Access) isOpen(t Target) bool {
	if _, own := a.own(t); own || a.names(t) {
		return true
	}
	if addresses := t.addresses(); addresses != nil {
		return slices.ContainsFunc(addresses, a.inNetworks)
	}
	return t.hasLocalName() && len(a.networks) > 0 && !a.trusts(t) // its lookup tells no stranger anything, and its address is checked
}

// Allows reports whether a target is admitted with no question. It fails if no answer could admit it.
func (a *Access) Allows(ctx context.Context, t Target) (bool, error) {
	if a.isOpen(t) {
		return true, nil
	}
	if err := a.Check(t); err != nil {
		return false, err
	}
	if anyMatches(a.hosts, t) {
		return true, nil
	}
	approved, err := a.approvals.List(ctx, a.caller.User)
	return slices.Contains(approved, t.Host), err
}

// Admit returns nil if the caller may connect to a target. It asks at most once for each host.
func (a *Access) Admit(ctx context.Context, t Target) error {
	if allowed, err := a.Allows(ctx, t); allowed || err != nil {
		return err
	}
	if a.caller.Ask == nil {
		return fmt.Errorf("%s is not an allowed host, and there is nobody to ask; the owner can add it to tools.allow_hosts", t.Host)
	}
	a.mu.Lock()
	answer := a.answers[t.Host]
	if answer == nil && len(a.answers) < maxQuestions {
		answer = sync.OnceValue(func() error { return a.ask(ctx, t.Host) })
		a.answers[t.Host] = answer
	}
	a.mu.Unlock()
	if answer == nil {
		return fmt.Errorf("one call can ask for at most %d hosts", maxQuestions)
	}
	return answer()
}

func (a *Access) ask(ctx context.Context, host string) error {
	answer, err := a.caller.Ask(ctx, tools.Question{Host: host})
	switch {
	case errors.Is(err, tools.ErrDenied):
		return fmt.Errorf("%s needs the user's approval, or an entry in tools.allow_hosts: %w", host, err)
	case err == nil && answer.Always:
		return a.approvals.add(ctx, a.caller.User, host)
	}
	return err
}

func privateError(host string) error {
	return fmt.Errorf("%s is a local or private address, which is refused unless the owner lists it in this tool's allow_networks", host)
}
