"""This package runs untrusted code in worker processes.

A worker process is given no secrets and, unlike a thread, it can be killed.
"""
