package shell

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/pulsegate/pulsegate/tools"
)

const (
	sweptFile  = ".swept" // in the temporary folder; its time is that of the last sweep
	sweepEvery = 24 * time.Hour
	tempAge    = 7 * 24 * time.Hour

	homeFolder = tools.ScratchDir + "/home"
	tempFolder = tools.ScratchDir + "/tmp"

	// Git refuses to commit without an identity, and the user's own is out of reach.
	gitConfig = "[user]\n\tname = Pulsegate\n\temail = pulsegate@localhost\n"
	// OpenSSH takes no notice of $HOME, and has no terminal on which to ask about a new host.
	sshConfig = "UserKnownHostsFile ${HOME}/.ssh/known_hosts\nStrictHostKeyChecking accept-new\n" +
		"IdentityFile ${HOME}/.ssh/id_ed25519\nIdentityFile ${HOME}/.ssh/id_ecdsa\nIdentityFile ${HOME}/.ssh/id_rsa\n"
	sshConfigFile = ".ssh/config"
)

// homeEnv puts the home and the temporary folder in the workspace, so they are as private as that is, and caches last.
func homeEnv(workspace string) []string {
	temp := filepath.Join(workspace, tempFolder)
	if hasOwnTmp() {
		temp = "/tmp" // the same folder, by a name that is short enough for sockets
	}
	return []string{
		"HOME=" + filepath.Join(workspace, homeFolder), "TMPDIR=" + temp, "TMUX_TMPDIR=" + temp,
		`GIT_SSH_COMMAND=ssh -F "$HOME/` + sshConfigFile + `"`,
	}
}

func prepareHome(workspace string) error {
	if _, err := os.Lstat(filepath.Join(workspace, homeFolder, sshConfigFile)); err != nil {
		if err := makeHome(workspace); err != nil {
			return err
		}
	}
	if swept, err := os.Lstat(filepath.Join(workspace, tempFolder, sweptFile)); err != nil || time.Since(swept.ModTime()) > sweepEvery {
		return sweepTemp(workspace)
	}
	return nil
}

func makeHome(workspace string) error {
	home, err := tools.OpenScratch(workspace, "home")
	if err != nil {
		return err
	}
	defer home.Close()
	return errors.Join(
		tools.WriteNew(home, ".gitconfig", gitConfig),
		home.MkdirAll(filepath.Dir(sshConfigFile), 0o700),
		tools.WriteNew(home, sshConfigFile, sshConfig))
}

// sweepTemp makes the temporary folder, or removes what has long been unchanged in it.
func sweepTemp(workspace string) error {
	temp, err := tools.OpenScratch(workspace, "tmp")
	if err != nil {
		return err
	}
	defer temp.Close()
	entries, _ := fs.ReadDir(temp.FS(), ".") // what this sweep misses is left for the next
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && (time.Since(info.ModTime()) > tempAge || entry.Name() == sweptFile) {
			_ = temp.RemoveAll(entry.Name())
		}
	}
	return tools.WriteNew(temp, sweptFile, "")
}
