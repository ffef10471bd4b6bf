// Package chatapp holds what the built-in chat apps share. Each has a package of its own below it.
package chatapp

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// NewHTTPClient returns a client for a platform's API. It speaks HTTP/1.1, where
// a request that times out takes its connection with it, so a dead one is not used again.
func NewHTTPClient() *http.Client {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		Protocols:           new(http.Protocols),
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     time.Minute,
		MaxIdleConnsPerHost: 8,
	}
	transport.Protocols.SetHTTP1(true)
	return &http.Client{Transport: transport}
}

// ValidateToken checks that the token under a config key is there, and that no
// URL or error would escape a part of it, which would keep it from being masked.
func ValidateToken(key, token string) error {
	if token == "" {
		return fmt.Errorf("%s: is required", key)
	}
	if bare := strings.ReplaceAll(token, ":", ""); url.QueryEscape(bare) != bare {
		return fmt.Errorf("%s: holds a space or another character that no token has", key)
	}
	return nil
}

// ValidateAPIURL checks a config's optional api_url.
func ValidateAPIURL(address string) error {
	if address != "" && !IsWebURL(address) {
		return fmt.Errorf("api_url: must start with https:// or http:// and name a host")
	}
	return nil
}

// IsWebURL reports whether an address is http or https and names a host.
func IsWebURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != ""
}
