// Optimised by gcc, `keeps` leaves its arguments in their registers while `stop_here` runs.

#define APART __attribute__((noinline))

volatile long seed = 3;

APART void stop_here(void) { __asm__ volatile("" ::: "memory"); }

APART long keeps(long whole, double real) {
    stop_here();
    return whole * seed + (long)real;
}

APART long loses(long lost) { return keeps(lost * 5, seed + 0.5) + seed; }

int main(void) { return loses(seed) == 0; }
