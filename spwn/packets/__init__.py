"""Prompt packets: a folder of prompts with contracts, run one after another in a person's own checkouts."""
