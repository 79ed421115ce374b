"""Keeps `SPWN_HOME` from growing, backs it up and restores it."""
