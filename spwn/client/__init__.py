"""Reaches the server from another process: the CLI's transport, and the public Python client.

Every command imports this package, so keep its imports light.
"""
