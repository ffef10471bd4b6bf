package sqlite

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

func lockFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, lockFile)
	if err := errors.Join(restrict(dir, 0o700), restrict(path, 0o600)); err != nil {
		return nil, err
	}
	lock := flock.New(path, flock.SetPermissions(0o600))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = ErrLocked
	}
	return lock, err
}

// restrict takes away the permissions beyond perm from a file, if it exists.
func restrict(path string, perm os.FileMode) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode().Perm()&^perm != 0 {
		return os.Chmod(path, info.Mode()&perm)
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// createPrivate makes sure of the database file, whose permissions SQLite gives to its other files.
func createPrivate(path string) error {
	// With O_EXCL an existing file is not opened: closing it would drop SQLite's locks.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return errors.Join(restrict(path, 0o600), restrict(path+"-wal", 0o600), restrict(path+"-shm", 0o600))
	}
	if err != nil {
		return err
	}
	return file.Close()
}
