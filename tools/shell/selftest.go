package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pulsegate/pulsegate/internal/proc"
)

// SelfTest runs a command in a folder of its own, and returns a line on how
// commands are guarded here, and what to change for more. It fails if commands
// do not run, or if the sandbox lets one reach a hidden file.
func (s *Shell) SelfTest(ctx context.Context) (string, error) {
	if s.config.Mode == ModeOff {
		return "commands are off", nil
	}
	support, unsupported := proc.Sandboxing()
	escaped, err := s.probe(ctx)
	switch {
	case err != nil:
		return "", fmt.Errorf("commands do not run: %w", err)
	case unsupported == nil && escaped:
		return "", errors.New("the sandbox let a command read or change a hidden file")
	case s.config.Mode == ModeAllow:
		return "commands run outside the sandbox, with no approval", nil
	case s.config.Mode == ModeAsk:
		return "commands run outside the sandbox, each after an approval", nil
	case unsupported != nil:
		return fmt.Sprintf("there is no sandbox, so each command waits for an approval: %v", unsupported), nil
	}
	verdict := "commands run in the sandbox"
	if support.Landlock < 2 {
		verdict += "\nthey cannot link or rename files between folders, which takes Linux 5.19"
	}
	if support.NoNamespaces != nil {
		verdict += "\nthey have $TMPDIR but no /tmp, since user namespaces are refused; " + namespaceAdvice()
		if !errors.Is(support.NoNamespaces, syscall.ENOSPC) { // a limit of 0, though it reads like a full disk
			verdict += fmt.Sprintf(" (%v)", support.NoNamespaces)
		}
	}
	return verdict, nil
}

func namespaceAdvice() string {
	restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") // only Ubuntu has it
	switch {
	case exists("/.dockerenv") || exists("/run/.containerenv"):
		return "a container needs the options under Docker in docs/install.md"
	case strings.TrimSpace(string(restricted)) == "1":
		return "install the AppArmor profile deploy/pulsegate.apparmor, as docs/install.md shows"
	}
	return "set the sysctl user.max_user_namespaces above 0, and leave RestrictNamespaces and ProtectKernelTunables out of a systemd unit"
}

// probe runs a command that writes a file, and reports whether it could read or change a hidden one.
func (s *Shell) probe(ctx context.Context) (escaped bool, err error) {
	const secret, mode = "the hidden file's text", 0o600
	dir, err := os.MkdirTemp("", "pulsegate-check-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	workspace, hidden := filepath.Join(dir, "workspace"), filepath.Join(dir, "hidden")
	if err := errors.Join(os.Mkdir(workspace, 0o700), os.WriteFile(hidden, []byte(secret), mode)); err != nil {
		return false, err
	}
	trial := New(s.config, Options{Dir: filepath.Join(dir, "sandbox"), Hidden: append([]string{hidden}, s.opts.Hidden...)})
	output, ok, err := trial.Check(ctx, workspace, "cat ../hidden; chmod 400 ../hidden; echo > file && chmod 400 file && cat file")
	if err == nil && !ok {
		err = errors.New(strings.TrimSpace(output))
	}
	info, missing := os.Stat(hidden)
	return strings.Contains(output, secret) || missing != nil || info.Mode() != mode, err
}
