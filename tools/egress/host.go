package egress

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// Target is a host and port that something wants to reach.
type Target struct {
	Host string // a name in lower-case ASCII, or an IP address
	Port uint16
}

// ParseTarget reads "host:port", and gives every spelling of a host the same form.
func ParseTarget(address string) (Target, error) {
	host, port, err := net.SplitHostPort(address)
	number, badPort := strconv.ParseUint(port, 10, 16)
	host, ok := canonical(host)
	if err != nil || badPort != nil || number == 0 || !ok {
		return Target{}, fmt.Errorf("%.300q is not a valid host and port", address)
	}
	return Target{host, uint16(number)}, nil
}

// TargetOf returns the target of a URL.
func TargetOf(u *url.URL) (Target, error) {
	usual := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080", "ssh": "22"}
	return ParseTarget(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), usual[u.Scheme])))
}

// String has the form "host:port".
func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

// addresses returns those that are known with no lookup.
func (t Target) addresses() []netip.Addr {
	if addr, err := netip.ParseAddr(t.Host); err == nil {
		return []netip.Addr{addr}
	}
	if t.Host == "localhost" {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	return nil
}

// IsLoopback reports whether the host is this machine by its very form.
func (t Target) IsLoopback() bool {
	return slices.ContainsFunc(t.addresses(), func(a netip.Addr) bool { return a.IsLoopback() || a.IsUnspecified() })
}

// hasLocalName reports whether the host is a name that nobody on the internet can own.
func (t Target) hasLocalName() bool {
	suffixes := []string{".localhost", ".local", ".internal", ".lan", ".home.arpa"}
	return !strings.ContainsAny(t.Host, ".:") || slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(t.Host, s) })
}

func canonical(host string) (string, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String(), addr.Zone() == ""
	}
	profile := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true))
	name, err := profile.ToASCII(strings.TrimSuffix(host, "."))
	if err != nil || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return "", false
	}
	// Resolvers and proxies read 2130706433 and 0x7f.1 as addresses.
	last := name[strings.LastIndexByte(name, '.')+1:]
	return name, strings.Trim(last, "0123456789") != "" && !strings.HasPrefix(last, "0x")
}

// Pattern stands for some targets. It is written as a host, as "*.example.com"
// for the names below a domain, or as "*" for all. A port may follow.
type Pattern struct {
	host string // with its star
	port uint16 // 0 for any
}

// ParsePattern reads a pattern.
func ParsePattern(text string) (Pattern, error) {
	host, port, ok := text, uint64(0), true
	if h, p, err := net.SplitHostPort(text); err == nil {
		host = h
		port, err = strconv.ParseUint(p, 10, 16)
		ok = err == nil && port != 0
	}
	if host != "*" && ok {
		name, below := strings.CutPrefix(host, "*.")
		if host, ok = canonical(name); below {
			ok = ok && net.ParseIP(host) == nil
			host = "*." + host
		}
	}
	if !ok {
		return Pattern{}, fmt.Errorf("%.100q is not a host such as api.example.com, *.example.com or example.com:8443", text)
	}
	return Pattern{host, uint16(port)}, nil
}

// Matches reports whether the pattern stands for a target.
func (p Pattern) Matches(t Target) bool {
	suffix, wild := strings.CutPrefix(p.host, "*")
	return (p.port == 0 || p.port == t.Port) && (p.host == t.Host || wild && strings.HasSuffix(t.Host, suffix))
}

// covers is Matches, but for a pattern of localhost also takes its addresses.
func (p Pattern) covers(t Target) bool {
	local := Target{"localhost", t.Port}
	return p.Matches(t) || t.sameAs(local) && p.Matches(local)
}

// ParseNetwork reads an entry of allow_networks.
func ParseNetwork(text string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, fmt.Errorf("%q is not a network such as 10.1.0.0/16 or 10.1.2.3/32", text)
	}
	return network, nil
}

func anyMatches(patterns []Pattern, t Target) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.Matches(t) })
}

// valid returns the entries that parse. The others allow nothing.
func valid[T any](texts []string, parse func(string) (T, error)) (values []T) {
	for _, text := range texts {
		if value, err := parse(text); err == nil {
			values = append(values, value)
		}
	}
	return values
}
