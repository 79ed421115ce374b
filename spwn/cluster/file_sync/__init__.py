"""A small rsync: copies what has changed in some folders to their copies on another machine.

An agent can put anything in those folders, so this runs as a program inside their sandbox, at both ends. It imports
little, since four such processes start for each turn.

Each end saves the stamps (mode, size and times) that its files had at the last sync. So each knows its own changes, and
a sync in one direction leaves the other end's changes alone. The sender writes a series of records, some followed by a
file's content. It saves its new stamps only once its input confirms the delivery.
"""
