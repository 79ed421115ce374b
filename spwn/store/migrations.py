"""The schema. Append only: a store's `user_version` counts the migrations that it has had."""

MIGRATIONS = [
    """
    CREATE TABLE projects (
        id TEXT PRIMARY KEY,
        dir TEXT NOT NULL,
        allowed INTEGER NOT NULL
    );
    CREATE TABLE autostarts (
        project TEXT NOT NULL,
        workflow TEXT NOT NULL,
        env TEXT NOT NULL,
        PRIMARY KEY (project, workflow)
    );
    CREATE TABLE texts (
        digest TEXT PRIMARY KEY,
        text TEXT NOT NULL
    );
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        project TEXT NOT NULL,
        workflow TEXT NOT NULL,
        id TEXT NOT NULL,
        file TEXT NOT NULL,
        code TEXT NOT NULL REFERENCES texts,
        meta TEXT NOT NULL,
        inputs TEXT NOT NULL,
        env TEXT NOT NULL,
        status TEXT NOT NULL,
        attempt INTEGER NOT NULL,
        result TEXT NOT NULL,
        error TEXT,
        error_code TEXT,
        started_at INTEGER NOT NULL,
        ended_at INTEGER,
        UNIQUE (project, workflow, id)
    );
    CREATE INDEX runs_of_project ON runs (project, number);
    CREATE INDEX runs_of_workflow ON runs (project, workflow, number);
    CREATE INDEX runs_not_ended ON runs (number) WHERE ended_at IS NULL;
    CREATE TABLE log (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        line INTEGER NOT NULL,
        at INTEGER NOT NULL,
        level TEXT NOT NULL,
        msg TEXT NOT NULL,
        PRIMARY KEY (run, line)
    );
    CREATE TABLE state (
        project TEXT NOT NULL,
        workflow TEXT NOT NULL,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (project, workflow, key)
    );
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        project TEXT NOT NULL,
        workflow TEXT,
        key TEXT,
        run INTEGER,
        title TEXT NOT NULL,
        agent TEXT NOT NULL,
        mode TEXT,
        model TEXT,
        headless INTEGER NOT NULL,
        cwd TEXT NOT NULL,
        branch TEXT,
        base_branch TEXT,
        base_commit TEXT,
        phase TEXT NOT NULL,
        conversation TEXT,
        conversation_usd REAL NOT NULL,
        draft TEXT NOT NULL,
        ready INTEGER NOT NULL,
        created_at INTEGER NOT NULL,
        UNIQUE (project, workflow, key)
    );
    CREATE TABLE turns (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        position INTEGER NOT NULL,
        key TEXT,
        prompt TEXT NOT NULL,
        phase TEXT NOT NULL,
        text TEXT,
        interrupted INTEGER NOT NULL,
        commit_id TEXT,
        held_back TEXT NOT NULL,
        tokens INTEGER,
        usd REAL,
        error TEXT,
        again TEXT,
        collected INTEGER NOT NULL,
        UNIQUE (session, position),
        UNIQUE (session, key)
    );
    CREATE TABLE messages (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        position INTEGER NOT NULL,
        message TEXT NOT NULL,
        PRIMARY KEY (session, position)
    );
    CREATE TABLE spending (
        project TEXT NOT NULL,
        workflow TEXT,
        run INTEGER,
        agent TEXT NOT NULL,
        at INTEGER NOT NULL,
        tokens INTEGER,
        usd REAL,
        estimate INTEGER NOT NULL,
        unpriced INTEGER NOT NULL
    );
    CREATE INDEX spending_of_run ON spending (run);
    CREATE INDEX spending_of_workflow ON spending (project, workflow, at);
    """,
]
