package provider

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/internal/mask"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/runner/retry"
)

const (
	maxReason = 600 // characters of a provider's words that are shown
	minSecret = 7   // shorter keys are placeholders, such as "ollama"
)

// explain turns the failure of an attempt into words for the person chatting, with the provider's
// own beside them. It is marked if the runner can mend it, or a later attempt may not meet it.
func (m *Model) explain(ctx context.Context, err error, plain bool) error {
	var told error
	var passing bool
	var wait time.Duration
	if r, ok := errors.AsType[*wire.Refusal](err); ok {
		passing, told = m.advise(ctx, refusal{r}, plain)
		wait = refusal{r}.retryAfter()
	} else if u, ok := errors.AsType[*url.Error](err); ok {
		err, passing = u.Err, !hopeless(u.Err) // without the URL, which may hold a key
		told = m.say("its server cannot be reached; check base_url, and that the server is up")
	} else if errors.Is(err, errNoAPI) {
		told = m.say(wrongAddress)
	} else {
		_, passing = errors.AsType[wire.BrokenError](err)
		told = m.say(m.quote(err.Error()))
		if passing && !errors.Is(err, errSilent) { // the cause may name addresses
			told = m.say("its answer broke off; try again shortly")
		}
	}
	failure := &runner.Failure{Err: told, Detail: fmt.Sprintf("%s at %s: %s", m.Name(), m.base.Host, m.quote(err.Error()))}
	if passing {
		return &retry.Temporary{Err: failure, After: wait}
	}
	return failure
}

const wrongAddress = "there is no model API at its address; check base_url, which usually ends in /v1"

// advise says whether a refusal may pass by itself, and what it means and what
// to do about it. plain tells that it came with status 200 in place of a stream.
func (m *Model) advise(ctx context.Context, r refusal, plain bool) (passing bool, advice error) {
	switch s := r.Status; {
	case r.tooLong() && r.window() > 0:
		return false, &runner.WindowError{Window: r.window()}
	case r.tooLong():
		return false, runner.ErrTooLong
	case r.outOfQuota():
		return false, m.say("the provider has no credit or quota left for it; check the account")
	case r.moderated():
		return false, runner.ErrModerated
	case r.outputTooLarge():
		return false, m.say("the reply's limit is more than the account may use in a minute; lower max_tokens")
	case r.tooManyTools():
		return false, m.say("the provider refuses so many tools; offer fewer with the agent's tools list")
	case r.forbidden() || !r.busy() && s < 500 && r.Says("api key", "api_key"):
		return false, m.say("the provider refuses the API key; check api_key, and that it may use this model")
	case r.unknownModel():
		return false, m.say("the provider has no such model; check its name" + m.suggest(ctx))
	case plain && !r.busy() && !strings.Contains(m.base.Path, "/v"):
		return false, m.say(wrongAddress)
	case r.passing() && r.busy():
		return true, m.say("the provider is busy or limits the rate of requests; try again shortly")
	case r.passing():
		return true, m.say("the provider has failed; try again shortly")
	case r.Says("/responses") && s != http.StatusNotFound && m.config.API == apiChat:
		return false, m.say("the provider serves it on another API; set api: responses")
	case r.wrongAddress():
		return false, m.say(wrongAddress)
	}
	return false, m.say(fmt.Sprintf("the provider refuses the request (%s); check the model's settings, or start afresh with /new", m.quote(r.Reason())))
}

func (m *Model) say(text string) error { return fmt.Errorf("model %s: %s", m.Name(), text) }

// quote returns a provider's words on one short line, without secrets.
func (m *Model) quote(text string) string {
	text = mask.Hide(m.secrets()).String(text)
	return fmt.Sprintf("%.*s", maxReason, strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " "))
}

// hopeless reports whether a failure to connect comes from a wrong address.
func hopeless(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	return untrusted || dns != nil && dns.IsNotFound || errors.Is(err, http.ErrSchemeMismatch)
}

// secrets lists all that is sent and might be a credential.
func (m *Model) secrets() []string {
	password, _ := m.base.User.Password()
	secrets := append(credentials("", m.config.ExtraBody), m.config.APIKey, password)
	if m.base.User != nil { // as the header of basic authentication has it
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(m.base.User.Username()+":"+password)))
	}
	for _, value := range m.config.Headers {
		secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:]) // after any "Bearer"
	}
	for name, values := range m.base.Query() {
		if name != "api-version" {
			secrets = append(secrets, values...)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSecret })
}

// credentials returns the strings in value whose keys call them secret.
func credentials(key string, value any) (found []string) {
	switch value := value.(type) {
	case string:
		if wire.ContainsAny(strings.ToLower(key), "key", "token", "secret", "password", "auth") {
			return []string{value}
		}
	case map[string]any:
		for key, inner := range value {
			found = append(found, credentials(key, inner)...)
		}
	}
	return found
}
