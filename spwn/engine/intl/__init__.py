"""This package is the Python half of `runtime/intl/`. It formats and compares with ICU, the library that Node uses.

The JavaScript half checks the options. The functions here run on the sandbox's own thread.
"""
