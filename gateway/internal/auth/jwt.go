package auth

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"

	"github.com/pulsegate/pulsegate/session"
)

// leeway allows for clocks that differ.
const leeway = 30 * time.Second

// JWT says which tokens of the operator's own login to accept. Their sub claim is the user, and they must expire.
type JWT struct {
	// Exactly one of these three gives the key.
	Secret    string `yaml:"secret"`     // for HS256, HS384 and HS512
	PublicKey string `yaml:"public_key"` // PEM text: RSA, ECDSA or Ed25519
	JWKSURL   string `yaml:"jwks_url"`

	Issuer   string `yaml:"issuer"`
	Audience string `yaml:"audience"`
}

// Validate returns an error that names the key at fault.
func (j JWT) Validate() error {
	keys := 0
	for _, key := range []string{j.Secret, j.PublicKey, j.JWKSURL} {
		keys += min(len(key), 1)
	}
	switch {
	case keys != 1:
		return errors.New("give exactly one of secret, public_key and jwks_url")
	case j.Secret != "" && len(j.Secret) < 32:
		return errors.New("secret needs at least 32 characters")
	case j.PublicKey != "":
		_, err := parsePublicKey(j.PublicKey)
		return err
	case j.JWKSURL != "":
		if u, err := url.Parse(j.JWKSURL); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			return errors.New("jwks_url is not an http or https URL")
		}
		if j.Audience == "" {
			return errors.New("jwks_url needs audience, or tokens made for any other application would pass")
		}
	}
	return nil
}

func parsePublicKey(text string) (any, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("public_key is not PEM text that starts with -----BEGIN PUBLIC KEY-----")
	}
	key, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("public_key: %w", err)
	}
	return key, nil
}

type verifier struct {
	settings JWT
	keyrings atomic.Int32 // that use it
	parser   *jwt.Parser
	key      jwt.Keyfunc
	close    func()
}

// newVerifier needs no list of algorithms: each of them accepts keys of its own kind only.
func newVerifier(j JWT) (*verifier, error) {
	if err := j.Validate(); err != nil {
		return nil, fmt.Errorf("jwt: %w", err)
	}
	options := []jwt.ParserOption{jwt.WithExpirationRequired(), jwt.WithLeeway(leeway), jwt.WithIssuer(j.Issuer)}
	if j.Audience != "" {
		options = append(options, jwt.WithAudience(j.Audience))
	}
	ctx, cancel := context.WithCancel(context.Background())
	v := &verifier{settings: j, parser: jwt.NewParser(options...), close: cancel}
	switch {
	case j.Secret != "":
		v.key = func(*jwt.Token) (any, error) { return []byte(j.Secret), nil }
	case j.PublicKey != "":
		key, err := parsePublicKey(j.PublicKey)
		v.key = func(*jwt.Token) (any, error) { return key, err }
	default:
		// The keys are fetched on first use, so that the login server cannot hold up a start.
		set := sync.OnceValues(func() (keyfunc.Keyfunc, error) {
			return keyfunc.NewDefaultOverrideCtx(ctx, []string{j.JWKSURL}, keyfunc.Override{
				HTTPTimeout: 10 * time.Second,
				// A key that is not known is asked for. With the default of once in
				// five minutes, one failed fetch would lock everybody out for as long.
				RefreshUnknownKID: rate.NewLimiter(rate.Every(10*time.Second), 3),
				RateLimitWaitMax:  3 * time.Second,
			})
		})
		v.key = func(token *jwt.Token) (any, error) {
			keys, err := set()
			if err != nil {
				return nil, err
			}
			return keys.Keyfunc(token)
		}
	}
	return v, nil
}

func (v *verifier) verify(token string) (Identity, error) {
	var claims jwt.RegisteredClaims
	if _, err := v.parser.ParseWithClaims(token, &claims, v.key); err != nil {
		return Identity{}, fmt.Errorf("the JWT is refused: %w", err)
	}
	// Names with a colon belong to the users of chat apps.
	user := strings.NewReplacer("%", "%25", ":", "%3A").Replace(claims.Subject)
	if user == session.Owner || session.ValidateID(user) != nil {
		return Identity{}, fmt.Errorf("the JWT is refused: its sub claim must name the user in 1 to %d bytes", session.MaxID)
	}
	return Identity{User: user, Expires: claims.ExpiresAt.Add(leeway)}, nil
}
