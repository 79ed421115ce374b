"""This package calls GitHub's REST and GraphQL APIs, and finds the token for them."""
