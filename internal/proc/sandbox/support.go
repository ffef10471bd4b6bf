package sandbox

import (
	"errors"
	"runtime"
)

// Support fails on systems that never have a sandbox. The function Sandboxing of package proc knows more.
func Support() (gaps []string, err error) {
	if runtime.GOOS != "linux" {
		return nil, errors.ErrUnsupported
	}
	return nil, nil
}
