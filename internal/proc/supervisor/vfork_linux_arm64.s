#include "textflag.h"

// func vfork() (result int)
TEXT ·vfork(SB), NOSPLIT|NOFRAME, $0-8
	MOVD $0x4111, R0 // CLONE_VFORK | CLONE_VM | SIGCHLD
	MOVD $0, R1      // the same stack
	MOVD $220, R8    // SYS_CLONE
	SVC
	MOVD R0, result+0(FP)
	RET
