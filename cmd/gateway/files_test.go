package main_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"
)

func TestFilesMakeTheRoundTrip(t *testing.T) {
	m := newMachine(t, "")
	m.serve()
	m.write("notes.txt", "tea")
	local, saveTo := filepath.Join(m.home, "notes.txt"), "--save-to="+filepath.Join(m.home, "saved")
	m.start("", "ask", "--file", local).ends(0)
	path := regexp.MustCompile(`uploads/\w+/notes.txt`).Find(m.model.Requests()[0].Raw)
	sendBack := fmt.Sprintf(`@call[{"name":"send_file","args":{"path":%q}}]`, path)

	m.start("", "ask", saveTo, sendBack).ends(0, "Saved")
	m.start("/attach "+local+"\n"+sendBack+"\n", "chat", saveTo).ends(0, "attached: notes.txt", "Saved")
	for _, name := range []string{"saved/notes.txt", "saved/notes-2.txt"} {
		if got := m.read(name); got != "tea" {
			t.Errorf("%s holds %q", name, got)
		}
	}
	m.start("", "ask", "--file", m.home).ends(1, "is a folder")
}
