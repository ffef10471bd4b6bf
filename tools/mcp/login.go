package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
)

const loginTimeout = 10 * time.Minute

// Login signs in to a remote server with OAuth. It calls show with an address
// for the user's browser, waits on loopback for the browser to come back, and
// keeps the tokens in tokenDir, where a running [Pool] finds them.
func Login(ctx context.Context, name string, config ServerConfig, tokenDir string, show func(url string)) error {
	config = config.Native()
	config.Disabled = false
	if err := config.Validate(); err != nil {
		return err
	}
	if config.via() == viaStdio {
		return fmt.Errorf("%s is a local program; only a server with a url has a login", name)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("the browser did not come back within %v", loginTimeout))
	defer cancel()
	if err := login(ctx, config, newTokenFile(tokenDir, name, config), show); err != nil {
		return fmt.Errorf("logging in to %s: %s", name, explain(err, config.secrets()))
	}
	return nil
}

func login(ctx context.Context, config ServerConfig, file tokenFile, show func(url string)) error {
	web := newHTTPTransport()
	defer web.CloseIdleConnections()
	previous, err := file.load()
	if err != nil {
		return err
	}
	g, err := discover(ctx, oauthClient(web), config)
	if err != nil {
		return err
	}
	if len(previous.Wanted) > 0 {
		g.Scopes, g.Wanted = union(g.Scopes, previous.Wanted), previous.Wanted
	}
	if pinned := config.OAuth.scopes(); len(pinned) > 0 {
		g.Scopes = pinned
	}
	g.ClientID, g.ClientSecret = config.OAuth.ClientID, config.OAuth.ClientSecret
	if err := g.authorize(ctx, web, config.OAuth, show); err != nil {
		return err
	}
	return file.update(func(_ context.Context, saved *grant) error {
		*saved = g
		return nil
	})
}

// authorize runs the authorization code flow, and fills in the client and the token.
func (g *grant) authorize(ctx context.Context, web http.RoundTripper, config OAuthConfig, show func(url string)) error {
	state := rand.Text()
	back, err := listenForBrowser(config, state)
	if err != nil {
		return err
	}
	defer back.close()

	store := transport.NewMemoryTokenStore()
	h := g.handler(web, store, back.address)
	if g.ClientID == "" {
		if err := h.RegisterClient(ctx, "Pulsegate"); err != nil {
			return fmt.Errorf("registering as a client, since oauth.clientId is not set: %w", err)
		}
	}
	verifier := rand.Text() + rand.Text()
	address, err := h.GetAuthorizationURL(ctx, state, transport.GenerateCodeChallenge(verifier))
	if err != nil {
		return err
	}
	show(address)
	select {
	case query := <-back.answer:
		if err := h.ProcessAuthorizationCallback(ctx, query, verifier); err != nil {
			return err
		}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	g.ClientID, g.ClientSecret, g.AuthMethod = h.GetClientID(), h.GetClientSecret(), h.GetTokenEndpointAuthMethod()
	if g.Token, err = store.GetToken(ctx); err == nil && g.Token.AccessToken == "" {
		return errors.New("the authorization server sent no access token")
	}
	return err
}

// callback is the loopback server that the browser is sent back to.
type callback struct {
	address string
	answer  chan url.Values
	close   func()
}

func listenForBrowser(config OAuthConfig, state string) (callback, error) {
	redirect, err := config.redirect()
	if err != nil {
		return callback{}, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+redirect.Port())
	if err != nil {
		return callback{}, err
	}
	redirect.Host = fmt.Sprintf("%s:%d", redirect.Hostname(), listener.Addr().(*net.TCPAddr).Port)

	answer := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: oauthTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != cmp.Or(redirect.Path, "/") || r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the login that Pulsegate is waiting for.", http.StatusBadRequest)
			return
		}
		select {
		case answer <- r.URL.Query():
		default:
		}
		fmt.Fprintln(w, "You can close this page. The terminal shows how the login went.")
	})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends with ErrServerClosed
	return callback{redirect.String(), answer, func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil { // browsers open connections that they never use
			server.Close()
		}
		serving.Wait()
	}}, nil
}
