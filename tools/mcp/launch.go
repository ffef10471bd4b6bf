package mcp

import (
	"errors"
	"fmt"
	"os"

	"github.com/pulsegate/pulsegate/internal/proc"
)

// A Confiner puts the named server into the sandbox, as the method Confine of package shell does.
type Confiner func(name string, spec *proc.Spec) (release func() (refusals []string), err error)

// place is where an entry is in use.
type place struct {
	pool *Pool
	name string
}

// launch starts a local server on the streams of spec. stop returns once nothing of it is left.
func (c ServerConfig) launch(spec proc.Spec) (p *proc.Process, stop func(), err error) {
	spec.Path, spec.Args, spec.Dir = c.Command, c.Args, c.Cwd
	if own := c.ownFolder(); own != "" {
		if err := os.MkdirAll(own, 0o700); err != nil {
			return nil, nil, err
		}
		spec.Dir = own
	}
	if !c.Sandbox {
		spec.Env = proc.BasicEnv()
	}
	for name, value := range c.Env {
		spec.Env = append(spec.Env, name+"="+value)
	}
	release := func() []string { return nil }
	if c.Sandbox {
		if release, err = c.place.confine(&spec); err != nil {
			return nil, nil, err
		}
	}
	if p, err = proc.Start(spec); err != nil {
		release()
		return nil, nil, err
	}
	return p, func() {
		p.Stop()
		for _, refusal := range release() {
			fmt.Fprintln(spec.Stderr, "Not reached:", refusal)
		}
	}, nil
}

func (at place) confine(spec *proc.Spec) (release func() []string, err error) {
	at.pool.mu.Lock()
	confine := at.pool.confine
	at.pool.mu.Unlock()
	if confine == nil {
		return nil, errors.New("its entry asks for the sandbox, and there is none")
	}
	return confine(at.name, spec)
}
