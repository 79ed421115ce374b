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
        schedule TEXT,
        next_at INTEGER,
        PRIMARY KEY (project, workflow)
    );
    CREATE TABLE texts (
        digest TEXT PRIMARY KEY,
        text TEXT NOT NULL,
        is_manifest INTEGER NOT NULL
    );
    CREATE INDEX manifests ON texts (digest) WHERE is_manifest;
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
        restarts INTEGER NOT NULL,
        failures INTEGER NOT NULL,
        waits TEXT NOT NULL,
        wake_at INTEGER,
        result TEXT NOT NULL,
        error TEXT,
        error_code TEXT,
        started_at INTEGER NOT NULL,
        ended_at INTEGER,
        UNIQUE (project, workflow, id)
    );
    CREATE INDEX runs_of_project ON runs (project, number);
    CREATE INDEX runs_of_workflow ON runs (project, workflow, number);
    CREATE INDEX runs_live ON runs (number) WHERE ended_at IS NULL AND status != 'parked';
    CREATE INDEX runs_open ON runs (project, workflow) WHERE ended_at IS NULL;
    CREATE INDEX runs_by_wake ON runs (wake_at) WHERE wake_at NOT NULL;
    CREATE INDEX runs_by_end ON runs (ended_at) WHERE ended_at NOT NULL;
    CREATE INDEX runs_by_code ON runs (code);
    CREATE TABLE journal (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        name TEXT NOT NULL,
        kind TEXT NOT NULL,
        value TEXT,
        place INTEGER PRIMARY KEY, -- moved to the end when the entry ends, so it is the order of ending
        deadline INTEGER,
        started_at INTEGER NOT NULL,
        ended_at INTEGER,
        UNIQUE (run, name)
    );
    CREATE TABLE events (
        number INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        id TEXT NOT NULL,
        name TEXT NOT NULL,
        data TEXT NOT NULL,
        source TEXT,
        at INTEGER NOT NULL,
        taken_by TEXT,
        UNIQUE (run, id)
    );
    CREATE INDEX events_not_taken ON events (run, number) WHERE taken_by IS NULL;
    CREATE TABLE inbox (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        project TEXT NOT NULL,
        kind TEXT NOT NULL,
        run INTEGER REFERENCES runs ON DELETE CASCADE,
        name TEXT,
        text TEXT NOT NULL,
        options TEXT NOT NULL,
        answer_schema TEXT,
        at INTEGER NOT NULL,
        deadline INTEGER,
        closed_at INTEGER,
        answer TEXT
    );
    CREATE INDEX inbox_of_run ON inbox (run);
    CREATE INDEX inbox_open ON inbox (project, number) WHERE closed_at IS NULL;
    CREATE INDEX inbox_blocked ON inbox (kind) WHERE closed_at IS NULL;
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
    """
    ALTER TABLE sessions ADD COLUMN tuning TEXT;
    ALTER TABLE turns ADD COLUMN checks TEXT;
    ALTER TABLE turns ADD COLUMN run INTEGER;
    ALTER TABLE turns ADD COLUMN started_at INTEGER;
    ALTER TABLE turns ADD COLUMN ended_at INTEGER;
    CREATE INDEX turns_of_run ON turns (run);
    CREATE INDEX sessions_of_run ON sessions (run);
    """,
    """
    CREATE TABLE attempts (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        attempt INTEGER NOT NULL,
        cause TEXT NOT NULL,
        started_at INTEGER NOT NULL,
        ended_at INTEGER,
        outcome TEXT,
        PRIMARY KEY (run, attempt)
    );
    CREATE INDEX events_by_name ON events (run, name, number) WHERE taken_by IS NULL;
    """,
    """
    ALTER TABLE runs ADD COLUMN variables TEXT;
    ALTER TABLE runs ADD COLUMN branch TEXT;
    ALTER TABLE runs ADD COLUMN resumed_at INTEGER;
    CREATE INDEX runs_by_variables ON runs (variables) WHERE ended_at IS NULL OR status = 'stuck';
    ALTER TABLE autostarts ADD COLUMN variables TEXT;
    ALTER TABLE autostarts ADD COLUMN branch TEXT;
    ALTER TABLE autostarts ADD COLUMN stopped INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE turns ADD COLUMN variables TEXT;
    ALTER TABLE turns ADD COLUMN on_resume TEXT;
    ALTER TABLE turns ADD COLUMN prompt_digest TEXT;
    CREATE INDEX turns_by_variables ON turns (variables) WHERE phase != 'ended';
    ALTER TABLE spending ADD COLUMN turn_usd REAL;
    ALTER TABLE spending ADD COLUMN turn_tokens INTEGER;
    ALTER TABLE inbox ADD COLUMN trouble TEXT;
    CREATE UNIQUE INDEX inbox_troubles ON inbox (project, trouble) WHERE trouble NOT NULL;
    CREATE TABLE pauses (
        agent TEXT PRIMARY KEY,
        until INTEGER NOT NULL
    );
    """,
    """
    ALTER TABLE projects ADD COLUMN identity TEXT;
    ALTER TABLE projects ADD COLUMN inode TEXT;
    CREATE INDEX projects_by_identity ON projects (identity);
    ALTER TABLE sessions ADD COLUMN subfolder TEXT NOT NULL DEFAULT '';
    ALTER TABLE sessions ADD COLUMN upstream_commit TEXT;
    ALTER TABLE sessions ADD COLUMN consent_commit TEXT;
    ALTER TABLE sessions ADD COLUMN landed TEXT;
    ALTER TABLE sessions ADD COLUMN secrets TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE runs ADD COLUMN fatal_turn TEXT;
    CREATE TABLE deleted_sessions (
        id TEXT PRIMARY KEY,
        project TEXT NOT NULL,
        session TEXT NOT NULL,
        commit_id TEXT,
        deleted_at INTEGER NOT NULL
    );
    """,
    """
    CREATE TABLE secrets (
        fingerprint TEXT PRIMARY KEY,
        mask TEXT NOT NULL
    );
    ALTER TABLE sessions ADD COLUMN variables TEXT;
    CREATE INDEX sessions_by_variables ON sessions (variables) WHERE variables NOT NULL;
    ALTER TABLE sessions ADD COLUMN owner TEXT;
    CREATE INDEX sessions_by_owner ON sessions (owner, workflow, key) WHERE owner NOT NULL;
    ALTER TABLE sessions ADD COLUMN is_unchecked INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN adopted TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE sessions ADD COLUMN conversation_tokens INTEGER;
    ALTER TABLE sessions ADD COLUMN screened_commit TEXT;
    ALTER TABLE sessions ADD COLUMN confine TEXT;
    CREATE TABLE allowed_hosts (
        project TEXT NOT NULL,
        host TEXT NOT NULL,
        PRIMARY KEY (project, host)
    );
    ALTER TABLE turns ADD COLUMN refused TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE turns ADD COLUMN is_command INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE turns ADD COLUMN options TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE sessions ADD COLUMN equipment TEXT NOT NULL DEFAULT '{}';
    """,
    """
    ALTER TABLE spending ADD COLUMN descendant INTEGER;
    ALTER TABLE runs ADD COLUMN parent INTEGER;
    ALTER TABLE runs ADD COLUMN call_key TEXT;
    ALTER TABLE runs ADD COLUMN is_durable_child INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN awaits_resume INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN outcome TEXT;
    ALTER TABLE runs ADD COLUMN origin TEXT;
    CREATE INDEX runs_by_origin ON runs (origin) WHERE origin NOT NULL;
    CREATE UNIQUE INDEX runs_by_parent ON runs (parent, call_key) WHERE parent NOT NULL;
    CREATE INDEX runs_open_children ON runs (parent) WHERE parent NOT NULL AND ended_at IS NULL;
    ALTER TABLE autostarts ADD COLUMN inputs TEXT NOT NULL DEFAULT '{}';
    """,
    """
    ALTER TABLE runs ADD COLUMN held_by TEXT;
    ALTER TABLE runs ADD COLUMN is_once INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN takes_no_input INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN deadline INTEGER;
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
    ALTER TABLE autostarts ADD COLUMN is_held INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE salt AS SELECT randomblob(16) AS salt;
    ALTER TABLE spending ADD COLUMN model TEXT;
    ALTER TABLE spending ADD COLUMN ends_turn INTEGER NOT NULL DEFAULT 0;
    UPDATE spending SET ends_turn = usd IS NULL AND estimate <= 0;
    CREATE TABLE daily_spending (
        is_a_childs INTEGER NOT NULL,
        day TEXT NOT NULL,
        project TEXT NOT NULL,
        workflow TEXT NOT NULL,
        agent TEXT NOT NULL,
        model TEXT NOT NULL,
        turns INTEGER NOT NULL,
        unpriced INTEGER NOT NULL,
        tokens INTEGER,
        usd REAL,
        estimate INTEGER NOT NULL,
        turn_usd REAL,
        turn_tokens INTEGER,
        PRIMARY KEY (is_a_childs, day, project, workflow, agent, model)
    ) WITHOUT ROWID;
    CREATE INDEX daily_spending_of_workflow ON daily_spending (project, workflow, day);
    INSERT INTO daily_spending
        SELECT descendant NOT NULL, date(at / 1000, 'unixepoch', 'localtime'), project, coalesce(workflow, ''), agent,
            '', sum(ends_turn), sum(unpriced), sum(tokens), sum(usd), sum(estimate), max(turn_usd), max(turn_tokens)
        FROM spending GROUP BY 1, 2, 3, 4, 5;
    DROP INDEX spending_of_workflow;
    ALTER TABLE sessions ADD COLUMN landing TEXT;
    CREATE TRIGGER spending_of_pruned_runs AFTER DELETE ON runs BEGIN DELETE FROM spending WHERE run = OLD.number; END;
    DELETE FROM spending WHERE run IS NULL OR run NOT IN (SELECT number FROM runs);
    """,
    """
    ALTER TABLE sessions ADD COLUMN machine TEXT DEFAULT 'local';
    ALTER TABLE sessions ADD COLUMN labels TEXT NOT NULL DEFAULT '{}';
    """,
    """
    ALTER TABLE attempts ADD COLUMN failed_steps TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE sessions ADD COLUMN forked_from TEXT;
    ALTER TABLE sessions ADD COLUMN refused_hosts TEXT NOT NULL DEFAULT '[]';
    """,
]
