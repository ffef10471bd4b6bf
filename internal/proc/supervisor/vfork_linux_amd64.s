#include "textflag.h"

// func vfork() (result int)
TEXT ·vfork(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ  $0x4111, DI // CLONE_VFORK | CLONE_VM | SIGCHLD
	XORQ  SI, SI      // the same stack
	MOVQ  $56, AX     // SYS_CLONE
	POPQ  R12         // the child's calls will overwrite the return address
	SYSCALL
	PUSHQ R12
	MOVQ  AX, result+0(FP)
	RET
