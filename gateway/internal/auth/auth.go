// Package auth tells whose a token is.
package auth

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

// ErrUnknown is the refusal of a token that is missing or nobody's.
var ErrUnknown = errors.New("a valid token is needed, as \"Authorization: Bearer TOKEN\"")

// Identity is what a token proves.
type Identity struct {
	User    string
	Expires time.Time // zero for never
}

// Expired reports whether the token no longer counts.
func (id Identity) Expired() bool { return !id.Expires.IsZero() && time.Now().After(id.Expires) }

// Keyring knows the tokens of one config. The zero value knows none.
type Keyring struct {
	users map[[sha256.Size]byte]string // by hash, so that a lookup's time tells nothing of a token
	jwt   *verifier
}

// Next returns a keyring for static tokens, given by user, and for JWTs if login
// is not nil. It must be closed. If login is as before, the keys that k has
// fetched stay in use, so a reload locks nobody out while the login server is down.
func (k *Keyring) Next(tokens map[string]string, login *JWT) (next *Keyring, err error) {
	next = &Keyring{users: map[[sha256.Size]byte]string{}}
	for user, token := range tokens {
		if token != "" {
			next.users[sha256.Sum256([]byte(token))] = user
		}
	}
	if login == nil {
		return next, nil
	}
	if next.jwt = k.jwt; next.jwt == nil || next.jwt.settings != *login {
		if next.jwt, err = newVerifier(*login); err != nil {
			return nil, err
		}
	}
	next.jwt.keyrings.Add(1)
	return next, nil
}

// Close ends the refreshing of keys that no other keyring uses.
func (k *Keyring) Close() {
	if k.jwt != nil && k.jwt.keyrings.Add(-1) == 0 {
		k.jwt.close()
	}
}

// Identify returns the identity of the first of tokens that has one, and that token's index.
func (k *Keyring) Identify(tokens ...string) (id Identity, index int, err error) {
	err = ErrUnknown
	for i, token := range tokens {
		if user, ok := k.users[sha256.Sum256([]byte(token))]; ok {
			return Identity{User: user}, i, nil
		}
		if k.jwt != nil && strings.Count(token, ".") == 2 {
			if id, err = k.jwt.verify(token); err == nil {
				return id, i, nil
			}
		}
	}
	return Identity{}, 0, err
}

// maxOffers bounds the guesses in one request.
const maxOffers = 4

// Offered returns the tokens that a request may hold. A browser cannot set
// headers on a WebSocket, so it offers the token as a subprotocol.
func Offered(r *http.Request) []string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return []string{strings.TrimSpace(token)}
	}
	offers := websocket.Subprotocols(r)
	offers = offers[:min(len(offers), maxOffers)]
	for i, offer := range offers {
		offers[i] = TokenIn(offer)
	}
	return offers
}

// TokenIn reads a subprotocol as a token: as it is or, for characters that a subprotocol cannot hold, after "base64url.".
func TokenIn(offer string) string {
	if encoded, ok := strings.CutPrefix(offer, "base64url."); ok {
		token, _ := base64.RawURLEncoding.DecodeString(encoded) // a bad one matches nothing
		return string(token)
	}
	return offer
}
