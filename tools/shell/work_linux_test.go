package shell_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pulsegate/pulsegate/tools/shell"
)

func needRenames(t *testing.T) {
	if support().Landlock < 2 {
		t.Skip("files cannot move between folders")
	}
}

func TestSandboxRunsOrdinaryWork(t *testing.T) {
	for program, script := range map[string]string{
		"git":  `git init -q && echo 42 > a && git add -A && git commit -qm a && git clone -q . $TMPDIR/c && [ "$(git ls-files)" = a ] && cat $TMPDIR/c/a`,
		"tar":  `mkdir a b && echo 42 > a/f && ln -s f a/l && tar -C a -cf t . && tar -C b -xpf t && cp -a b c && sed -i s/x/y/ c/f && install -m 700 c/f g && cat g`,
		"tail": `touch f; tail -f f > seen & until grep -m 1 42 seen; do echo 42 >> f; sleep 0.01; done; kill $!`,
		"ps":   `sleep 42 & until ps -o args= -p $! | grep 'sleep 42'; do :; done; kill $!`,
		"tmux": `cd $TMPDIR && tmux -S s new -d 'tty > /dev/null && echo 42; tmux -S s wait -S done; sleep 60' && tmux -S s wait done && until tmux -S s capture-pane -p | grep 42; do :; done`,
		"/usr/bin/python3": python(t, `import multiprocessing, os, pty, socket, ssl, tempfile
tempfile.TemporaryFile(); ssl.create_default_context(); socket.if_nametoindex("lo")
near, far = pty.openpty(); os.write(far, b"x"); assert os.read(near, 1) == b"x"
with multiprocessing.Pool(2) as pool: print(sum(pool.map(abs, [-40, 2])) + multiprocessing.Value("i", 0).value)`),
	} {
		t.Run(filepath.Base(program), func(t *testing.T) {
			t.Parallel()
			needProgram(t, program)
			needRenames(t)
			confined(t, shell.Config{}).succeeds(script, "42")
		})
	}
}

func TestToolchainsWork(t *testing.T) {
	for program, script := range map[string]string{
		"python3": `python3 -m venv --without-pip v && v/bin/python -c 'import subprocess; subprocess.run(["echo", "42"])'`,
		"go":      `echo 'module m' > go.mod && echo 'package m; const N = 42' > m.go && go build . && go doc N`,
		"npm": `mkdir dep app && echo '{"name":"dep","version":"1.0.0","scripts":{"install":"echo module.exports=42 > index.js"}}' > dep/package.json &&
cd app && echo {} > package.json && npm install --offline --no-audit --no-update-notifier --ignore-scripts=false --install-links ../dep && node -p 'require("dep")'`,
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			needProgram(t, program)
			confined(t, shell.Config{}).succeeds(script, "42")
		})
	}
}

func TestSandboxTakesAWorktreeForItsWorkspace(t *testing.T) {
	needProgram(t, "git")
	needRenames(t)
	u, dir := confined(t, shell.Config{}), t.TempDir()
	setup := exec.Command("sh", "-c", `git init -q main && cd main && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first &&
git worktree add -q ../linked && echo "`+secret+`" > untracked`)
	setup.Dir = dir
	if output, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	forger := confined(t, shell.Config{})
	writeFile(t, filepath.Join(forger.workspace, ".git"), "gitdir: "+dir+"/main/.git/worktrees/linked\n")
	forger.denied("cat " + dir + "/main/.git/HEAD")

	u.workspace = filepath.Join(dir, "linked")
	u.succeeds("echo a > a && git add a && git commit -qm second && git switch -qc other && git log --format=%s", "second\nfirst")
	for _, command := range []string{"cat ../main/untracked", "touch ../main/.git/hooks/pre-commit", "git config core.pager x"} {
		u.denied(command)
	}
}

func TestSandboxTakesNoOtherFolderForARepository(t *testing.T) {
	for _, own := range []string{"project", "other"} {
		u, home := confined(t, shell.Config{}), t.TempDir()
		key := writeFile(t, filepath.Join(home, "key"), secret)
		u.workspace = filepath.Join(home, "worktrees", "project")
		dotGit := writeFile(t, filepath.Join(u.workspace, ".git"), "gitdir: ../"+own)
		writeFile(t, filepath.Join(home, "worktrees", own, "gitdir"), dotGit)
		u.denied("cat " + key)
	}
}
