/* A program that has its interpreter in libpython, and its own copies of some of its variables. */
int Py_BytesMain(int, char **);
extern char _PyRuntime[], PyCode_Type[];

char *volatile copied;

int main(int argc, char **argv)
{
    copied = _PyRuntime;
    copied = PyCode_Type;
    return Py_BytesMain(argc, argv);
}
