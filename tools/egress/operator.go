package egress

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// registries are the usual sources of packages. Anyone can publish to most of them, so only downloads are free.
var registries = []string{
	"pypi.org", "files.pythonhosted.org", "conda.anaconda.org",
	"registry.npmjs.org", "registry.yarnpkg.com",
	"proxy.golang.org", "sum.golang.org",
	"index.crates.io", "static.crates.io",
	"rubygems.org", "index.rubygems.org",
}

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

// IsRegistry reports whether a target is a package registry, or the operator's mirror of one.
func (o operator) IsRegistry(t Target) bool {
	return t.Port == 443 && slices.Contains(registries, t.Host) || slices.ContainsFunc(o.mirrors, t.sameAs)
}

// IsDownload reports whether a request only takes something from a registry, and so needs no admission.
func (o operator) IsDownload(t Target, r *http.Request) bool {
	reads := (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.ContentLength == 0 && r.Header.Get("Upgrade") == ""
	audits := r.Method == http.MethodPost && slices.ContainsFunc([]string{"advisories/bulk", "audits/quick"}, func(end string) bool {
		return strings.HasSuffix(r.URL.Path, "/-/npm/v1/security/"+end) // part of every npm install
	})
	return o.IsRegistry(t) && (reads || audits)
}

// sameAs also takes an address for the name localhost, which a command looks up by itself.
func (t Target) sameAs(named Target) bool {
	own := t.addresses()
	return t == named || t.Port == named.Port && own != nil && slices.Contains(named.addresses(), own[0])
}
