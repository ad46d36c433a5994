#include "textflag.h"
#include "go_asm.h"

#define COUNT(symbol, code) \
	MOVB code, (sequence_codes+symbol)(R13) \
	INCL (block_counts+symbol*256)(DI)(code*4)

// LENGTH turns a length into its code, and puts its extra bits below those in AX, of which there are CX.
#define LENGTH(codes, length, short) \
	LEAQ    codes(SB), R9                      \
	BSRL    length, DX                         \
	INCL    DX                                 \
	ADDL    alphabet_shift(R9), DX             \
	CMPL    length, $128                       \
	JAE     short                              \
	MOVBLZX alphabet_short(R9)(length*1), DX   \
short:                                         \
	MOVBLZX alphabet_extra(R9)(DX*1), R9       \
	BZHIL   R9, length, length                 \
	SHLXQ   R9, AX, AX                         \
	ORQ     length, AX                         \
	ADDL    R9, CX                             \
	MOVL    DX, length

// SI is the data, BX the match, R11 the anchor, R12 the next literal, R13 the sequence and R14 the last distance.
// R8 becomes the number of literals and R10 the length.
//
// func codeMatchesAVX2(b *block, data *byte, anchor int, matches []match) int
TEXT ·codeMatchesAVX2(SB), NOSPLIT, $0-56
	MOVQ b+0(FP), DI
	MOVQ data+8(FP), SI
	MOVQ anchor+16(FP), R11
	MOVQ matches_base+24(FP), BX
	MOVQ matches_len+32(FP), R15
	MOVQ block_literals(DI), R12
	MOVQ block_sequences(DI), R13
	MOVL block_repeat(DI), R14

match:
	MOVL    match_at(BX), R9
	MOVL    match_source(BX), CX
	MOVL    match_length(BX), R10
	MOVQ    -8(SI)(R9*1), AX
	XORQ    -8(SI)(CX*1), AX
	LZCNTQ  AX, AX
	SHRL    $3, AX
	MOVQ    R9, R8
	SUBQ    R11, R8
	CMPL    AX, R8
	CMOVLHI R8, AX
	VMOVDQU (SI)(R11*1), Y0
	VMOVDQU Y0, (R12)
	CMPL    R8, $32
	JA      manyLiterals

copied:
	LEAQ    (R9)(R10*1), R11
	SUBL    AX, R8
	LEAL    -3(R10)(AX*1), R10
	ADDQ    R8, R12
	SUBL    CX, R9
	XORL    R9, R14
	CMPL    R8, $1
	ADCL    $0, R14                // 0 if literals precede a repeated distance
	LEAL    3(R9), AX
	MOVL    $1, DX
	CMOVLEQ DX, AX
	MOVL    R9, R14
	BSRL    AX, CX
	BZHIL   CX, AX, AX
	COUNT(const_offsetSymbol, CX)
	LEAL    (R8)(R8*1), DX
	ORL     R10, DX
	CMPL    DX, $32
	JAE     extraBits

coded:
	COUNT(const_literalsSymbol, R8)
	COUNT(const_lengthSymbol, R10)
	MOVQ AX, sequence_extra(R13)
	MOVB CX, sequence_extraBits(R13)
	ADDQ $match__size, BX
	ADDQ $sequence__size, R13
	DECQ R15
	JNZ  match

	MOVL R14, block_repeat(DI)
	SUBQ block_literals(DI), R12
	MOVQ R12, ret+48(FP)
	VZEROUPPER
	RET

manyLiterals:
	LEAQ 32(R11), R11
	MOVL $32, DX

copy:
	VMOVDQU (SI)(R11*1), Y0
	VMOVDQU Y0, (R12)(DX*1)
	ADDQ    $32, R11
	ADDL    $32, DX
	CMPL    DX, R8
	JB      copy
	JMP     copied

extraBits:
	LENGTH(·lengthCodes, R10, lengthCoded)
	LENGTH(·literalCodes, R8, literalsCoded)
	JMP coded

// DI is the tables, BX the sequence, and SI the output, behind which R8 holds R9 bits.

#define TABLE(symbol, offset) (symbol*table__size+offset)(DI)

#define ADD(bits, count) \
	SHLXQ R9, bits, bits \
	ORQ   bits, R8       \
	ADDL  count, R9

#define TRANSITION(symbol, state) \
	MOVBLZX (sequence_codes+symbol)(BX), AX                              \
	MOVL    TABLE(symbol, table_symbols+transition_bias)(AX*8), CX       \
	ADDL    state, CX                                                    \
	SHRL    $16, CX                                                      \
	BZHIL   CX, state, DX                                                \
	ADD(DX, CX)                                                          \
	SHRXL   CX, state, state                                             \
	ADDL    TABLE(symbol, table_symbols+transition_first)(AX*8), state   \
	MOVWLZX TABLE(symbol, table_states)(state*2), state

#define FLUSH \
	MOVQ  R8, (SI)   \
	MOVL  R9, AX     \
	ANDL  $7, R9     \
	SUBL  R9, AX     \
	SHRXQ AX, R8, R8 \
	SHRL  $3, AX     \
	ADDQ  AX, SI

// func writeSequencesBMI2(c *coder, tables *[3]table, sequences []sequence, out []byte)
TEXT ·writeSequencesBMI2(SB), NOSPLIT, $0-64
	MOVQ    c+0(FP), R14
	MOVQ    tables+8(FP), DI
	MOVQ    sequences_base+16(FP), R13
	MOVQ    sequences_len+24(FP), BX
	IMUL3Q  $sequence__size, BX, BX
	ADDQ    R13, BX
	MOVQ    out_base+40(FP), SI
	ADDQ    coder_size(R14), SI
	MOVQ    (coder_bits+bitWriter_word)(R14), R8
	MOVBLZX (coder_bits+bitWriter_count)(R14), R9
	MOVL    (coder_states+4*const_literalsSymbol)(R14), R10
	MOVL    (coder_states+4*const_offsetSymbol)(R14), R11
	MOVL    (coder_states+4*const_lengthSymbol)(R14), R12
	JMP     next

flushFirst:
	FLUSH
	JMP extra

sequence:
	TRANSITION(const_offsetSymbol, R11)
	TRANSITION(const_lengthSymbol, R12)
	TRANSITION(const_literalsSymbol, R10)
	MOVBLZX sequence_extraBits(BX), CX
	CMPL    CX, $const_maxUnflushedExtraBits
	JA      flushFirst

extra:
	SHLXQ R9, sequence_extra(BX), DX
	ORQ   DX, R8
	ADDL  CX, R9
	FLUSH

next:
	SUBQ $sequence__size, BX
	CMPQ BX, R13
	JAE  sequence

	SUBQ out_base+40(FP), SI
	MOVQ SI, coder_size(R14)
	MOVQ R8, (coder_bits+bitWriter_word)(R14)
	MOVB R9, (coder_bits+bitWriter_count)(R14)
	MOVL R10, (coder_states+4*const_literalsSymbol)(R14)
	MOVL R11, (coder_states+4*const_offsetSymbol)(R14)
	MOVL R12, (coder_states+4*const_lengthSymbol)(R14)
	RET
