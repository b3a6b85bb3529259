/* The entry-point programs say what each call should look like in a trace. */
#include "runtime.h"

#define EXPECT(api, rest) fprintf(stderr, "expect %s %s\n", api, rest)
#define STREAM ((void *)0x7f0012345678)
#define STREAM_TEXT "139638282147448"
/* Every number is a different prime, so that none can be taken for another. */
#define PRIMES 2, 3, 5, 7, 11, 13
#define PRIMES_TEXT "[2,3,5] [7,11,13] 17 " STREAM_TEXT

#ifdef NO_DEVICE
#define NAMED(name) "null"
#else
#define NAMED(name) name
#endif
