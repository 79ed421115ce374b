BEGIN TRANSACTION;
CREATE TABLE attempts (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        attempt INTEGER NOT NULL,
        cause TEXT NOT NULL,
        started_at INTEGER NOT NULL,
        ended_at INTEGER,
        outcome TEXT,
        PRIMARY KEY (run, attempt)
    );
INSERT INTO "attempts" VALUES(1,1,'start',1798897818758,1798897819340,'done');
INSERT INTO "attempts" VALUES(2,1,'start',1798897819376,1798897819377,'failed');
INSERT INTO "attempts" VALUES(3,1,'start',1798897819411,1798897819417,'parked');
CREATE TABLE autostarts (
        project TEXT NOT NULL,
        workflow TEXT NOT NULL,
        env TEXT NOT NULL,
        schedule TEXT,
        next_at INTEGER,
        PRIMARY KEY (project, workflow)
    );
INSERT INTO "autostarts" VALUES('<PROJECT>','leap-day','{"PATH": "<PATH>", "SPWN_AGENT": "simulated"}','{"cron": "0 0 29 2 *", "timezone": null}',1835395200000);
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
INSERT INTO "events" VALUES(1,3,'29aafe3b-4048-4dc2-b1b5-67d0c4fb3d26','go','1',NULL,1798897819410,'start');
INSERT INTO "events" VALUES(2,3,'second','go','2',NULL,1798897819468,NULL);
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
INSERT INTO "inbox" VALUES(1,'2740bfe41b','<PROJECT>','post',1,NULL,'A note','[]',NULL,1798897819338,NULL,NULL,NULL);
INSERT INTO "inbox" VALUES(2,'72304f8cc8','<PROJECT>','question',3,'approval','Go on?','["yes", "no"]',NULL,1798897819416,NULL,NULL,NULL);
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
INSERT INTO "journal" VALUES(3,'start','wait','{"name": "go", "id": "29aafe3b-4048-4dc2-b1b5-67d0c4fb3d26", "source": null, "data": 1}',2,NULL,1798897819414,1798897819414);
INSERT INTO "journal" VALUES(3,'build','step','"recorded"',3,NULL,1798897819414,1798897819415);
INSERT INTO "journal" VALUES(3,'approval','ask',NULL,4,NULL,1798897819416,NULL);
CREATE TABLE log (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        line INTEGER NOT NULL,
        at INTEGER NOT NULL,
        level TEXT NOT NULL,
        msg TEXT NOT NULL,
        PRIMARY KEY (run, line)
    );
INSERT INTO "log" VALUES(1,1,1798897819228,'info','session 4fec51da: A kept session (simulated, spwn/4fec51da)');
INSERT INTO "log" VALUES(1,2,1798897819339,'info','né');
INSERT INTO "log" VALUES(2,1,1798897819377,'error','Error: It broke
    at default (.spwn/workflows/failed.js:6:11)');
INSERT INTO "log" VALUES(3,1,1798897819415,'debug','step build took 1 ms');
INSERT INTO "log" VALUES(3,2,1798897819417,'debug','parked until an answer to "Go on?" (approval)');
CREATE TABLE messages (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        position INTEGER NOT NULL,
        message TEXT NOT NULL,
        PRIMARY KEY (session, position)
    );
INSERT INTO "messages" VALUES('4fec51da-8323-4477-9b27-13f6c5b6a8fe',0,'{"uuid": "8cda6a82-745f-4981-8613-ea72957556df", "parentUuid": null, "role": "user", "timestamp": "2027-01-02T13:50:19.312+00:00", "model": null, "blocks": [{"kind": "text", "text": "write a.txt 1; spend 7 tokens; spend $0.5; say 42;\n\nEnd your reply with your answer, as JSON in a code fence. It must fit this JSON Schema:\n\n{\n  \"type\": \"integer\"\n}", "name": null, "isError": false, "id": null}]}');
INSERT INTO "messages" VALUES('4fec51da-8323-4477-9b27-13f6c5b6a8fe',1,'{"uuid": "51f979f1-76af-40bd-aa59-9eb5a4efe3a0", "parentUuid": "8cda6a82-745f-4981-8613-ea72957556df", "role": "assistant", "timestamp": "2027-01-02T13:50:19.317+00:00", "model": "simulated", "blocks": [{"kind": "toolUse", "text": "Write a.txt", "name": "Write", "isError": false, "id": "c2966498-d6ec-477d-8175-68e90a00d1ad"}]}');
INSERT INTO "messages" VALUES('4fec51da-8323-4477-9b27-13f6c5b6a8fe',2,'{"uuid": "82561daa-56ed-4bf1-8460-0e00e431a44e", "parentUuid": "51f979f1-76af-40bd-aa59-9eb5a4efe3a0", "role": "user", "timestamp": "2027-01-02T13:50:19.317+00:00", "model": null, "blocks": [{"kind": "toolResult", "text": "written", "name": "Write", "isError": false, "id": "c2966498-d6ec-477d-8175-68e90a00d1ad"}]}');
INSERT INTO "messages" VALUES('4fec51da-8323-4477-9b27-13f6c5b6a8fe',3,'{"uuid": "cc70f990-f5a3-4f68-b3d3-fb93a0c2f724", "parentUuid": "82561daa-56ed-4bf1-8460-0e00e431a44e", "role": "assistant", "timestamp": "2027-01-02T13:50:19.317+00:00", "model": "simulated", "blocks": [{"kind": "text", "text": "42", "name": null, "isError": false, "id": null}]}');
CREATE TABLE projects (
        id TEXT PRIMARY KEY,
        dir TEXT NOT NULL,
        allowed INTEGER NOT NULL
    );
INSERT INTO "projects" VALUES('<PROJECT>','<SCRATCH>/my répo',1);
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
INSERT INTO "runs" VALUES(1,'<PROJECT>','plain','3e3964b2','plain.js','865c519fe712fc6bc683f018a0f4c45fb8ee8dc4ba1100f627f3159ba2720411','{}','{}','{"PATH": "<PATH>", "SPWN_AGENT": "simulated"}','finished',1,0,0,'[]',NULL,'{"done":true}',NULL,NULL,1798897818755,1798897819340);
INSERT INTO "runs" VALUES(2,'<PROJECT>','failed','907f565a','failed.js','dfb0f7c83ad98392d55833e52f4494729594dc5b351dac7b70e9c2d6752a4944','{}','{}','{"PATH": "<PATH>", "SPWN_AGENT": "simulated"}','failed',1,0,0,'[]',NULL,'null','Error: It broke
    at default (.spwn/workflows/failed.js:6:11)',NULL,1798897819375,1798897819377);
INSERT INTO "runs" VALUES(3,'<PROJECT>','parked','r1','parked.js','5aa517c81022c859890e7c9b61ff2d3970f3922d101b671736a07a567167928e','{"events": {"go": {}}, "starts": ["go"]}','{}','{"PATH": "<PATH>", "SPWN_AGENT": "simulated"}','parked',1,0,0,'[{"name": "approval", "events": [], "question": "Go on?", "deadline": null}]',NULL,'null',NULL,NULL,1798897819410,NULL);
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
        created_at INTEGER NOT NULL, tuning TEXT,
        UNIQUE (project, workflow, key)
    );
INSERT INTO "sessions" VALUES('4fec51da-8323-4477-9b27-13f6c5b6a8fe','<PROJECT>','plain','kept',1,'A kept session','simulated',NULL,NULL,0,'<SCRATCH>/spwn home/worktrees/<PROJECT>/4fec51da','spwn/4fec51da','main','641a29693c41f8948f4d94e2c88819d172454054','open','c2c61889-2e68-48d8-b7f0-64bdc0a397bc',0.5,'',1,1798897818767,NULL);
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
INSERT INTO "spending" VALUES('<PROJECT>','plain',1,'simulated',1798897819317,NULL,0.5,0,0);
INSERT INTO "spending" VALUES('<PROJECT>','plain',1,'simulated',1798897819318,7,NULL,0,0);
CREATE TABLE state (
        project TEXT NOT NULL,
        workflow TEXT NOT NULL,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (project, workflow, key)
    );
INSERT INTO "state" VALUES('<PROJECT>','plain','café','{"seen":[1,2]}');
CREATE TABLE texts (
        digest TEXT PRIMARY KEY,
        text TEXT NOT NULL,
        is_manifest INTEGER NOT NULL
    );
INSERT INTO "texts" VALUES('de228fd3106ff412c2992390b4c071b8f56d12d531017ca61a4a78d5694c87fc','export const meta = {};
const failure = async (call) => {
  try { return { unexpected: (await call()) ?? null }; } catch (e) { return { ...e, message: e.message }; }
};
export default async function (spwn, inputs) {

        spwn.state.set("café", { seen: [1, 2] });
        const session = await spwn.sessions.ensure({ key: "kept", title: "A kept session" });
        await session.prompt("write a.txt 1; spend 7 tokens; spend $0.5; say 42;", { key: "first", schema: { type: "integer" } });
        await session.markReady();
        await spwn.post("A note");
        spwn.log("né");
        return { done: true };

}',0);
INSERT INTO "texts" VALUES('865c519fe712fc6bc683f018a0f4c45fb8ee8dc4ba1100f627f3159ba2720411','{"plain.js": ["de228fd3106ff412c2992390b4c071b8f56d12d531017ca61a4a78d5694c87fc", null, null]}',1);
INSERT INTO "texts" VALUES('141014b4a701c32ebd4c39f8d7ca216d660c4ce7542534e5cc3226bab5efbe06','export const meta = {};
const failure = async (call) => {
  try { return { unexpected: (await call()) ?? null }; } catch (e) { return { ...e, message: e.message }; }
};
export default async function (spwn, inputs) {
throw new Error(''It broke'')
}',0);
INSERT INTO "texts" VALUES('dfb0f7c83ad98392d55833e52f4494729594dc5b351dac7b70e9c2d6752a4944','{"failed.js": ["141014b4a701c32ebd4c39f8d7ca216d660c4ce7542534e5cc3226bab5efbe06", null, null], "plain.js": ["de228fd3106ff412c2992390b4c071b8f56d12d531017ca61a4a78d5694c87fc", null, null]}',1);
INSERT INTO "texts" VALUES('6e4d7ae99e5d1867c42fa5e7aa188d70adf0cf19f47fc360aa48acaa477fa2c4','export const meta = {"events": {"go": {}}, "starts": ["go"]};
const failure = async (call) => {
  try { return { unexpected: (await call()) ?? null }; } catch (e) { return { ...e, message: e.message }; }
};
export default async function (spwn, inputs) {

        const { data } = await spwn.wait("start"), built = await spwn.step("build", () => "recorded");
        const answer = await spwn.ask("approval", "Go on?", { options: ["yes", "no"] });
        return [data, built, answer, (await spwn.wait("kept for later")).data];

}',0);
INSERT INTO "texts" VALUES('5aa517c81022c859890e7c9b61ff2d3970f3922d101b671736a07a567167928e','{"failed.js": ["141014b4a701c32ebd4c39f8d7ca216d660c4ce7542534e5cc3226bab5efbe06", null, null], "parked.js": ["6e4d7ae99e5d1867c42fa5e7aa188d70adf0cf19f47fc360aa48acaa477fa2c4", null, null], "plain.js": ["de228fd3106ff412c2992390b4c071b8f56d12d531017ca61a4a78d5694c87fc", null, null]}',1);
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
        collected INTEGER NOT NULL, checks TEXT, run INTEGER, started_at INTEGER, ended_at INTEGER,
        UNIQUE (session, position),
        UNIQUE (session, key)
    );
INSERT INTO "turns" VALUES('8cda6a82-745f-4981-8613-ea72957556df','4fec51da-8323-4477-9b27-13f6c5b6a8fe',0,'first','write a.txt 1; spend 7 tokens; spend $0.5; say 42;

End your reply with your answer, as JSON in a code fence. It must fit this JSON Schema:

{
  "type": "integer"
}','ended','42',0,'6718a2bee9fd7bd0c3bcc42b4b2723c497cd1f01','[]',7,0.5,NULL,NULL,1,'{"schema": {"type": "integer"}, "verify": null, "recovery": null, "attempts": [{"attempt": 1, "mode": "run", "status": "completed", "resumes": 0, "failureClass": null, "error": null, "waitedOut": false, "report": {"items": [{"kind": "schema", "repo": null, "path": null, "command": null, "cwd": null, "ok": true, "fault": false, "details": "it fits"}]}, "startedAt": 1798897819312, "completedAt": 1798897819331}], "baselines": {"<SCRATCH>/spwn home/worktrees/<PROJECT>/4fec51da": {"head": "641a29693c41f8948f4d94e2c88819d172454054", "dirty": {}, "ignored": [], "writtenByChecks": []}}, "answer": [42]}',1,1798897819291,1798897819331);
CREATE INDEX manifests ON texts (digest) WHERE is_manifest;
CREATE INDEX runs_of_project ON runs (project, number);
CREATE INDEX runs_of_workflow ON runs (project, workflow, number);
CREATE INDEX runs_live ON runs (number) WHERE ended_at IS NULL AND status != 'parked';
CREATE INDEX runs_open ON runs (project, workflow) WHERE ended_at IS NULL;
CREATE INDEX runs_by_wake ON runs (wake_at) WHERE wake_at NOT NULL;
CREATE INDEX runs_by_end ON runs (ended_at) WHERE ended_at NOT NULL;
CREATE INDEX runs_by_code ON runs (code);
CREATE INDEX events_not_taken ON events (run, number) WHERE taken_by IS NULL;
CREATE INDEX inbox_of_run ON inbox (run);
CREATE INDEX inbox_open ON inbox (project, number) WHERE closed_at IS NULL;
CREATE INDEX inbox_blocked ON inbox (kind) WHERE closed_at IS NULL;
CREATE INDEX spending_of_run ON spending (run);
CREATE INDEX spending_of_workflow ON spending (project, workflow, at);
CREATE INDEX turns_of_run ON turns (run);
CREATE INDEX sessions_of_run ON sessions (run);
CREATE INDEX events_by_name ON events (run, name, number) WHERE taken_by IS NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',3);
INSERT INTO "sqlite_sequence" VALUES('inbox',2);
COMMIT;
PRAGMA user_version = 3;
