package config

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/internal/mask"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools/egress"
)

// SecretsOf returns the secrets that a user's commands may use.
func (c *Config) SecretsOf(user string) map[string]egress.Secret {
	if user == session.Owner {
		return c.Secrets
	}
	granted := map[string]egress.Secret{}
	for _, name := range c.GrantsOf(user).Secrets {
		granted[name] = c.Secrets[name]
	}
	return granted
}

// SecretValues returns all that no tool's result may show: the values of secrets,
// every setting whose name or place in a URL marks it as one, and whatever looks
// like a key among variables, headers and arguments.
func (c *Config) SecretValues() []string {
	values := mask.SecretsIn("token", c.Token)
	for _, secret := range c.Secrets {
		values = append(values, secret.Value)
	}
	walk(reflect.ValueOf(c), "", "", func(block, key, text string) {
		values = append(values, mask.SecretsIn(key, text)...)
		if (block == "env" || block == "headers" || block == "args") && mask.LooksRandom(text) {
			values = append(values, text)
		}
	})
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// TextFor returns the words that the config gives an agent: its prompt, its heartbeat and the schedules.
func (c *Config) TextFor(agent string) (texts []string) {
	own := c.Agents[agent]
	walk(reflect.ValueOf([]any{own.Prompt, own.Heartbeat, c.Schedules}), "", "", func(_, _, text string) { texts = append(texts, text) })
	return texts
}

// walk visits each string in a value, with its key and that of the block around it.
// In a list, the key of an item is the flag before it, if any.
func walk(v reflect.Value, block, key string, visit func(block, key, text string)) {
	switch v.Kind() {
	case reflect.String:
		visit(block, key, v.String())
	case reflect.Pointer, reflect.Interface:
		walk(v.Elem(), block, key, visit)
	case reflect.Struct:
		for name, field := range fieldsOf(v) {
			walk(field, key, name, visit)
		}
	case reflect.Map:
		for name, entry := range v.Seq2() {
			walk(entry, key, name.String(), visit)
		}
	case reflect.Slice:
		flag := ""
		for _, item := range v.Seq2() {
			if item.Kind() != reflect.String {
				walk(item, key, "", visit)
			} else if name, value, ok := cutSetting(item.String()); ok {
				visit(key, name, value)
				flag = ""
			} else if text := item.String(); strings.HasPrefix(text, "-") {
				flag = text
			} else {
				visit(key, flag, text)
				flag = ""
			}
		}
	}
}

// cutSetting splits an argument such as "--key=value" or "Authorization: value".
func cutSetting(arg string) (name, value string, ok bool) {
	i := strings.IndexAny(arg, "=:")
	if i < 0 || strings.HasPrefix(arg[i:], "://") {
		return "", "", false
	}
	return arg[:i], arg[i+1:], true
}

func (c *Config) checkSecrets() error {
	for name, secret := range sorted(c.Secrets) {
		if err := cmp.Or(c.checkSecretName(name), secret.Validate()); err != nil {
			return under(err, "secrets", name)
		}
	}
	granted := known(c.Secrets, "secret")
	for name, user := range sorted(c.Users) {
		if err := list(user.Secrets, granted); err != nil {
			return under(err, "users", name, "secrets")
		}
	}
	return under(list(c.UserDefaults.Secrets, granted), "user_defaults", "secrets")
}

func (c *Config) checkSecretName(name string) error {
	if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) {
		return errors.New("a secret's name is that of a variable, such as GH_TOKEN")
	}
	if _, both := c.Tools.Exec.Env[name]; both {
		return errors.New("tools.exec.env has a variable of the same name, which would show commands the value")
	}
	return nil
}
