// A function whose version the loader chooses, with glibc's names.

int __count_plain(void) { return 1; }
int __count_wide(void) { return 2; }
int __count_chk_plain(void) { return 3; }

static int (*choose(void))(void) { return __count_wide; }
int count(void) __attribute__((ifunc("choose")));

int main(void) { return count(); }
