package migrate

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/token"

	"github.com/pulsegate/pulsegate/gateway/config"
)

// prune removes the empty values below b.
func (b block) prune() {
	for key, value := range b {
		switch v := value.(type) {
		case block:
			v.prune()
		case []block:
			for _, item := range v {
				item.prune()
			}
		}
		v := reflect.ValueOf(value)
		if !v.IsValid() || v.IsZero() || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0 {
			delete(b, key)
		}
	}
}

var word = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)

// quoted writes all but simple words in double quotes, the one style of YAML that can hold any text.
var quoted = yaml.CustomMarshaler(func(text string) ([]byte, error) {
	if word.MatchString(text) && !token.IsNeedQuoted(text) {
		return []byte(text), nil
	}
	return []byte(strconv.Quote(text)), nil
})

// render returns the config as YAML, without the entries that the gateway would refuse to start with.
func (s *setup) render() (text string, unset []string, err error) {
	s.config.prune()
	if s.config["model"] == nil {
		s.replaceModel()
	}
	for {
		text, unset, err := s.config.encode()
		mistake, ok := errors.AsType[*config.Error](err)
		if !ok || !s.drop(mistake) {
			return text, unset, err
		}
	}
}

// encode returns a config as YAML, and the outcome of [check].
func (b block) encode() (text string, unset []string, err error) {
	b.prune()
	data, err := yaml.MarshalWithOptions(b, quoted, yaml.IndentSequence(true))
	if err != nil {
		return "", nil, err
	}
	text = strings.ReplaceAll(string(data), "\ufffd", `\ufffd`) // as it is, it would be taken for a wrong encoding
	unset, err = check(text)
	return text, unset, err
}

// check loads a config, with a stand-in for each variable that is not set. It returns their names.
func check(text string) (unset []string, err error) {
	text = reference.ReplaceAllStringFunc(text, func(found string) string {
		name := reference.FindStringSubmatch(found)[1]
		if _, set := os.LookupEnv(name); set || name == "" {
			return found
		}
		unset = append(unset, name)
		return "http://unset"
	})
	dir, err := os.MkdirTemp("", "pulsegate-migrate")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "gateway.yaml")
	if err = os.WriteFile(path, []byte(text), 0o600); err == nil {
		_, err = config.Load(path)
	}
	slices.Sort(unset)
	return slices.Compact(unset), err
}

// drop removes the entry that a mistake is in, and reports whether there was one.
func (s *setup) drop(mistake *config.Error) bool {
	if len(mistake.Key) == 0 {
		return false
	}
	// A whole entry goes, since without its faulty key it might allow more or run at another time.
	depth := map[string]int{"agents": 3, "channels": 2, "mcpServers": 2, "models": 2, "schedules": 2}[mistake.Key[0]]
	keys := mistake.Key[:min(max(depth, 1), len(mistake.Key))]
	parent, last := s.config.under(keys[:len(keys)-1]...), keys[len(keys)-1]
	if parent[last] == nil {
		return false
	}
	delete(parent, last)
	s.leave("%s, which is not valid here: %v.", strings.Join(keys, "."), &config.Error{Key: mistake.Key[len(keys):], Err: mistake.Err})
	if keys[0] == "model" {
		s.replaceModel()
	}
	return true
}

// replaceModel makes the first valid one of the other models the main one, which could not be brought.
func (s *setup) replaceModel() {
	agents, named := s.config.under("agents"), s.config.under("models")
	var candidates []any
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		candidates = append(candidates, agents.under(name)["model"])
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		candidates = append(candidates, named[name])
	}
	if i := slices.IndexFunc(candidates, isValidModel); i >= 0 {
		s.config["model"] = candidates[i]
		return
	}
	clear(named)
	for name := range agents {
		delete(agents.under(name), "model")
	}
	s.leave("A model: none is set up that could be brought. Add a model block, or the offline demo answers.")
}

func isValidModel(m any) bool {
	_, _, err := block{"model": m}.encode()
	return m != nil && err == nil
}

// summary has a line for each entry of the config. It shows no key or token.
func (s *setup) summary() (lines []string) {
	describe := func(what string, b block, keys ...string) {
		var details []string
		for _, key := range keys {
			if b[key] != nil {
				details = append(details, fmt.Sprint(key, " ", b[key]))
			}
		}
		lines = append(lines, strings.TrimSuffix(what+": "+strings.Join(details, ", "), ": "))
	}
	each := func(section string, do func(name string, b block)) {
		entries, _ := s.config[section].(block)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			do(name, entries.under(name))
		}
	}
	if main, ok := s.config["model"].(block); ok {
		describe("model", main, "name")
		fallbacks, _ := main["fallbacks"].([]block)
		for _, fallback := range fallbacks {
			describe("fallback model", fallback, "name")
		}
	}
	each("models", func(name string, b block) { describe("model "+name, b, "name") })
	each("mcpServers", func(name string, b block) { describe("MCP server "+name, b, "command", "disabled") })
	each("channels", func(name string, b block) { describe("chat app "+name, b, "owner", "allow") })
	each("agents", func(name string, b block) {
		describe("agent "+name, b, "workspace")
		if beat, ok := b["heartbeat"].(block); ok {
			describe("heartbeat of "+name, beat, "interval", "active_hours", "notify")
		}
	})
	each("schedules", func(name string, b block) { describe("schedule "+name, b, "cron", "every", "at", "timezone", "notify") })
	each("tools", func(name string, b block) { describe("tool "+name, b, "mode") })
	if zone := s.config["timezone"]; zone != nil {
		lines = append(lines, fmt.Sprint("time zone: ", zone))
	}
	return lines
}
