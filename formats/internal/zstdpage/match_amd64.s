#include "textflag.h"
#include "go_asm.h"

// A step of lane.matchBytes without a branch on whether it found a match, so that the processor overlaps those of
// different lanes. SI is the data and DI the lanes. Each lane has a register for its position and one for its next match.

DATA factor<>+0(SB)/8, $const_hashFactor
GLOBL factor<>(SB), RODATA|NOPTR, $8

DATA unwanted<>+0(SB)/4, $(1<<const_hashLog)
GLOBL unwanted<>(SB), RODATA|NOPTR, $4

#define FIELD(n, offset) (n*lane__size+offset)(DI)

#define HASH(offset, at) \
	MOVQ  offset(SI)(at*1), AX \
	IMULQ factor<>(SB), AX     \
	SHRQ  $(64-const_hashLog), AX

// SAME counts the leading bytes that Y0 and an operand share. It sets the carry if all do.
#define SAME(operand, count) \
	VPCMPEQB  operand, Y0, Y0 \
	VPMOVMSKB Y0, count       \
	NOTL      count           \
	TZCNTL    count, count

// BX is the source and CX the length.
#define STEP(n, at, next, long, measured) \
	HASH(0, at)                              \
	MOVL    FIELD(n, lane_seen)(AX*4), BX    \
	MOVL    at, FIELD(n, lane_seen)(AX*4)    \
	VMOVDQU (SI)(at*1), Y0                   \
	SAME((SI)(BX*1), CX)                     \
	JCS     long                             \
measured:                                    \
	MOVL    at, match_at(next)               \
	MOVL    BX, match_source(next)           \
	MOVL    CX, match_length(next)           \
	HASH(2, at)                              \
	LEAL    32(at), DX                       \
	SUBL    FIELD(n, lane_anchor), DX        \
	SHRL    $5, DX                           \
	CMPL    CX, $const_minMatch              \
	CMOVLCS unwanted<>(SB), AX               \
	CMOVLCS DX, CX                           \
	LEAL    2(at), BX                        \
	MOVL    BX, FIELD(n, lane_seen)(AX*4)    \
	LEAQ    match__size(next), BX            \
	CMOVQCC BX, next                         \
	LEAL    (at)(CX*1), at                   \
	MOVL    at, BX                           \
	CMOVLCS FIELD(n, lane_anchor), BX        \
	MOVL    BX, FIELD(n, lane_anchor)        \
	CMPL    at, FIELD(n, lane_limit)         \
	JGE     done

#define EXTEND(n, at, long, measured) \
long:                                \
	LEAL    (at)(CX*1), AX           \
	CMPL    AX, FIELD(n, lane_limit) \
	JGE     measured                 \
	VMOVDQU (SI)(AX*1), Y0           \
	LEAL    (BX)(CX*1), AX           \
	SAME((SI)(AX*1), DX)             \
	LEAL    (CX)(DX*1), CX           \
	JCS     long                     \
	JMP     measured

#define LOAD(n, at, next) \
	MOVL FIELD(n, lane_at), at \
	LEAQ FIELD(n, lane_matches), next

#define SAVE(n, at, next) \
	MOVL at, FIELD(n, lane_at)       \
	LEAQ FIELD(n, lane_matches), AX  \
	SUBQ AX, next                    \
	MOVL next, AX                    \
	XORL DX, DX                      \
	MOVL $match__size, CX            \
	DIVL CX                          \
	MOVL AX, FIELD(n, lane_count)

// func matchTogetherAVX2(lanes *[4]lane, data *byte)
TEXT ·matchTogetherAVX2(SB), NOSPLIT, $0-16
	MOVQ lanes+0(FP), DI
	MOVQ data+8(FP), SI
	LOAD(0, R8, R12)
	LOAD(1, R9, R13)
	LOAD(2, R10, R14)
	LOAD(3, R11, R15)

round:
	STEP(0, R8, R12, long0, measured0)
	STEP(1, R9, R13, long1, measured1)
	STEP(2, R10, R14, long2, measured2)
	STEP(3, R11, R15, long3, measured3)
	JMP round

	EXTEND(0, R8, long0, measured0)
	EXTEND(1, R9, long1, measured1)
	EXTEND(2, R10, long2, measured2)
	EXTEND(3, R11, long3, measured3)

done:
	SAVE(0, R8, R12)
	SAVE(1, R9, R13)
	SAVE(2, R10, R14)
	SAVE(3, R11, R15)
	VZEROUPPER
	RET
