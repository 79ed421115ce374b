"""The part of the schema for notifications and webhooks."""

SQL = """
    ALTER TABLE inbox ADD COLUMN is_from_handler INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE recipients (
        id TEXT PRIMARY KEY,
        left_after INTEGER -- the last inbox item before it was taken out of the settings, or null while it is in them
    );
    INSERT INTO recipients VALUES ('hooks', NULL);
    CREATE TABLE deliveries (
        item INTEGER NOT NULL REFERENCES inbox ON DELETE CASCADE,
        recipient TEXT NOT NULL,
        failures INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (item, recipient)
    );
    CREATE INDEX deliveries_in_order ON deliveries (recipient, failures, item);
    CREATE TRIGGER owe_deliveries AFTER INSERT ON inbox BEGIN
        INSERT INTO deliveries (item, recipient) SELECT NEW.number, id FROM recipients WHERE left_after IS NULL;
    END;
    CREATE INDEX events_from_webhooks ON events (id) WHERE source IN ('webhook', 'github');
"""
