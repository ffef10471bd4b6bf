package egress

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// operator is what the environment says of the operator's own proxies and package mirrors.
type operator struct {
	proxyFor func(*url.URL) (*url.URL, error)
	proxies  []Target
	mirrors  []Target
}

func readOperator(env []string) operator {
	variables := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		variables[strings.ToUpper(name)] = value
	}
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(variables["HTTP_PROXY"], variables["ALL_PROXY"]),
		HTTPSProxy: cmp.Or(variables["HTTPS_PROXY"], variables["ALL_PROXY"]),
		NoProxy:    variables["NO_PROXY"],
	}
	o := operator{proxyFor: config.ProxyFunc(), proxies: targetsIn(config.HTTPProxy + " " + config.HTTPSProxy)}
	for _, name := range []string{"GOPROXY", "NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"} {
		o.mirrors = append(o.mirrors, targetsIn(variables[name])...)
	}
	return o
}

// targetsIn returns the targets of a list of URLs.
func targetsIn(list string) []Target {
	urls := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '|' || r == ' ' })
	return valid(urls, func(text string) (Target, error) {
		u, err := url.Parse(text)
		if err != nil {
			return Target{}, err
		}
		return TargetOf(u)
	})
}

// IsProxy reports whether a target is the operator's proxy.
func (o operator) IsProxy(t Target) bool { return slices.ContainsFunc(o.proxies, t.sameAs) }

// sameAs also takes an address for the name localhost, which a command looks up by itself.
func (t Target) sameAs(named Target) bool {
	own := t.addresses()
	return t == named || t.Port == named.Port && own != nil && slices.Contains(named.addresses(), own[0])
}
