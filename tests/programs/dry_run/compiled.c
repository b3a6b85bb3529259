/* Ordinary C, for the compiler to turn into whatever it likes. */
#include "calls.h"
#include <errno.h>
#include <pthread.h>
#include <time.h>

static __thread uint64_t of_this_thread;
static pthread_key_t key;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static const char *volatile words[] = {"", "matmul", "matmul_tiled", "relu", "a name of more than sixteen bytes"};

static uint64_t nine_arguments(uint64_t a, int b, short c, char d, unsigned e, long f, long g, int h, uint8_t i)
{
    unsigned __int128 wide = (unsigned __int128)a * f >> (i & 127);
    return wide / (e | 1) + b % 7 + c / 3 + d * g + (h < 0 ? -(long)h : h) + __builtin_popcountl(a) + __builtin_ctzl(f | 256);
}

static uint64_t choose(uint64_t which, uint64_t a, uint64_t b)
{
    switch (which % 7) {
    case 0: return a << (b & 63) | a >> (-b & 63);
    case 1: return __builtin_bswap64(a);
    case 2: return __builtin_add_overflow((int)a, (int)b, (int *)output);
    case 3: return (a > b) & ((int)a < (int)b);
    case 4: return __builtin_clzl(a | 1);
    case 5: return which > 100 ? choose(which / 3, b, a) + 1 : 5;
    default: return (int64_t)a > (int64_t)b ? a : b;
    }
}

static uint64_t arrays(uint64_t seed)
{
    uint32_t numbers[70];
    uint64_t sum = 0;
    for (int index = 0; index < 70; index++)
        numbers[index] = seed * index + (index ^ 5);
    for (int index = 0; index < 64; index++)
        output[index] = numbers[index] >> 3, sum += (int16_t)numbers[index + 1];
    return sum;
}

struct record {
    char tag;
    unsigned small : 3, other : 9;
    uint64_t values[40];
};

__attribute__((noipa)) static uint64_t read_record(struct record record)
{
    return record.tag + record.small * record.other + record.values[record.small];
}

static uint64_t partly_defined(uint64_t a)
{
    struct record record;
    record.tag = a, record.small = a >> 8, record.other = a >> 11;
    record.values[record.small] = a;
    return read_record(record);
}

static uint64_t strings(uint64_t a, uint64_t b)
{
    const char *first = words[a % 5], *second = words[b % 5];
    char local[48], *copy = calloc(1, 40);
    strncpy(local, first, 40 + b % 8);
    copy = realloc(strcpy(copy, second), 100);
    memmove(copy + 1, copy, strlen(copy) + 1);
    memset(output, a, 40 + b % 20);
    memcpy(output + 3, copy, strnlen(copy, 30));
    free(copy);
    return (strcmp(local, second) > 0) + 2 * (memcmp(local, second, strlen(second)) < 0) +
           4 * !strncmp(first, second, a % 9) + 8 * !strchr(first, 'u') + 16 * !memchr(local, 'e', b % 40) +
           32 * (uintptr_t)strstr(first, second + strlen(second) / 2);
}

static uint64_t shared_state(uint64_t a)
{
    pthread_mutex_lock(&mutex);
    pthread_rwlock_rdlock(&rwlock);
    uint64_t *word = (uint64_t *)output, expected = a & 1;
    __atomic_compare_exchange_n(word, &expected, a, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    errno = __atomic_fetch_add(word, 3, __ATOMIC_SEQ_CST) + __atomic_fetch_or(word, 64, __ATOMIC_SEQ_CST);
    pthread_rwlock_unlock(&rwlock);
    pthread_mutex_unlock(&mutex);
    return errno + of_this_thread + WORD(pthread_getspecific(key)) + pthread_self() + getpid() + gettid();
}

static uint64_t log_line(uint64_t a)
{
    struct tm date = {0};
    struct timespec now;
    time_t time = a % 5000000000;
    gmtime_r(&time, &date);
    memcpy(output, &date, 48);
    clock_gettime(CLOCK_MONOTONIC, &now);
    const char *word = words[a % 5];
    return snprintf((char *)output + 48, 60, "%s: %#lx %5d %td", word, a, now.tv_sec > 0, strchrnul(word, 'u') - word) +
           WORD(strrchr(word, 'm'));
}

static uint64_t environment(void)
{
    return WORD(getenv("PATH")) + WORD(getenv("NOT_SET_BY_ANYONE"));
}

static void calls(void)
{
    for (int round = 0; round < 30; round++) {
        uint64_t r[9];
        for (int index = 0; index < 9; index++)
            r[index] = random_number();
        call("nine_arguments", nine_arguments, 64, 0, r);
        CALL(choose, 64, 4, r[0], r[1], r[2]);
        CALL(arrays, 64, 64, r[0]);
        CALL(partly_defined, 64, 0, r[0]);
        CALL(strings, 64, 64, r[0], r[1]);
        CALL(log_line, 64, 108, r[0]);
        CALL(shared_state, 64, 8, r[0]);
    }
    CALL(environment, 64, 0, 0);
}

int main(void)
{
    of_this_thread = 0x1234567;
    CHECK(pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, &key) == 0);
    return list_and_make(calls);
}
