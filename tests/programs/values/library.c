// A shared library with variables of its own, and the definition of an opaque type.

struct hidden {
    int secret;
    double weight;
};

// The program refers to it, and so has the copy that counts.
int copied = 1;
int only_in_library = 17;
__thread long library_local = 5;
static struct hidden the_hidden = {77, 0.5};

struct hidden *open_hidden(void) {
    library_local += only_in_library;
    return &the_hidden;
}
