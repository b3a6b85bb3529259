/* A program lists its calls, says `ready`, and waits while a test dry-runs them. Only then does it
 * make them and print what they gave, so that lazy binding has resolved nothing beforehand.
 */
#pragma once
#include "../runtime.h"
#include <stdint.h>

static _Alignas(16) unsigned char output[10000];
static int for_real;
static uint64_t random_state;

/* Edge cases as often as not. */
HELPER uint64_t random_number(void)
{
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    uint64_t bits = random_state ^ random_state >> 29, edge = 1ull << ((8 << (bits >> 8) % 4) - 1);
    uint64_t kinds[] = {bits, ~bits, bits * bits, bits >> 58, edge, edge - 1, -edge, -(bits >> 62)};
    return kinds[random_state >> 61];
}

/* Only `result_bits` of the result count, and `output_bytes` of `output`. */
static void call(const char *label, void *function, int result_bits, size_t output_bytes, const uint64_t a[9])
{
    if (!for_real) {
        printf("{\"label\":\"%s\",\"function\":%lu,\"result_bits\":%d,\"output\":%lu,\"output_bytes\":%zu,\"arguments\":[",
               label, (uintptr_t)function, result_bits, (uintptr_t)output, output_bytes);
        for (int index = 0; index < 9; index++)
            printf("%lu%s", a[index], index < 8 ? "," : "]}\n");
        return;
    }
    uint64_t result = ((uint64_t(*)(uint64_t, ...))function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8]);
    printf("gave %lx ", result & UINT64_MAX >> (64 - result_bits));
    for (size_t index = 0; index < output_bytes; index++)
        printf("%02x", ((volatile unsigned char *)output)[index]), output[index] = 0;
    puts("");
}

#define WORD(pointer) ((uintptr_t)(pointer))
#define CALL(function, result_bits, output_bytes, ...) \
    call(#function, (void *)function, result_bits, output_bytes, (uint64_t[9]){__VA_ARGS__})

HELPER int list_and_make(void (*calls)(void))
{
    calls();
    say("ready");
    read_line();
    for_real = 1, random_state = 0;
    calls();
    return 0;
}
