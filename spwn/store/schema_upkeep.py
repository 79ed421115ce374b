SQL = """
    ALTER TABLE autostarts ADD COLUMN is_held INTEGER NOT NULL DEFAULT 0;
"""
