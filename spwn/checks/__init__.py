"""Proof that work is done: contracts, typed answers, and the loop that sends what failed back to the agent."""
