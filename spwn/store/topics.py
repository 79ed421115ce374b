"""This module has temporary triggers report each write to `Changes`, so that no write can forget to."""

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
