// Code from another file than its caller's.
extern volatile int sink;
void park(void);

static inline __attribute__((always_inline)) void innermost(int n) {
    sink ^= n & 1;
    park();
    sink ^= n & 2;
}
