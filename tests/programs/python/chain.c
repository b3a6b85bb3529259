/* Two native functions that call back into Python. */
int native_outer(int (*callback)(void))
{
    return callback() + 1;
}

int native_inner(int (*callback)(void))
{
    return callback() + 2;
}
