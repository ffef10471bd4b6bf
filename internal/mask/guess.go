package mask

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// shortest is the length below which a value would be found inside ordinary words.
const shortest = 8

var (
	secretEndings = []string{"key", "token", "secret", "password", "passwd", "passphrase", "credential", "credentials", "authorization", "cookie"}
	secretWords   = []string{"auth", "pass", "pwd", "pat", "jwt", "sig", "appid"}
	// placeholders are what people write where a local service wants a key and checks none.
	placeholders = []string{"password", "postgres", "changeme", "anything", "disabled", "required", "optional", "placeholder",
		"lm-studio", "lmstudio", "not-needed", "none-needed", "not-required", "no-key-required", "sk-no-key-required"}
)

// NamesSecret reports whether the name of a setting, variable or header is one that secrets go by.
func NamesSecret(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return !slices.Contains(words, "public") && slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(secretWords, word) || slices.ContainsFunc(secretEndings, func(end string) bool { return strings.HasSuffix(word, end) })
	})
}

// SecretsIn returns the parts of a setting that are secrets by its name, or by their place in a URL.
func SecretsIn(name, value string) []string {
	value = strings.TrimSpace(value)
	var found []string
	if u, err := url.Parse(value); err == nil && u.Host != "" {
		password, set := u.User.Password()
		if !set {
			password = u.User.Username() // a token
		}
		found = append(found, password)
		for parameter, values := range u.Query() {
			if NamesSecret(parameter) {
				found = append(found, values...)
			}
		}
		for part := range strings.SplitSeq(u.Path, "/") {
			if LooksRandom(part) { // as in a webhook's address
				found = append(found, part)
			}
		}
	} else if NamesSecret(name) && !isFile(value) {
		found = append(found, value)
		if scheme, token, ok := strings.Cut(value, " "); ok && slices.Contains([]string{"bearer", "basic", "token", "bot"}, strings.ToLower(scheme)) {
			found = append(found, token)
		}
	}
	return slices.DeleteFunc(found, func(s string) bool { return len(s) < shortest || slices.Contains(placeholders, strings.ToLower(s)) })
}

// LooksRandom reports whether a value is one word with a long run of mixed letters and digits, as keys are.
func LooksRandom(value string) bool {
	const longRun = 16
	if strings.ContainsAny(value, " :") || isFile(value) {
		return false
	}
	runs := strings.FieldsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.ContainsFunc(runs, func(run string) bool {
		return len(run) >= longRun && strings.ContainsFunc(run, unicode.IsLetter) && strings.ContainsFunc(run, unicode.IsDigit)
	})
}

func isFile(value string) bool {
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Stat(value)
	return err == nil
}
