package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInitEndsInAChat(t *testing.T) {
	m := newMachine(t, "")
	p, press := m.inTerminal("init", "-c", "new.yaml")
	for _, step := range [][2]string{
		{"Number [1]", "7"}, {"Its address", m.modelURL + "/v1"}, {"API key", "secret-key"}, {"Number or name", "1"},
		{"Your time zone", "Asia/Tokyo"}, {"A chat app", ""}, {"> ", "hello"},
	} {
		p.await(step[0])
		press(step[1] + "\r")
	}
	eventually(t, p, func() bool { return len(m.model.Requests()) == 2 })
	if got := m.model.Requests()[1].Messages; !strings.HasSuffix(got[len(got)-1].Text(), "+09:00 Asia/Tokyo]\nhello") {
		t.Errorf("the model got %q", got[len(got)-1].Text())
	}
	press("\x04")
	p.ends(0)
	if strings.Contains(p.stdout.String(), "secret-key") {
		t.Errorf("the key was shown:\n%s", p)
	}
	m.run(0, "check --live -c new.yaml")
}

func TestMigrateAsksFirst(t *testing.T) {
	m := newMachine(t, "")
	must(t, os.Mkdir(filepath.Join(m.home, "old"), 0o700))
	m.write("old/config.yaml", "model: {provider: custom, base_url: '"+m.modelURL+"', default: fake}")
	m.write("old/SOUL.md", "Be calm.")
	p, press := m.inTerminal("migrate", "old", "-c", "new.yaml")
	p.await("Go on?")
	press("\r")
	p.ends(0)
	m.run(0, "migrate old -c new.yaml --dry-run", "SOUL.md", "Nothing was changed")
	if _, err := os.Stat(filepath.Join(m.home, "new.yaml")); err == nil {
		t.Error("a config was written without a yes")
	}
	m.run(0, "migrate old -c new.yaml", "Found Hermes", "serve --config new.yaml")
	m.run(0, "check --live -c new.yaml", "answered")
}
