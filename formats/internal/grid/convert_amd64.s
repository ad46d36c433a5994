#include "textflag.h"
#include "go_asm.h"

// In all kernels DI is the output, DX its length and R8 the count so far. SI is the row, BX its span and R12 the step
// to the next span.

// The 16 bytes at offset n shuffle n digits to the right end, behind zeros.
DATA alignRight<>+0(SB)/8, $0x8080808080808080
DATA alignRight<>+8(SB)/8, $0x8080808080808080
DATA alignRight<>+16(SB)/8, $0x0706050403020100
DATA alignRight<>+24(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL alignRight<>(SB), RODATA|NOPTR, $32

// The 16 bytes at offset n, added to such a shuffle, take its last n digits from behind the point.
DATA skipPoint<>+16(SB)/8, $0x0101010101010101
DATA skipPoint<>+24(SB)/8, $0x0101010101010101
GLOBL skipPoint<>(SB), RODATA|NOPTR, $32

DATA powersOfTen<>+0(SB)/8, $1.0
DATA powersOfTen<>+8(SB)/8, $1e1
DATA powersOfTen<>+16(SB)/8, $1e2
DATA powersOfTen<>+24(SB)/8, $1e3
DATA powersOfTen<>+32(SB)/8, $1e4
DATA powersOfTen<>+40(SB)/8, $1e5
DATA powersOfTen<>+48(SB)/8, $1e6
DATA powersOfTen<>+56(SB)/8, $1e7
DATA powersOfTen<>+64(SB)/8, $1e8
DATA powersOfTen<>+72(SB)/8, $1e9
DATA powersOfTen<>+80(SB)/8, $1e10
DATA powersOfTen<>+88(SB)/8, $1e11
DATA powersOfTen<>+96(SB)/8, $1e12
DATA powersOfTen<>+104(SB)/8, $1e13
DATA powersOfTen<>+112(SB)/8, $1e14
GLOBL powersOfTen<>(SB), RODATA|NOPTR, $120

#define BEGIN \
	SHLQ $3, R12 \
	XORL R8, R8

// CELL puts the cell's address in AX, and its size and flags in CX.
#define CELL \
	MOVL span_start(BX), AX \
	MOVL span_size(BX), CX  \
	ADDQ (SI), AX

#define NEXT(value, cell) \
	MOVQ value, (DI)(R8*8) \
	ADDQ $24, SI           \
	ADDQ R12, BX           \
	INCQ R8                \
	CMPQ R8, DX            \
	JB   cell

#define REPEAT(word, x) \
	MOVL         word, CX \
	VMOVD        CX, x    \
	VPBROADCASTD x, x

#define DIGIT_CONSTANTS \
	REPEAT($0x30303030, X2) \
	REPEAT($0x09090909, X3) \
	REPEAT($0x010a010a, X4) \
	REPEAT($0x00010064, X5) \
	REPEAT($0x00012710, X6) \
	LEAQ alignRight<>(SB), R13

// SIGN steps over a minus, and makes R9 -1 if there is one and else 0.
#define SIGN \
	XORL  R9, R9        \
	CMPB  (AX), $0x2d   \
	SETEQ R9            \
	ADDQ  R9, AX        \
	SUBQ  R9, CX        \
	NEGQ  R9

// NO_NEEDLESS_ZERO stops if a whole part of several digits starts with 0.
#define NO_NEEDLESS_ZERO(count) \
	MOVBLZX (AX), R11   \
	CMPQ    count, $2   \
	ADCL    $-0x30, R11 \
	JZ      stop

// DIGITS shuffles the text in X0 by X1, stops unless all are digits, and adds them up in pairs, fours and eights into R10.
#define DIGITS \
	VPSUBB     X2, X0, X0           \
	VPSHUFB    X1, X0, X0           \
	VPSUBUSB   X3, X0, X1           \
	VPTEST     X1, X1               \
	JNZ        stop                 \
	VPMADDUBSW X4, X0, X0           \
	VPMADDWD   X5, X0, X0           \
	VPACKUSDW  X0, X0, X0           \
	VPMADDWD   X6, X0, X0           \
	VMOVQ      X0, R10              \
	MOVL       R10, R11             \
	SHRQ       $32, R10             \
	IMUL3Q     $100000000, R11, R11 \
	ADDQ       R11, R10

// SIGNED applies the sign to R10, and stops at a negative zero.
#define SIGNED \
	ADDQ R9, R10  \
	JS   stop     \
	XORQ R9, R10

// func integers(out []int64, from cells) int
TEXT ·integers(SB), NOSPLIT, $0-56
	MOVQ out_base+0(FP), DI
	MOVQ out_len+8(FP), DX
	MOVQ from_row+24(FP), SI
	MOVQ from_span+32(FP), BX
	MOVQ from_fields+40(FP), R12
	BEGIN
	DIGIT_CONSTANTS

cell:
	CELL
	SIGN
	NO_NEEDLESS_ZERO(CX)
	VMOVDQU (AX), X0
	LEAQ    -1(CX), R10
	CMPQ    R10, $16
	JAE     long
	VMOVDQU (R13)(CX*1), X1
	DIGITS

signed:
	SIGNED
	NEXT(R10, cell)

stop:
	MOVQ R8, ret+48(FP)
	RET

long:
	CMPQ    R10, $19
	JAE     stop
	VMOVDQU 16(R13), X1
	DIGITS

digit:
	MOVBLZX 16(AX), R11
	SUBL    $0x30, R11
	CMPL    R11, $9
	JA      stop
	IMUL3Q  $10, R10, R10
	JOS     stop
	ADDQ    R11, R10
	JOS     stop
	INCQ    AX
	DECQ    CX
	CMPQ    CX, $16
	JA      digit
	JMP     signed

// func doubles(out []int64, from cells) int
TEXT ·doubles(SB), NOSPLIT, $0-56
	MOVQ out_base+0(FP), DI
	MOVQ out_len+8(FP), DX
	MOVQ from_row+24(FP), SI
	MOVQ from_span+32(FP), BX
	MOVQ from_fields+40(FP), R12
	BEGIN
	DIGIT_CONSTANTS
	REPEAT($0x2e2e2e2e, X7)

cell:
	CELL
	SIGN
	CMPQ      CX, $16
	JA        stop
	VMOVDQU   (AX), X0
	VPCMPEQB  X7, X0, X1
	VPMOVMSKB X1, R10
	BTSL      CX, R10
	TZCNTL    R10, R10             // the digits of the whole part
	JZ        stop
	NO_NEEDLESS_ZERO(R10)
	LEAQ      1(R10), R11
	CMPQ      R11, CX
	JEQ       stop                 // it ends in the point
	CMPQ      R10, CX
	SBBQ      $0, CX               // all digits
	CMPQ      CX, $15
	JA        stop
	VMOVDQU   (R13)(CX*1), X1
	SUBQ      R10, CX              // the digits of the fraction
	LEAQ      skipPoint<>(SB), R10
	VPADDB    (R10)(CX*1), X1, X1
	DIGITS
	SIGNED
	VCVTSI2SDQ R10, X2, X0
	LEAQ      powersOfTen<>(SB), R10
	VDIVSD    (R10)(CX*8), X0, X0
	VMOVQ     X0, R10
	NEXT(R10, cell)

stop:
	MOVQ R8, ret+48(FP)
	RET

// func booleans(out []int64, from cells) int
TEXT ·booleans(SB), NOSPLIT, $0-56
	MOVQ out_base+0(FP), DI
	MOVQ out_len+8(FP), DX
	MOVQ from_row+24(FP), SI
	MOVQ from_span+32(FP), BX
	MOVQ from_fields+40(FP), R12
	BEGIN
	MOVL $0x65757274, R13        // true

cell:
	CELL
	MOVL    $5, R9
	SUBQ    CX, R9               // the value, by the size
	CMPQ    R9, $1
	JA      stop
	MOVQ    $0x65736c6166, R10   // false
	CMOVQEQ R13, R10
	SHLL    $3, CX
	BZHIQ   CX, (AX), R11
	CMPQ    R10, R11
	JNE     stop
	NEXT(R9, cell)

stop:
	MOVQ R8, ret+48(FP)
	RET

// func texts(ends []int64, from cells, bytes []byte, flags uint32) int
TEXT ·texts(SB), NOSPLIT, $0-88
	MOVQ ends_base+0(FP), DI
	MOVQ ends_len+8(FP), DX
	MOVQ from_row+24(FP), SI
	MOVQ from_span+32(FP), BX
	MOVQ from_fields+40(FP), R12
	MOVQ bytes_len+56(FP), R9
	MOVQ bytes_cap+64(FP), R13
	SUBQ $const_vectorBytes, R13
	BEGIN

cell:
	CELL
	XORL flags+72(FP), CX
	CMPL CX, $const_maxRowBytes
	JA   stop
	MOVQ bytes_base+48(FP), R10
	ADDQ R9, R10
	ADDQ CX, R9
	CMPQ R9, R13
	JGT  stop
	XORL R11, R11

copy:
	VMOVDQU (AX)(R11*1), Y0
	VMOVDQU Y0, (R10)(R11*1)
	ADDQ    $const_vectorBytes, R11
	CMPQ    R11, CX
	JB      copy
	NEXT(R9, cell)

stop:
	MOVQ R8, ret+80(FP)
	VZEROUPPER
	RET
