"""This package runs prompt packets: folders of prompts with contracts, taken in turn in a person's own checkouts."""
