package broker

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

// A rule says what becomes of a system call whose arguments pass all of its tests. The first that fits counts.
type rule struct {
	call  uint32
	tests []test
	action
}

type action struct {
	verdict uint32
	handle  handler // of the calls that go to the broker
}

// A test compares some bits of the lower half of an argument.
type test struct {
	arg         int
	mask, value uint32
	equal       bool
}

var allow = action{verdict: unix.SECCOMP_RET_ALLOW}

// refuse with 0 makes a call seem to succeed.
func refuse(errno unix.Errno) action { return action{verdict: unix.SECCOMP_RET_ERRNO | uint32(errno)} }

func ask(h handler) action { return action{unix.SECCOMP_RET_USER_NOTIF, h} }

func is(arg int, value int64) test          { return test{arg, ^uint32(0), uint32(value), true} }
func isNot(arg int, value int64) test       { return test{arg, ^uint32(0), uint32(value), false} }
func bits(arg int, mask, value uint32) test { return test{arg, mask, value, true} }
func anyBit(arg int, mask uint32) test      { return test{arg, mask, 0, false} }

func (a action) on(call uint32, tests ...test) rule { return rule{call, tests, a} }

func (a action) onAll(calls ...uint32) (rules []rule) {
	for _, call := range calls {
		rules = append(rules, a.on(call))
	}
	return rules
}

// Filter returns the seccomp program for a host, as the kernel takes it.
func Filter(host Host) []byte {
	const number, architecture = 0, 4 // in struct seccomp_data
	native := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	unknown := ret(refuse(unix.ENOSYS))
	program := []unix.SockFilter{
		load(architecture), jump(unix.BPF_JEQ, native, 1, 0), unknown,
		load(number), jump(unix.BPF_JGT, newestCall, 0, 1), unknown,
	}
	for _, r := range rules(host) {
		body := r.body()
		if len(r.tests) > 0 {
			body = append(body, load(number)) // for the next rule
		}
		program = append(append(program, jump(unix.BPF_JEQ, r.call, 0, len(body))), body...)
	}
	encoded, _ := binary.Append(nil, binary.NativeEndian, append(program, ret(allow))) // their size is fixed
	return encoded
}

// body returns the rule's verdict if all tests pass, and otherwise runs off its end.
func (r rule) body() (code []unix.SockFilter) {
	const arguments, testSize = 16, 3
	for i, t := range r.tests {
		pass, fail := 0, testSize*(len(r.tests)-1-i)+1
		if !t.equal {
			pass, fail = fail, pass
		}
		code = append(code, load(arguments+8*t.arg), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: t.mask}, jump(unix.BPF_JEQ, t.value, pass, fail))
	}
	return append(code, ret(r.action))
}

func load(offset int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(offset)}
}

func jump(comparison uint16, value uint32, ifTrue, ifFalse int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
}

func ret(a action) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: a.verdict}
}
