"""Sessions. A session is an agent at work in a git worktree, taking prompts one turn at a time.

Each part of a session has one owner. `worktree.py` has the folder and its branch, `agent.py` the process and the
conversation, `turn.py` one prompt up to its commit, and `landing.py` the merge into the base. `session.py` holds the
queue of turns, `factory.py` puts the parts together, and `manager.py` finds, makes and deletes sessions.
"""
