"""GitHub's REST and GraphQL APIs, and the token for them."""
