"""Derives the OpenAPI document, the table of routes and the data types from the operations' declarations."""
