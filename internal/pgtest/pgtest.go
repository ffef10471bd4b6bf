// Package pgtest runs a throw-away PostgreSQL server on loopback, for tests.
package pgtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// patience bounds the wait for the server, on however loaded a machine.
const patience = time.Minute

// Server is a PostgreSQL server with a folder of its own. Only Database may be called concurrently.
type Server struct {
	bin, dir  string
	addr      string
	password  string
	account   *syscall.Credential // nil for this process's own
	databases atomic.Int64

	process *exec.Cmd // nil while stopped
	exited  chan struct{}
}

// Start returns a running server that is closed when the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// New returns a running server, for a TestMain whose tests share one.
func New() (*Server, error) {
	dir, err := os.MkdirTemp("", "pgtest")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, password: rand.Text()}
	for _, step := range []func() error{s.findPrograms, s.dropRoot, s.choosePort, s.initialize, s.Restart} {
		if err := step(); err != nil {
			return nil, errors.Join(fmt.Errorf("starting PostgreSQL: %w", err), s.Close())
		}
	}
	return s, nil
}

func (s *Server) findPrograms() error {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		return errors.New("initdb is neither on PATH nor under /usr/lib/postgresql; install the package postgresql")
	}
	path, err := filepath.EvalSymlinks(found[len(found)-1]) // the other programs lie beside the real one
	s.bin = filepath.Dir(path)
	return err
}

// dropRoot hands the server to the user nobody, as PostgreSQL refuses to run as root.
func (s *Server) dropRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(s.dir, uid, gid)
}

func (s *Server) choosePort() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.addr = listener.Addr().String()
	return listener.Close()
}

func (s *Server) initialize() error {
	// The folder is private, and the server's user must be able to read the file.
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.password), 0o644); err != nil {
		return err
	}
	output, err := s.command("initdb", "-D", "data", "-U", "postgres", "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account, Setpgid: true} // Ctrl-C must not end it before its clients
	endWithParent(cmd.SysProcAttr)
	return cmd
}

// Restart stops the server if it runs, starts it on the same port and data, and waits until it answers.
func (s *Server) Restart() error {
	s.Stop()
	host, port, _ := net.SplitHostPort(s.addr)
	process := s.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-c", "max_connections=200")
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	process.Stderr = log
	if err := process.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	for deadline := time.After(patience); s.exec("SELECT") != nil; {
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("the server did not come up: %s", strings.TrimSpace(string(output)))
	}
	return nil
}

// Stop ends the server as a crash would: connections drop, and the next start recovers from its log.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT) // fails only if it has exited
		<-s.exited
		s.process = nil
	}
}

// FillDisk has every write to a file fail in one of the server's processes. It
// may crash the server. Without the program prlimit, the test is skipped.
func (s *Server) FillDisk(t testing.TB, pid int64) {
	t.Helper()
	limit := exec.Command("prlimit", "--fsize=0", fmt.Sprint("--pid=", pid))
	limit.SysProcAttr = &syscall.SysProcAttr{Credential: s.account}
	if output, err := limit.CombinedOutput(); errors.Is(err, exec.ErrNotFound) {
		t.Skip(err)
	} else if err != nil {
		t.Fatalf("prlimit: %v: %s", err, output)
	}
}

// Close stops the server and removes its data.
func (s *Server) Close() error {
	s.Stop()
	return os.RemoveAll(s.dir)
}

// URL names the database that the server starts with.
func (s *Server) URL() string { return s.url("postgres") }

// Database returns the URL of a new, empty database.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	if err := s.exec("CREATE DATABASE " + name); err != nil {
		t.Fatal(err)
	}
	return s.url(name)
}

// Copy returns the URL of a new database into which pg_dump's output for another was restored.
func (s *Server) Copy(t testing.TB, from string) string {
	t.Helper()
	dump, err := s.command("pg_dump", from).Output()
	if err != nil {
		t.Fatalf("pg_dump: %v", err)
	}
	to := s.Database(t)
	restore := s.command("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", to)
	restore.Stdin = bytes.NewReader(dump)
	if output, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("psql: %v: %s", err, output)
	}
	return to
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://postgres:%s@%s/%s?sslmode=disable", s.password, s.addr, database)
}

func (s *Server) exec(sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}
