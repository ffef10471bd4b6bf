package proxy

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/pulsegate/pulsegate/internal/mask"
	"github.com/pulsegate/pulsegate/tools/egress"
)

// StandIn returns what commands see of a secret. It is the same everywhere and always, so files may keep it.
func StandIn(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("pulsegate_stand_in_%x", sum[:10])
}

// exchangeFor returns those of some secrets that may take a route.
func exchangeFor(secrets map[string]egress.Secret, to route) exchange {
	e := exchange{}
	for name, secret := range secrets {
		if secret.GoesTo(to.Target, to.encrypted) {
			e[StandIn(name)] = secret.Value
		}
	}
	return e
}

// exchange holds the value of each stand-in, for one request.
type exchange map[string]string

// putIn changes only the places where credentials go. In a body or a path, a command could have the host publish the value.
func (e exchange) putIn(r *http.Request) {
	for name, values := range r.Header {
		for i := range values {
			if mask.NamesSecret(name) {
				values[i] = e.reveal(values[i])
			}
		}
	}
	if user, password, ok := r.BasicAuth(); ok {
		login := user + ":" + password
		if revealed := e.reveal(login); revealed != login {
			encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
			r.Header.Set("Authorization", "Basic "+encode(revealed))
			e[encode(login)] = encode(revealed)
		}
	}
	parameters := strings.Split(r.URL.RawQuery, "&")
	for i, parameter := range parameters {
		if name, value, _ := strings.Cut(parameter, "="); mask.NamesSecret(name) && e.reveal(value) != value {
			parameters[i] = name + "=" + url.QueryEscape(e.reveal(value))
		}
	}
	r.URL.RawQuery = strings.Join(parameters, "&")
	r.Header.Del("Accept-Encoding") // the transport then unpacks the answer, so that it can be searched
}

func (e exchange) reveal(text string) string {
	for standIn, value := range e {
		text = strings.ReplaceAll(text, standIn, value)
	}
	return text
}

func (e exchange) masker() mask.Masker {
	standIns := map[string]string{}
	for standIn, value := range e {
		standIns[value] = standIn
	}
	return mask.New(standIns)
}

// takeOut puts the stand-ins back wherever the host repeats a value.
func (e exchange) takeOut(response *http.Response) {
	if len(e) == 0 {
		return
	}
	masker := e.masker()
	for _, values := range response.Header {
		for i := range values {
			values[i] = masker.String(values[i])
		}
	}
	if response.StatusCode == http.StatusSwitchingProtocols || response.Body == http.NoBody || response.Request.Method == http.MethodHead {
		return
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{masker.Reader(response.Body), response.Body}
	response.ContentLength = -1
	response.Header.Del("Content-Length")
}
