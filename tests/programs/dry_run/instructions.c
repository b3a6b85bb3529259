/* Runs single instructions on seeded registers and flags, and keeps all that they define. */
#include "calls.h"

enum { C = 1, O = 2, Z = 4, S = 8, P = 16, ALL = 31, ROUNDS = 32 };

static struct {
    const char *label;
    void *function;
} cases[800];
static int count;

#define JOIN(a, b) a##b
#define NAMED(prefix, number) JOIN(prefix, number)
#define CASE(flags, text) NUMBERED_CASE(__COUNTER__, flags, text)

/* rax, rcx, rdx, xmm0, xmm1 and the 32 bytes at rdi go in and come out. */
#define NUMBERED_CASE(number, flags, text) \
    static int NAMED(run, number)(uint64_t a, uint64_t c, uint64_t d, uint64_t x, uint64_t y) \
    { \
        uint64_t *words = (uint64_t *)output; \
        words[0] = x, words[1] = d, words[2] = c, words[3] = y; \
        __asm__ volatile(".intel_syntax noprefix; movups xmm0, [rdi]; movups xmm1, [rdi+16];" \
                         "cmp rdx, rcx;" text "; movups [rdi+32], xmm0; movups [rdi+48], xmm1;" \
                         "setc [rdi+88]; seto [rdi+89]; setz [rdi+90]; sets [rdi+91]; setp [rdi+92];" \
                         ".att_syntax" \
                         : "+a"(a), "+c"(c), "+d"(d), "+D"(words) \
                         : \
                         : "rbx", "rsi", "xmm0", "xmm1", "memory", "cc"); \
        words[8] = a, words[9] = c, words[10] = d; \
        int defined = 0; \
        for (int flag = 0; flag < 5; flag++) \
            defined |= ((flags) >> flag & 1 & output[88 + flag]) << flag; \
        return defined; \
    } \
    __attribute__((constructor)) static void NAMED(add, number)(void) \
    { \
        cases[count].label = text, cases[count++].function = NAMED(run, number); \
    }

#define WIDE(flags, name, rest) \
    CASE(flags, name " ax, dx" rest) CASE(flags, name " eax, edx" rest) CASE(flags, name " rax, rdx" rest)
#define BINARY(name) \
    WIDE(ALL, name, "") CASE(ALL, name " ah, dl") CASE(ALL, name " [rdi], eax") CASE(ALL, name " eax, eax")
#define ARITHMETIC(name) BINARY(name) CASE(ALL, name " rax, -3") CASE(ALL, name " ax, -3")
#define UNARY(flags, name, rest) \
    CASE(flags, name " dl" rest) CASE(flags, name " dx" rest) CASE(flags, name " dword ptr [rdi]" rest) \
    CASE(flags, name " edx" rest) CASE(flags, name " rdx" rest)
#define SHIFT(name) \
    UNARY(ALL, name, ", 1") UNARY(ALL & ~O, name, ", 5") UNARY(Z | S | P, name, ", cl") \
    CASE(ALL & ~O, name " rax, cl")
#define CONDITION(code) CASE(ALL, "set" code " al") CASE(ALL, "cmov" code " eax, ecx") \
    CASE(ALL, "j" code " 1f; not rax; 1:")
#define BIT(name) WIDE(C | Z, name, "") CASE(C | Z, name " dword ptr [rdi], 37") \
    CASE(C | Z, "movsx eax, al;" name " [rdi+16], eax")
#define VECTOR(name) CASE(ALL, name " xmm0, xmm1")
#define LANES(name) VECTOR(name "b") VECTOR(name "w") VECTOR(name "d")
#define VECTOR_SHIFT(name) CASE(ALL, name " xmm0, 3") VECTOR(name)
#define SHUFFLE(name) CASE(ALL, name " xmm0, xmm1, 0x1e") CASE(ALL, name " xmm0, [rdi+16], 0xb1")
#define LOAD_STORE(name) CASE(ALL, name " xmm0, [rdi+16]") CASE(ALL, name " [rdi], xmm1")
#define FLOAT(kind, text) CASE(ALL, "or ecx, 1; cvtsi2" kind " xmm0, rax; cvtsi2" kind " xmm1, ecx;" text)
#define FLOATS(kind) \
    FLOAT(kind, "add" kind " xmm0, xmm1") FLOAT(kind, "sub" kind " xmm0, xmm1") FLOAT(kind, "mul" kind " xmm0, xmm1") \
    FLOAT(kind, "div" kind " xmm0, xmm1; cvtt" kind "2si eax, xmm0; cvtt" kind "2si rdx, xmm0") \
    FLOAT(kind, "comi" kind " xmm0, xmm1") FLOAT(kind, "ucomi" kind " xmm1, xmm1")
#define STRING(text) CASE(ALL, "mov rbx, rdi; lea rsi, [rdi+16]; and ecx, 7;" text "; xchg rdi, rbx; mov rdx, rbx")

ARITHMETIC("add") ARITHMETIC("adc") ARITHMETIC("sub") ARITHMETIC("sbb") ARITHMETIC("cmp") ARITHMETIC("and")
ARITHMETIC("or") ARITHMETIC("xor") ARITHMETIC("test") ARITHMETIC("mov") BINARY("xchg") BINARY("xadd")
BINARY("cmpxchg") CASE(ALL, "cmpxchg ecx, edx") CASE(ALL, "mov eax, [rdi]; lock cmpxchg [rdi], ecx")
CASE(ALL, "mov rbx, rax; lock cmpxchg16b [rdi]") CASE(ALL, "mov rbx, rcx; mov rax, [rdi]; lock cmpxchg16b [rdi]")
UNARY(ALL, "inc", "") UNARY(ALL, "dec", "") UNARY(ALL, "neg", "") UNARY(ALL, "not", "")
UNARY(C | O, "mul", "") UNARY(C | O, "imul", "") WIDE(C | O, "imul", "") WIDE(C | O, "imul", ", -77")
CASE(0, "or rcx, 1; shr rdx, 1; and rdx, rcx; and rdx, -2; div rcx") CASE(0, "or cl, 1; mov ah, 0; div cl")
CASE(0, "or ecx, 1; xor edx, edx; div ecx") CASE(0, "or ecx, 1; or eax, 1; cdq; idiv ecx")
CASE(0, "or rcx, 1; or rax, 1; cqo; idiv rcx") CASE(0, "or cx, 1; or ax, 1; cwd; idiv cx")
CASE(0, "or cl, 1; or al, 1; cbw; idiv cl")
SHIFT("shl") SHIFT("shr") SHIFT("sar") SHIFT("rol") SHIFT("ror")
WIDE(ALL, "shld", ", 1") WIDE(ALL, "shrd", ", 1") CASE(ALL & ~O, "shld rax, rdx, cl") CASE(ALL & ~O, "shrd eax, edx, cl")
BIT("bt") BIT("bts") BIT("btr") BIT("btc")
WIDE(Z, "bsf", "") WIDE(Z, "bsr", "") WIDE(C | Z, "tzcnt", "") WIDE(C | Z, "lzcnt", "") WIDE(ALL, "popcnt", "")
CONDITION("o") CONDITION("no") CONDITION("b") CONDITION("ae") CONDITION("e") CONDITION("ne") CONDITION("be")
CONDITION("a") CONDITION("s") CONDITION("ns") CONDITION("p") CONDITION("np") CONDITION("l") CONDITION("ge")
CONDITION("le") CONDITION("g")
CASE(ALL, "bswap eax") CASE(ALL, "bswap rax") CASE(ALL, "cwde") CASE(ALL, "cdqe") CASE(ALL, "movsxd rax, edx")
CASE(ALL, "movsx eax, dh") CASE(ALL, "movsx rax, word ptr [rdi]") CASE(ALL, "movzx ax, dl")
CASE(ALL, "lea eax, [rcx+rdx*4-9]") CASE(ALL, "lea rax, [rdx*8-9]") CASE(ALL, "lea rax, [ecx+edx-9]")
CASE(ALL, "lea rax, [rcx-0x12345]") CASE(ALL, "push -5; push [rdi]; pop rax; pop [rdi+8]")
STRING("rep movsb") STRING("rep stosd") STRING("movsq") STRING("repe cmpsb") STRING("repne scasb")
STRING("lea rdi, [rsi+1]; rep movsb")
LOAD_STORE("movaps") LOAD_STORE("movdqu") LOAD_STORE("movd") LOAD_STORE("movq") LOAD_STORE("movss")
LOAD_STORE("movsd") LOAD_STORE("movlps") LOAD_STORE("movhps")
VECTOR("movq") VECTOR("movss") VECTOR("movsd") VECTOR("movlhps") VECTOR("movhlps") VECTOR("movddup")
CASE(ALL, "movd xmm0, eax; movq rdx, xmm1") CASE(ALL, "movq xmm0, rax; movd edx, xmm1")
CASE(ALL, "pinsrb xmm0, eax, 9; pextrb edx, xmm1, 9") CASE(ALL, "pinsrw xmm0, eax, 5; pextrw edx, xmm1, 5")
CASE(ALL, "pinsrd xmm0, eax, 3; pextrd edx, xmm1, 3") CASE(ALL, "pinsrq xmm0, rax, 1; pextrq rdx, xmm1, 1")
CASE(ALL, "pmovmskb eax, xmm0; movmskps ecx, xmm0; movmskpd edx, xmm1")
VECTOR("pxor") VECTOR("por") VECTOR("pand") VECTOR("pandn") CASE(ALL, "pslldq xmm0, 3; psrldq xmm1, 9")
VECTOR("punpcklbw") VECTOR("punpckhbw") VECTOR("punpcklwd") VECTOR("punpckhwd") VECTOR("punpckldq")
VECTOR("punpckhdq") VECTOR("punpcklqdq") VECTOR("punpckhqdq") VECTOR("unpcklps") VECTOR("unpckhpd")
SHUFFLE("pshufd") SHUFFLE("pshuflw") SHUFFLE("pshufhw") SHUFFLE("shufps") SHUFFLE("shufpd")
LANES("padd") LANES("psub") LANES("pcmpeq") LANES("pcmpgt") VECTOR("paddq") VECTOR("psubq") VECTOR("psubusb")
VECTOR("psubusw") VECTOR("pminub") VECTOR("pmaxub") VECTOR("pminsw") VECTOR("pmaxsw") VECTOR("pmullw")
VECTOR("pmulhw") VECTOR("pmulhuw") VECTOR("pmuludq") VECTOR("packuswb") VECTOR("packsswb") VECTOR("packssdw")
VECTOR_SHIFT("psllw") VECTOR_SHIFT("pslld") VECTOR_SHIFT("psllq") VECTOR_SHIFT("psrlw") VECTOR_SHIFT("psrld")
VECTOR_SHIFT("psrlq") VECTOR_SHIFT("psraw") VECTOR_SHIFT("psrad")
FLOATS("ss") FLOATS("sd") FLOAT("ss", "cvtss2sd xmm1, xmm0") FLOAT("sd", "cvtsd2ss xmm1, xmm0")

static void calls(void)
{
    for (int index = 0; index < count; index++)
        for (int round = 0; round < ROUNDS; round++) {
            uint64_t arguments[9] = {0};
            for (int argument = 0; argument < 5; argument++)
                arguments[argument] = random_number();
            call(cases[index].label, cases[index].function, 32, 88, arguments);
        }
}

int main(void)
{
    return list_and_make(calls);
}
