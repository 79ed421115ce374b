"""Says which topics of `Changes` a write to each table touches, so that the panel knows what to read again.

Triggers report them, so no query can forget to. They are temporary, and so are no part of the stored schema.
"""

from spwn.store.database import Connection

_TOPICS = {
    "projects": "'projects', 'workflows'",
    "autostarts": "'workflows'",
    "runs": "'runs', 'run:' || ROW.number, 'run:' || ROW.parent",
    "attempts": "'run:' || ROW.run",
    "journal": "'run:' || ROW.run",
    "spending": "'run:' || ROW.run",
    "daily_spending": "'spending'",
    "inbox": "'inbox'",
    "sessions": "'sessions', 'session:' || ROW.id, 'run:' || ROW.run",
    "turns": "'run:' || ROW.run",
    "messages": "'session:' || ROW.session",
}


def add_triggers(db: Connection) -> None:
    for table, topics in _TOPICS.items():
        for event, row in (("INSERT", "NEW"), ("UPDATE", "NEW"), ("DELETE", "OLD")):
            trigger = f"CREATE TEMP TRIGGER IF NOT EXISTS {table}_{event} AFTER {event} ON {table}"
            db.execute(f"{trigger} BEGIN SELECT changed({topics.replace('ROW', row)}); END")
