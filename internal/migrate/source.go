package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/joho/godotenv"
	"github.com/titanous/json5"

	"github.com/pulsegate/pulsegate/internal/text"
)

// maxSettings bounds each of a peer's files of settings, in bytes.
const maxSettings = 16 << 20

// source reads a peer's folder into a setup.
type source struct {
	dir string
	env map[string]string // of its .env
	setup
	err error // the first file that could not be read
}

func (s *source) has(name string) bool {
	_, err := os.Stat(filepath.Join(s.dir, name))
	return err == nil
}

// path resolves a path of the peer's config. One that leads through the peer's usual
// folder, such as ~/.nanobot/workspace, is taken to mean this one, which may be a copy.
func (s *source) path(path string) string {
	if _, rest, ok := strings.Cut(path, "/."+strings.ToLower(s.peer)+"/"); ok && s.has(rest) {
		path = rest
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

// fail notes an error, unless it is nil or about a missing file.
func (s *source) fail(path string, err error) {
	if s.err == nil && err != nil && !errors.Is(err, fs.ErrNotExist) {
		cause, _, _ := strings.Cut(err.Error(), "\n") // further lines quote the file, which holds keys
		s.err = fmt.Errorf("reading %s: %s", s.path(path), cause)
	}
}

// text returns a file's text, or nil if it is missing.
func (s *source) text(path string) []byte {
	f, err := os.Open(s.path(path))
	if s.fail(path, err); err != nil {
		return nil
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(text.NewReader(f, text.UTF8), maxSettings+1))
	if len(data) > maxSettings {
		err = fmt.Errorf("it is over %d MiB", maxSettings>>20)
	}
	s.fail(path, err)
	return bytes.TrimSpace(data)
}

// load reads a file of JSON5 or YAML. A missing one is empty.
func (s *source) load(path string) tree {
	var value map[string]any
	switch data := s.text(path); {
	case len(data) == 0:
	case strings.HasPrefix(filepath.Ext(path), ".y"):
		s.fail(path, yaml.Unmarshal(data, &value))
	default:
		s.fail(path, json5.Unmarshal(append(data, '\n'), &value))
	}
	return newTree(value)
}

func (s *source) loadEnv(path string) map[string]string {
	env, err := godotenv.UnmarshalBytes(s.text(path))
	if err != nil { // its error quotes the line
		s.fail(path, errors.New("a line is not of the form NAME=value"))
	}
	return env
}

// reference matches ${NAME}, and $${, which stands for a literal ${.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)\}`)

// literal returns text as a config value that reads no variable.
func literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// variable returns a config value for a variable: what the peer's .env gives it, or else a reference to it.
func (s *source) variable(name string) string {
	if value := s.env[name]; value != "" {
		return literal(value)
	}
	return "${" + name + "}"
}

// setting returns a peer's text, key or token as a config value.
func (s *source) setting(t tree) string {
	text := t.text()
	switch {
	case t.at("source").text() == "env":
		return s.variable(t.at("id").text())
	case !t.at("source").empty(), strings.HasPrefix(text, "enc://"):
		name := strings.ToUpper(fmt.Sprintf("%s_SECRET_%d", s.peer, len(s.left)+1))
		s.leave("A secret that %s keeps encrypted or elsewhere. ${%s} stands for it in the config.", s.peer, name)
		return "${" + name + "}"
	case strings.HasPrefix(text, "file://"):
		return literal(string(s.text(strings.TrimPrefix(text, "file://"))))
	}
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if name := reference.FindStringSubmatch(found)[1]; name != "" {
			return s.variable(name)
		}
		return found
	})
}

func (s *source) settings(t tree) map[string]string {
	values := map[string]string{}
	for _, key := range t.keys() {
		values[key] = s.setting(t.at(key))
	}
	return values
}

// leaveUnread reports the settings of a config that were not brought.
func (s *source) leaveUnread(config tree) {
	if lines := config.unread(); len(lines) > 0 {
		s.leave("Settings for which Pulsegate's own defaults hold:\n      %s", strings.Join(lines, "\n      "))
	}
}

// leaveHistory reports the peer's conversations, if one of some paths holds any.
func (s *source) leaveHistory(paths ...string) {
	if slices.ContainsFunc(paths, func(path string) bool { _, err := os.Stat(s.path(path)); return err == nil }) {
		s.leave("Past conversations. They stay with %s.", s.peer)
	}
}
