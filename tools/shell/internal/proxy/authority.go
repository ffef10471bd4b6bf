package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Authority signs the certificates that the proxy shows to commands. Nothing but those trusts it.
type Authority struct {
	// Folder holds what commands must be able to read, and Env points their programs there.
	Folder string
	Env    []string

	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
	roots       func() *x509.CertPool // by which the real hosts are checked
}

// The variables that replace a program's trusted certificates, and the one that adds to them.
var replacing = []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NPM_CONFIG_CAFILE", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE"}

const adding = "NODE_EXTRA_CA_CERTS"

// OpenAuthority reads or makes the key in dir. Commands go on trusting the system's certificates, and those that env names.
func OpenAuthority(dir string, env []string) (*Authority, error) {
	a := &Authority{Folder: filepath.Join(dir, "trust")}
	err := os.MkdirAll(a.Folder, 0o700)
	if err == nil {
		a.key, err = loadKey(filepath.Join(dir, "authority.key"))
	}
	if err != nil {
		return nil, err
	}
	a.certificate = &x509.Certificate{
		Subject: pkix.Name{CommonName: "Pulsegate sandbox"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, a.certificate, a.certificate, a.key.Public(), a.key)
	if err == nil {
		a.certificate, err = x509.ParseCertificate(der)
	}
	if err != nil {
		return nil, err
	}

	own := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	system := []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
	trusted := certificatesIn(slices.Concat(system, valuesOf(env, adding), valuesOf(env, replacing...)))
	a.roots = sync.OnceValue(func() *x509.CertPool {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		pool.AppendCertsFromPEM(trusted)
		return pool
	})
	all, extra := filepath.Join(a.Folder, "all.pem"), filepath.Join(a.Folder, "extra.pem")
	a.Env = []string{adding + "=" + extra}
	for _, name := range replacing {
		a.Env = append(a.Env, name+"="+all)
	}
	return a, errors.Join(
		publish(all, slices.Concat(own, trusted), os.Rename),
		publish(extra, slices.Concat(own, certificatesIn(valuesOf(env, adding))), os.Rename))
}

func loadKey(path string) (*ecdsa.PrivateKey, error) {
	fresh, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalECPrivateKey(fresh)
	if err != nil {
		return nil, err
	}
	if err := publish(path, der, os.Link); err != nil && !errors.Is(err, fs.ErrExist) { // the first key stays
		return nil, err
	}
	if der, err = os.ReadFile(path); err != nil {
		return nil, err
	}
	key, err := x509.ParseECPrivateKey(der)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged, and can be removed: %w", path, err)
	}
	return key, nil
}

// publish makes a file appear whole.
func publish(path string, content []byte, place func(from, to string) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return place(draft.Name(), path)
}

func valuesOf(env []string, names ...string) (values []string) {
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); slices.Contains(names, name) {
			values = append(values, value)
		}
	}
	return values
}

// certificatesIn returns each certificate of some files once, and none of the keys that those may hold.
func certificatesIn(paths []string) (bundle []byte) {
	seen := map[string]bool{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		text, _ := os.ReadFile(path) // each system has only some
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				bundle = append(bundle, pem.EncodeToMemory(block)...)
			}
		}
	}
	return bundle
}

// serverConfig poses as a host.
func (a *Authority) serverConfig(host string) *tls.Config {
	issue := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		leaf := &x509.Certificate{
			Subject: pkix.Name{Organization: []string{"Pulsegate sandbox"}}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, DNSNames: []string{host},
		}
		if ip := net.ParseIP(host); ip != nil { // a program may know it as localhost
			leaf.IPAddresses, leaf.DNSNames = []net.IP{ip}, []string{"localhost"}
		}
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		der, err := x509.CreateCertificate(rand.Reader, leaf, a.certificate, key.Public(), a.key)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	}
	return &tls.Config{GetCertificate: issue, NextProtos: []string{"http/1.1"}, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true}
}
