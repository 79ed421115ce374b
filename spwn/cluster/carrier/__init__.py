"""Carries what has changed in some folders to their copies on another machine.

An agent can put anything in those folders, so this runs inside their sandbox, at both ends. It imports little, since
four are started for each turn.

Each end keeps the stamps that its files had when the two were last in step. So each knows its own changes, and a change
at one end leaves those at the other alone. The sender's output is a series of records, some followed by a file's
content. It notes them as delivered only when its input says so.
"""
