package proc

import (
	"io"
	"os"
	"reflect"
	"sync"
	"time"
)

// drainTime bounds the wait for output, which a process outside the tree may hold open.
const drainTime = 5 * time.Second

// streams connects a program's input and output to those of a [Spec].
type streams struct {
	given   []*os.File // opened only to be handed over
	pipes   []*os.File // read by the copiers
	copiers sync.WaitGroup
}

// open returns the files of the program's order.
func (s *streams) open(spec Spec) (fds []int, err error) {
	files := []*os.File{spec.Stdin, nil, nil}
	if spec.Stdin == nil {
		if files[0], err = s.file(nil); err != nil {
			return nil, err
		}
	}
	if files[1], err = s.file(spec.Stdout); err != nil {
		return nil, err
	}
	if reflect.ValueOf(spec.Stdout).Comparable() && spec.Stdout == spec.Stderr {
		files[2] = files[1] // one pipe keeps the order of the two
	} else if files[2], err = s.file(spec.Stderr); err != nil {
		return nil, err
	}
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	return fds, nil
}

// file returns a file that leads to w, or the null device for nil.
func (s *streams) file(w io.Writer) (file *os.File, err error) {
	switch w := w.(type) {
	case *os.File:
		return w, nil
	case nil:
		file, err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
	default:
		file, err = s.pipeTo(w)
	}
	if err == nil {
		s.given = append(s.given, file)
	}
	return file, err
}

func (s *streams) pipeTo(w io.Writer) (*os.File, error) {
	pipe, file, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.pipes = append(s.pipes, pipe)
	s.copiers.Go(func() {
		defer pipe.Close()
		_, _ = io.Copy(w, pipe) // if w fails, the program sees a broken pipe
	})
	return file, nil
}

func (s *streams) handedOver() {
	for _, file := range s.given {
		file.Close()
	}
}

// drain returns once the output has been copied.
func (s *streams) drain() {
	for _, pipe := range s.pipes {
		_ = pipe.SetReadDeadline(time.Now().Add(drainTime)) // fails if it is done already
	}
	s.copiers.Wait()
}
