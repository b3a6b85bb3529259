// Variables of each kind that C has. The questions about them are in plain.txt.

#include <complex.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

#define APART __attribute__((noinline))
#define KEEP(variable) __asm__ volatile("" : : "g"(&(variable)) : "memory")

enum colour { RED, GREEN = 5, BLUE, BELOW = -2 };
enum flags { READ = 1, WRITE = 2, RUN = 4 };
typedef struct { int x, y; } point;
typedef float lanes __attribute__((vector_size(16)));

struct bits {
    unsigned low : 3;
    int negative : 5;
    bool on : 1;
    uint64_t wide : 40;
    enum flags flag : 4;
};

struct node {
    int value;
    struct node *next;
    union {
        uint32_t word;
        unsigned char bytes[4];
    };
    struct { short a, b; } pair;
    char name[8];
};

struct packet {
    int length;
    short data[];
};

extern int copied;
struct hidden *open_hidden(void);
__asm__(".data\n.globl bare\n.type bare, @object\n.size bare, 4\nbare: .long 99\n.text");

volatile int seed = 3;
__thread int per_thread = 8;
__thread char odd_one __attribute__((aligned(32))) = 'z';
int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
int zeros[50] = {1, 2};
int many[300];
int huge[270000];
char padded[32] = "pad";
char long_text[300];
const char *awkward = "tab\t \"quoted\" \033[2J \377 é";
const wchar_t *wide = L"wide";
struct packet packet = {2, {7, 8}};
struct node ring = {1, &ring, {0x01020304}, {5, 6}, "ring"};
struct hidden *opaque;

APART void stop_here(void) { __asm__ volatile("" ::: "memory"); }

APART int twice(int number) { return 2 * number + seed; }

APART void kinds(int count, const char *text, point corner) {
    static int calls = 40;
    signed char tiny = -5;
    unsigned char byte = 200;
    char letter = '\n';
    uint8_t small = 65;
    short half = -300;
    unsigned big = 4000000000u;
    long long least = INT64_MIN;
    __int128 vast = -((__int128)1 << 100);
    bool yes = true;
    float third = 1.0f / 3;
    double real = -2.5e-7;
    long double precise = 1.25L;
    double complex turned = 1.5 + 2 * I;
    enum colour colour = BLUE, stray = 3, below = BELOW;
    enum flags mode = READ | RUN, strange = WRITE | 8;
    struct bits bits = {5, -7, true, 0xfedcba9876, WRITE};
    struct node tail = {2, 0, {7}, {1, 2}, "tail"}, head = {1, &tail, {9}, {3, 4}, "12345678"};
    int (*function)(int) = twice;
    int *cell = &grid[1][1], (*row)[3] = grid;
    void *nothing = 0;
    lanes vector = {1, 2, 3, 4};
    int sized[count];
    for (int index = 0; index < count; index++) sized[index] = index * index;
    calls++;
    KEEP(tiny); KEEP(byte); KEEP(letter); KEEP(small); KEEP(half); KEEP(big); KEEP(least);
    KEEP(vast); KEEP(yes); KEEP(third); KEEP(real); KEEP(precise); KEEP(turned); KEEP(colour);
    KEEP(stray); KEEP(below); KEEP(mode); KEEP(strange); KEEP(bits); KEEP(head); KEEP(function);
    KEEP(cell); KEEP(row); KEEP(nothing); KEEP(vector); KEEP(sized); KEEP(calls); KEEP(count);
    KEEP(text); KEEP(corner);
    {
        int half = 11;
        KEEP(half);
        stop_here();
        KEEP(half);
    }
    KEEP(sized); KEEP(count); KEEP(text);
}

static inline __attribute__((always_inline)) int inlined(const point *through, int extra) {
    int sum = through->x + through->y + extra;
    kinds(through->x, "text", *through);
    return sum;
}

// Optimised, it keeps `kept` in a register that its callee saves.
APART int in_registers(int kept, double scale) {
    point split = {kept + 1, kept * 7};
    const int constant = -42;
    int result = inlined(&split, constant);
    return result * kept + (int)scale;
}

// Optimised, only its caller still knows `gone`.
APART int forgets(int gone, long also) {
    int result = in_registers(gone, also);
    return result + seed;
}

// Its caller's account of the call is about another function.
APART int jumps(int before) { return forgets(before - 97, 6); }

APART int passes(int first) { return jumps(100) + first; }

APART double stepped(int count, double step, point start, long double fine, float gain) {
    double total = 0;
    unsigned char wrapped = count * 90;
    for (int index = 0; index < count; index++) {
        point moved = {start.x + index, start.y - index};
        long product = (long)moved.x * moved.y;
        float scaled = gain * index;
        total += twice(product >> 1) * step + scaled + wrapped / 3;
    }
    return total + fine;
}

APART int remembers(int passed, long other) { return passes(seed) + seed; }

int main(void) {
    for (int index = 0; index < 300; index++) many[index] = index, long_text[index] = 'a' + index % 26;
    long_text[299] = 0;
    huge[269000] = 4;
    copied = 23;
    per_thread += seed;
    opaque = open_hidden();
    ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "use_plugin"))();
    int (*volatile call)(int, long) = remembers;
    int result = seed ? remembers(1234, -5) : call(0, 0);
    return stepped(seed, seed / 2.0, (point){seed, -9}, seed, seed * 0.5f) == result;
}
