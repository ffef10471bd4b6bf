package shell_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/tools/shell"
)

const secret = "private words"

func confined(t *testing.T, config shell.Config, hidden ...string) *user {
	needSandbox(t)
	return newUser(t, newShell(t, config, hidden...))
}

// denied checks that a command fails, and shows no secret.
func (u *user) denied(command string) {
	u.Helper()
	if got, err := u.exec(command); err == nil || strings.Contains(got, secret) || strings.Contains(got, "SyntaxError") || strings.Contains(got, ": not found") {
		u.Errorf("%s: got %q, %v; want a denial", command, got, err)
	}
}

// python returns a command that runs a script.
func python(t *testing.T, script string) string {
	const path = "/usr/bin/python3"
	needProgram(t, path)
	return path + " - <<'EOF'\n" + script + "\nEOF\n"
}

func support() proc.Support {
	s, _ := proc.Sandboxing()
	return s
}

func needProgram(t testing.TB, name string) {
	if _, err := exec.LookPath(name); err != nil {
		t.Skip(err)
	}
}

func TestSandboxKeepsCommandsInTheWorkspace(t *testing.T) {
	u := confined(t, shell.Config{})
	outside := writeFile(t, filepath.Join(t.TempDir(), "file"), secret)
	u.succeeds(`echo in > file && cat file > /dev/stdout 2> /dev/null && ls /etc /usr > "$(mktemp)"`, "in")
	for _, command := range []string{"cat %s", "ln -s %s link; cat link", "echo x >> %s", "rm %s", "ls $(dirname %s) | grep file$"} {
		u.denied(fmt.Sprintf(command, outside))
	}
	_, _ = u.exec("echo x > " + outside + "2")
	if _, err := os.Stat(outside + "2"); err == nil {
		t.Error("a command made a file outside")
	}
	u.denied(fmt.Sprintf("cat /proc/%d/environ", os.Getpid()))
	u.denied("cat /proc/$PPID/environ")
	u.succeeds("grep -E '^(CapEff|CapPrm|NoNewPrivs)' /proc/self/status | tr -d '\t\n'", "CapPrm:0000000000000000CapEff:0000000000000000NoNewPrivs:1")
	if u.asked != 0 {
		t.Error("a sandboxed command asked for approval")
	}
}

func TestSandboxSaysWhatToDoInstead(t *testing.T) {
	u := confined(t, shell.Config{})
	if got, _ := u.exec("touch /etc/new"); !strings.Contains(got, "tools.exec.writable") {
		t.Errorf("a denial has no hint: %q", got)
	}
	if got, _ := u.exec(`ls "/tmp" 2> /dev/null`); strings.Contains(got, "no /tmp") != (support().NoNamespaces != nil) {
		t.Errorf("with namespaces refused by %v, /tmp gave %q", support().NoNamespaces, got)
	}
}

func TestSandboxHidesPathsBeneathAllowedOnes(t *testing.T) {
	dir := t.TempDir()
	file := func(name, content string) { writeFile(t, filepath.Join(dir, name), content) }
	file("etc/other.conf", "open")
	file("etc/gateway/real.yaml", secret)
	file("data/token", secret)
	file("data/workspaces/other/notes", secret)
	file("data/workspaces/mine/notes", "mine")
	_ = os.Symlink("gateway/real.yaml", filepath.Join(dir, "etc/config.yaml"))
	_ = os.Symlink("../data", filepath.Join(dir, "etc/shortcut"))

	allowed := []string{dir, filepath.Join(dir, "data/token")}
	for _, config := range []shell.Config{{Readable: allowed}, {Writable: allowed}} {
		u := confined(t, config, filepath.Join(dir, "etc/config.yaml"), filepath.Join(dir, "data"), filepath.Join(dir, "later"), "")
		u.workspace = filepath.Join(dir, "data/workspaces/mine")
		u.succeeds("cat notes "+dir+"/etc/other.conf; ls "+dir+"/etc; touch new", "mineopen")
		file("later/file", secret)
		for _, command := range []string{
			"cat etc/config.yaml", "cat etc/gateway/real.yaml", "cat etc/shortcut/token", "cat data/token", "cat later/file",
			"ls data | grep token", "cat data/workspaces/other/notes", "mv etc/gateway etc/moved", "rm etc/config.yaml",
		} {
			u.denied("cd " + dir + "; " + command)
		}
	}
}

func TestSandboxHidesBackupsAndEnvironmentFilesWithTheConfig(t *testing.T) {
	dir := t.TempDir()
	file := func(name string) string { return writeFile(t, filepath.Join(dir, name), secret) }
	paths := []string{file("env"), file(".env"), file("keys.env"), file("gateway.yaml~"), file("gateway.yaml.bak"), file(".gateway.yaml.swp")}
	other := file("environment")
	u := confined(t, shell.Config{Readable: []string{dir}}, file("gateway.yaml"))
	u.succeeds("cat "+other, secret)
	for _, path := range paths {
		u.denied("cat " + path)
	}
}

func TestSandboxIsWidenedForTheOwnerAlone(t *testing.T) {
	needSandbox(t)
	dir := t.TempDir()
	notes, key := writeFile(t, filepath.Join(dir, "a"), secret), writeFile(t, filepath.Join(dir, "key"), secret)
	out := t.TempDir()
	config := shell.Config{Readable: []string{dir, "/absent"}, Hidden: []string{key}, Writable: []string{out}, Env: map[string]string{"KEY": secret}}
	owner := confined(t, config)
	owner.succeeds("cp "+notes+" "+out+" && cat "+out+"/a", secret)
	owner.denied("echo >> " + notes)
	owner.denied("cat " + key)

	for _, config.Mode = range []shell.Mode{shell.ModeSandbox, shell.ModeAsk, shell.ModeAllow} {
		guest := newUser(t, newShell(t, config).Guest())
		guest.succeeds("echo ok", "ok")
		guest.denied("echo $KEY; cat " + notes)
		guest.denied("touch " + out + "/b")
		if output, ok, _ := newShell(t, config).Check(t.Context(), t.TempDir(), "cat "+key); ok {
			t.Errorf("mode %s: a check read %q", config.Mode, output)
		}
	}
}

func TestSandboxIsNotWidenedByLinks(t *testing.T) {
	outside, writable := t.TempDir(), t.TempDir()
	file := writeFile(t, filepath.Join(outside, "file"), secret)
	_ = os.Symlink(outside, filepath.Join(writable, "link"))
	u := confined(t, shell.Config{Writable: []string{writable}, Readable: []string{filepath.Join(writable, "link")}})
	u.denied("cat " + file)

	scratch := filepath.Join(u.workspace, ".pulsegate")
	if err := errors.Join(os.RemoveAll(scratch), os.Symlink(outside, scratch)); err != nil {
		t.Fatal(err)
	}
	_, _ = u.exec("true")
	if entries, _ := os.ReadDir(outside); len(entries) != 1 {
		t.Errorf("the gateway wrote outside the workspace: %v", entries)
	}
}

func TestToolchainsInTheHomeWork(t *testing.T) {
	home := t.TempDir()
	file := func(name, content string) string { return writeFile(t, filepath.Join(home, name), content) }
	file(".pyenv/shims/shim", "#!/bin/sh\ncat $PYENV_ROOT/version")
	file(".pyenv/version", "1,")
	file("sdk/bin/sdk", "#!/bin/sh\ncat ${0%/bin/*}/pkg/tool/version")
	file("sdk/pkg/tool/version", "2,")
	file(".cargo/bin/crate", "#!/bin/sh\necho 3")
	t.Setenv("HOME", home)
	t.Setenv("PYENV_ROOT", "")
	t.Setenv("PATH", fmt.Sprintf("%[1]s/.pyenv/shims:%[1]s/sdk/bin:%[1]s/.cargo/bin:%[1]s/bin:%[1]s:.:/usr/bin:/bin", home))
	keys := []string{file(".cargo/credentials.toml", secret), file(".ssh/key", secret)}
	u := confined(t, shell.Config{})
	u.succeeds("shim && sdk && crate", "1,2,3")
	for _, key := range keys {
		u.denied("cat " + key)
	}
	t.Setenv("HOME", t.TempDir())
	confined(t, shell.Config{}).succeeds("shim", "1,")
}

func TestSandboxSweepsAndRemakesItsTemporaryFolder(t *testing.T) {
	u := confined(t, shell.Config{})
	u.succeeds("touch $TMPDIR/old $TMPDIR/new", "")
	for _, name := range []string{"old", ".swept"} {
		_ = os.Chtimes(filepath.Join(u.workspace, ".pulsegate/tmp", name), time.Time{}, time.Now().AddDate(0, 0, -8))
	}
	u.succeeds("echo \"<$(ls $TMPDIR | grep -x -e old -e new)>\"", "<new>")
	_ = os.RemoveAll(filepath.Join(u.workspace, ".pulsegate"))
	u.succeeds("touch $TMPDIR/a ~/b", "")
}
