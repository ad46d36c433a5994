#include "textflag.h"
#include "go_asm.h"

#define REPEAT(byte, x, y) \
	MOVL         byte, CX \
	VMOVD        CX, x    \
	VPBROADCASTB x, y

// func plainValues(record []byte, spans []span, of []int) int
TEXT ·plainValues(SB), NOSPLIT, $0-80
	MOVQ record_base+0(FP), SI
	MOVQ spans_base+24(FP), BX
	MOVQ of_base+48(FP), DI
	MOVQ of_len+56(FP), DX
	MOVQ $-1, R8
	REPEAT($0x30, X1, Y1) // 0
	REPEAT($0x09, X2, Y2)
	REPEAT($0x2e, X3, Y3) // point

next:
	INCQ R8
	CMPQ R8, DX
	JEQ  stop
	MOVQ (DI)(R8*8), R9
	MOVL span_size(BX)(R9*8), CX
	CMPL CX, $const_quotedFlag
	JGE  next                     // signed, so an unusual one is less
	CMPL CX, $const_vectorBytes
	JAE  stop
	MOVL span_start(BX)(R9*8), AX
	ADDQ SI, AX
	CMPB (AX), $0x39
	JA   literal
	CMPB (AX), $0x2d
	JNE  digits
	INCQ AX
	DECL CX

digits:
	TESTL     CX, CX
	JLE       stop
	VMOVDQU   (AX), Y7
	VPCMPEQB  Y3, Y7, Y0
	VPMOVMSKB Y0, R10
	BZHIL     CX, R10, R10 // the points
	VPSUBB    Y1, Y7, Y7
	VPMINUB   Y2, Y7, Y0
	VPCMPEQB  Y0, Y7, Y0
	VPMOVMSKB Y0, R11
	BZHIL     CX, R11, R11 // the digits

	// There is at most one point, between digits, and nothing else.
	BLSRL R10, R12
	JNZ   stop
	BTL   $0, R11
	JCC   stop
	DECL  CX
	BTL   CX, R11
	JCC   stop
	LEAL  1(R10)(R11*1), R12
	BLSRL R12, R12
	JNZ   stop

	// No digit follows a first 0.
	CMPB (AX), $0x30
	JNE  next
	BTL  $1, R11
	JCC  next

stop:
	MOVQ R8, ret+72(FP)
	VZEROUPPER
	RET

literal:
	MOVL (AX), R10
	CMPL CX, $5
	JEQ  false
	CMPL CX, $4
	JNE  stop
	CMPL R10, $0x6c6c756e // null
	JEQ  next
	CMPL R10, $0x65757274 // true
	JEQ  next
	JMP  stop

false:
	CMPL R10, $0x736c6166
	JNE  stop
	CMPB 4(AX), $0x65
	JEQ  next
	JMP  stop
