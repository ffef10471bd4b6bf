package config

import (
	"errors"
	"os"
	"path/filepath"
)

// Create writes a new config file that only its owner can read, since it may hold keys.
// It returns an [os.ErrExist] if there is one.
func Create(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
