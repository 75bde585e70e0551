/* Has the symbols by which a CPython and its version are known, and nothing else of one. */
#ifdef VERSION
const unsigned long Py_Version = VERSION;
#endif

#ifdef FREE_THREADED
void _Py_DecRefShared(void)
{
}
#endif

void PyEval_EvalCode(void)
{
}

int main(void)
{
    return 0;
}
