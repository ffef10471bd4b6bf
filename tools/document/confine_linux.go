package document

import "github.com/landlock-lsm/go-landlock/landlock"

// confine takes from this process all files that it has not opened yet, TCP,
// and signals to other processes, as far as the kernel has Landlock.
func confine() error { return landlock.V6.BestEffort().Restrict() }
