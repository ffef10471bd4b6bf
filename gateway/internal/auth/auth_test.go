package auth_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/gateway/internal/auth"
	"github.com/pulsegate/pulsegate/internal/gatewaytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var check, must = gatewaytest.Check, gatewaytest.Must

const secret = "a-secret-of-at-least-32-characters"

func keyring(t *testing.T, login auth.JWT) *auth.Keyring {
	k, err := new(auth.Keyring).Next(map[string]string{"ann": "ann's token", "no token": ""}, &login)
	must(t, err)
	t.Cleanup(k.Close)
	return k
}

// sign returns a good token, with changes laid over its claims; nil removes one.
func sign(t *testing.T, method jwt.SigningMethod, key any, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"sub": "eve", "iss": "login", "aud": "pulsegate", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, v any) bool { return v == nil })
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = "k1"
	signed, err := token.SignedString(key)
	must(t, err)
	return signed
}

func TestStaticTokens(t *testing.T) {
	k := keyring(t, auth.JWT{Secret: secret})
	id, index, err := k.Identify("pulsegate", "ann's token")
	check(t, err == nil && id.User == "ann" && index == 1 && !id.Expired(), "got %+v, %d, %v", id, index, err)
	_, _, err = k.Identify("", "ann")
	check(t, errors.Is(err, auth.ErrUnknown), "got %v", err)
}

func TestClaims(t *testing.T) {
	k := keyring(t, auth.JWT{Secret: secret, Issuer: "login", Audience: "pulsegate"})
	for sub, user := range map[string]string{"eve": "eve", "telegram:7": "telegram%3A7", "telegram%3A7": "telegram%253A7"} {
		id, _, err := k.Identify(sign(t, jwt.SigningMethodHS256, []byte(secret), jwt.MapClaims{"sub": sub}))
		check(t, err == nil && id.User == user && !id.Expires.IsZero(), "%s: got %+v, %v", sub, id, err)
	}
	for _, bad := range []jwt.MapClaims{
		{"sub": nil}, {"sub": ""}, {"sub": "a\nb"}, {"sub": strings.Repeat("a", 257)}, {"sub": strings.Repeat(":", 86)},
		{"exp": nil}, {"exp": 1}, {"nbf": time.Now().Add(time.Hour).Unix()}, {"iss": "other"}, {"iss": nil}, {"aud": "other"}, {"aud": nil},
	} {
		_, _, err := k.Identify(sign(t, jwt.SigningMethodHS256, []byte(secret), bad))
		check(t, err != nil, "%v was accepted", bad)
	}
}

func TestOnlyTheRightKeySigns(t *testing.T) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	other, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.MarshalPKIXPublicKey(private.Public())
	must(t, err)
	public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	k := keyring(t, auth.JWT{PublicKey: string(public)})
	for token, good := range map[string]bool{
		sign(t, jwt.SigningMethodES256, private, nil):                         true,
		sign(t, jwt.SigningMethodES256, other, nil):                           false,
		sign(t, jwt.SigningMethodHS256, public, nil):                          false,
		sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil): false,
	} {
		_, _, err := k.Identify(token)
		check(t, (err == nil) == good, "%s: %v", token, err)
	}
}

func TestLoginServerThatWasDownLocksNobodyOut(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	var up atomic.Bool
	login := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"k1","x":%q}]}`, base64.RawURLEncoding.EncodeToString(public))
	}))
	defer login.Close()
	k, token := keyring(t, auth.JWT{JWKSURL: login.URL, Audience: "pulsegate"}), sign(t, jwt.SigningMethodEdDSA, private, nil)
	_, _, err = k.Identify(token)
	check(t, err != nil, "a token was accepted without its key")
	up.Store(true)
	_, _, err = k.Identify(token)
	must(t, err)
}

func TestValidateNamesTheKey(t *testing.T) {
	for login, want := range map[auth.JWT]string{
		{}:                                 "exactly one",
		{Secret: secret, PublicKey: "x"}:   "exactly one",
		{Secret: "short"}:                  "secret",
		{PublicKey: "key.pem"}:             "public_key",
		{JWKSURL: "login.example"}:         "jwks_url is not",
		{JWKSURL: "https://login.example"}: "audience",
	} {
		err := login.Validate()
		check(t, err != nil && strings.Contains(err.Error(), want), "%+v: %v", login, err)
	}
}
