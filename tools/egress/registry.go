package egress

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

const (
	goProxy = "proxy.golang.org"
	goSums  = "sum.golang.org"

	cacheOnly = "Disable-Module-Fetch" // the header that keeps Go's proxy from fetching a module
)

// registries are the usual sources of packages. Anyone can publish to most of them, so only downloads are free.
var registries = []string{
	"pypi.org", "files.pythonhosted.org", "conda.anaconda.org",
	"registry.npmjs.org", "registry.yarnpkg.com",
	goProxy, goSums,
	"index.crates.io", "static.crates.io",
	"rubygems.org", "index.rubygems.org",
}

// moduleHosts are well-known homes of Go modules, whose logs no stranger reads.
var moduleHosts = []string{
	"github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht", "gopkg.in",
	"golang.org", "google.golang.org", "cloud.google.com", "k8s.io", "sigs.k8s.io",
	"go.uber.org", "go.opentelemetry.io", "go.opencensus.io", "go.etcd.io", "go.mongodb.org", "go.yaml.in",
	"modernc.org", "gorm.io", "gonum.org", "honnef.co", "rsc.io", "filippo.io", "mvdan.cc", "gotest.tools",
}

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
	return o.IsRegistry(t) && (reads || audits) && !reachesStranger(t, r)
}

// KeepToCache makes a request to Go's proxy a download, if it names a module
// of an unknown host: the proxy is to answer only with what it has already.
func KeepToCache(t Target, r *http.Request) {
	if t.Host == goProxy && reachesStranger(t, r) {
		r.Header.Set(cacheOnly, "true")
		r.Header.Del("Connection") // which could have that header dropped on the way
	}
}

// reachesStranger reports whether Go's servers would fetch a module from a host that
// anyone might own. The module's path would then carry the request's words there.
func reachesStranger(t Target, r *http.Request) bool {
	if t.Host != goProxy && t.Host != goSums {
		return false
	}
	if path.Clean(r.URL.Path) != r.URL.Path {
		return true
	}
	rest, viaProxy := strings.CutPrefix(r.URL.Path, "/sumdb/"+goSums)
	if t.Host == goProxy && !viaProxy {
		return !startsWithModuleHost(rest, "/") && (r.Header.Get(cacheOnly) != "true" || r.Header["Connection"] != nil)
	}
	return !startsWithModuleHost(rest, "/lookup/") && !strings.HasPrefix(rest, "/tile/") && rest != "/latest" && rest != "/supported"
}

func startsWithModuleHost(path, prefix string) bool {
	return slices.ContainsFunc(moduleHosts, func(host string) bool { return strings.HasPrefix(path, prefix+host+"/") })
}
