#include "textflag.h"
#include "go_asm.h"

// In both kernels SI is the text, AX the position in it and DI the next span.

#define REPEAT(byte, x, y) \
	MOVL         byte, CX \
	VMOVD        CX, x    \
	VPBROADCASTB x, y

// SKIP moves to the first byte that Y0 marks, or else past all 32 and to more.
#define SKIP(more) \
	VPMOVMSKB Y0, CX \
	TZCNTL    CX, CX \
	LEAQ      (AX)(CX*1), AX \
	JCS       more

// func matchJSON(record []byte, literals []literal, spans *span) int
TEXT ·matchJSON(SB), NOSPLIT, $0-64
	MOVQ   record_base+0(FP), SI
	MOVQ   record_len+8(FP), DX
	MOVQ   literals_base+24(FP), BX
	MOVQ   literals_len+32(FP), R8
	MOVQ   spans+48(FP), DI
	XORL   AX, AX
	REPEAT($0x22, X1, Y1)       // quote
	REPEAT($0x5c, X2, Y2)       // backslash
	REPEAT($0x1f, X3, Y3)       // the last control character
	REPEAT($0x2c, X4, Y4)       // comma
	REPEAT($0x7d, X5, Y5)       // closing brace
	VPXOR  Y6, Y6, Y6           // all bytes of strings, ORed

literal:
	CMPQ      AX, DX
	JAE       refuse
	VMOVDQU   (SI)(AX*1), Y0
	VPCMPEQB  literal_text(BX), Y0, Y0
	VPMOVMSKB Y0, CX
	ANDNL     literal_mask(BX), CX, CX
	JNZ       refuse
	ADDL      literal_size(BX), AX
	MOVBLZX   literal_valueFollows(BX), CX
	ADDQ      $literal__size, BX
	DECQ      R8
	JZ        end
	TESTL     CX, CX
	JZ        literal
	CMPQ      AX, DX
	JAE       refuse
	CMPB      (SI)(AX*1), $0x22
	JEQ       string

	// Any other value reaches to a comma or a brace.
	MOVL     AX, span_start(DI)
	VMOVDQU  (SI)(AX*1), Y7
	VPCMPEQB Y4, Y7, Y0
	VPCMPEQB Y5, Y7, Y7
	VPOR     Y7, Y0, Y0
	SKIP(refuse)
	MOVL     CX, span_size(DI)
	ADDQ     $span__size, DI
	JMP      literal

string:
	INCQ AX
	MOVL AX, R9
	MOVL $const_quotedFlag, R10

inString:
	CMPQ     AX, DX
	JAE      refuse
	VMOVDQU  (SI)(AX*1), Y7
	VPOR     Y7, Y6, Y6
	VPMINUB  Y3, Y7, Y0
	VPCMPEQB Y0, Y7, Y0
	VPCMPEQB Y1, Y7, Y8
	VPCMPEQB Y2, Y7, Y7
	VPOR     Y8, Y0, Y0
	VPOR     Y7, Y0, Y0
	SKIP(inString)
	CMPB     (SI)(AX*1), $0x22
	JNE      escape
	MOVL     R9, span_start(DI)
	ADDL     AX, R10
	SUBL     R9, R10
	MOVL     R10, span_size(DI)
	ADDQ     $span__size, DI
	INCQ     AX
	JMP      literal

escape:
	CMPB (SI)(AX*1), $0x5c
	JNE  refuse
	ADDQ $2, AX
	MOVL $(const_quotedFlag+const_unusualFlag), R10
	JMP  inString

end:
	CMPQ      AX, DX
	JNE       refuse
	VPMOVMSKB Y6, CX
	MOVL      $const_matches, AX
	MOVL      $const_matchesIfUTF8, BX
	TESTL     CX, CX
	CMOVLNE   BX, AX
	MOVQ      AX, ret+56(FP)
	VZEROUPPER
	RET

refuse:
	MOVQ $const_noMatch, ret+56(FP)
	VZEROUPPER
	RET

// STOP moves to the first byte that is in y, or is LF or the escape.
#define STOP(y, again) \
	CMPQ     AX, DX         \
	JGT      refuse         \
	VMOVDQU  (SI)(AX*1), Y7 \
	VPCMPEQB y, Y7, Y0      \
	VPCMPEQB Y3, Y7, Y8     \
	VPCMPEQB Y4, Y7, Y7     \
	VPOR     Y8, Y0, Y0     \
	VPOR     Y7, Y0, Y0     \
	SKIP(again)

// func splitLine(text []byte, spans *span, fields int, s *syntax) int
TEXT ·splitLine(SB), NOSPLIT, $0-56
	MOVQ         text_base+0(FP), SI
	MOVQ         text_len+8(FP), DX
	SUBQ         $(2*const_vectorBytes+4), DX // a vector's room remains behind the line
	MOVQ         spans+24(FP), DI
	MOVQ         fields+32(FP), R8
	MOVQ         s+40(FP), BX
	MOVL         syntax_quote(BX), R11
	MOVBLZX      syntax_delimiter(BX), R12
	MOVBLZX      syntax_blank(BX), R13
	VPBROADCASTB syntax_delimiter(BX), Y1
	VPBROADCASTB syntax_quote(BX), Y2
	VPBROADCASTB syntax_escape(BX), Y3
	REPEAT($0x0a, X4, Y4)
	XORL         AX, AX

	// A field's content is from R9 to R10, and its separator at AX.
field:
	MOVBLZX (SI)(AX*1), BX
	MOVL    AX, R9
	CMPL    BX, R11
	JEQ     openQuote

plain:
	STOP(Y1, plain)
	MOVL AX, R10
	CMPQ R8, $1
	JEQ  lastPlain

trimmed:
	CMPL R9, R10
	JEQ  store
	CMPL BX, R13
	JB   refuse
	CMPB -1(SI)(R10*1), R13
	JB   refuse

store:
	MOVL R9, span_start(DI)
	SUBL R9, R10
	MOVL R10, span_size(DI)
	ADDQ $span__size, DI
	INCQ AX
	DECQ R8
	JZ   end
	CMPB -1(SI)(AX*1), R12
	JEQ  field
	JMP  refuse

	// One CR belongs to the line end, and more are left to the scanner.
lastPlain:
	CMPL R9, R10
	JEQ  store
	CMPB -1(SI)(R10*1), $0x0d
	JNE  trimmed
	DECL R10
	CMPL R9, R10
	JEQ  store
	CMPB -1(SI)(R10*1), $0x0d
	JNE  trimmed
	JMP  refuse

openQuote:
	INCQ AX
	INCL R9

inQuotes:
	STOP(Y2, inQuotes)
	CMPB (SI)(AX*1), R11
	JNE  refuse
	MOVL AX, R10
	INCQ AX
	CMPW (SI)(AX*1), $0x0a0d
	JNE  store
	INCQ AX
	JMP  store

end:
	CMPB -1(SI)(AX*1), $0x0a
	JNE  refuse
	MOVQ AX, ret+48(FP)
	VZEROUPPER
	RET

refuse:
	MOVQ $0, ret+48(FP)
	VZEROUPPER
	RET
