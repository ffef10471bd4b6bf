package chatapp

import (
	"bytes"
	"errors"
)

// ErrFull is the error of a write that does not fit a [CappedBuffer].
var ErrFull = errors.New("the buffer is full")

// CappedBuffer collects up to Room bytes. It refuses whole a write that does not fit.
type CappedBuffer struct {
	Data bytes.Buffer
	Room int
}

func (c *CappedBuffer) Write(p []byte) (int, error) {
	if c.Data.Len()+len(p) > c.Room {
		return 0, ErrFull
	}
	return c.Data.Write(p)
}
