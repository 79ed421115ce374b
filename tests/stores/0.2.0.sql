BEGIN TRANSACTION;
CREATE TABLE allowed_hosts (
        project TEXT NOT NULL,
        host TEXT NOT NULL,
        PRIMARY KEY (project, host)
    );
CREATE TABLE attempts (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        attempt INTEGER NOT NULL,
        cause TEXT NOT NULL,
        started_at INTEGER NOT NULL,
        ended_at INTEGER,
        outcome TEXT, failed_steps TEXT NOT NULL DEFAULT '[]',
        PRIMARY KEY (run, attempt)
    );
INSERT INTO "attempts" VALUES(1,1,'start',1799142814981,1799142815335,'done','[]');
INSERT INTO "attempts" VALUES(2,1,'start',1799142815418,1799142815424,'failed','[]');
INSERT INTO "attempts" VALUES(3,1,'start',1799142815481,1799142815517,'parked','[]');
INSERT INTO "attempts" VALUES(4,1,'start',1799142815887,1799142815977,'parked','[{"kind": "step", "name": "fail", "startedAt": 1799142815895, "endedAt": 1799142815896, "outcome": "failed", "error": "[0.6885425917907467,1799142815890,\"7fdf4874-d0b7-4656-90d0-672e7a1d5caf\"]"}]');
INSERT INTO "attempts" VALUES(5,1,'start',1799142815949,1799142816190,'done','[]');
INSERT INTO "attempts" VALUES(6,1,'start',1799142816198,1799142816205,'parked','[]');
INSERT INTO "attempts" VALUES(4,2,'wake',1799142816194,1799142816208,'parked','[]');
INSERT INTO "attempts" VALUES(7,1,'start',1799142816279,1799142816603,'done','[]');
INSERT INTO "attempts" VALUES(8,1,'start',1799142816651,1799142817434,'done','[]');
CREATE TABLE autostarts (
        project TEXT NOT NULL,
        workflow TEXT NOT NULL,
        env TEXT NOT NULL,
        schedule TEXT,
        next_at INTEGER, variables TEXT, branch TEXT, stopped INTEGER NOT NULL DEFAULT 0, inputs TEXT NOT NULL DEFAULT '{}', is_held INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (project, workflow)
    );
INSERT INTO "autostarts" VALUES('9c4182156113','leap-day','{"PATH": "<PATH>", "LANG": "C.UTF-8", "SPWN_AGENT": "simulated"}','{"cron": "0 0 29 2 *", "timezone": null}',1835395200000,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c','main',0,'{"word": "leap"}',0);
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
INSERT INTO "daily_spending" VALUES(0,'2027-01-05','9c4182156113','equipping','simulated','simulated',1,1,NULL,NULL,0,0.0,0);
INSERT INTO "daily_spending" VALUES(0,'2027-01-05','9c4182156113','landing','simulated','simulated',1,1,NULL,NULL,0,0.0,0);
INSERT INTO "daily_spending" VALUES(0,'2027-01-05','9c4182156113','plain','simulated','simulated',1,0,7,0.5,0,0.5,7);
INSERT INTO "daily_spending" VALUES(0,'2027-01-05','9c4182156113','spender','simulated','simulated',1,0,5,0.25,0,0.25,5);
INSERT INTO "daily_spending" VALUES(1,'2027-01-05','9c4182156113','parent','simulated','simulated',1,0,5,0.25,0,0.25,5);
CREATE TABLE deleted_sessions (
        id TEXT PRIMARY KEY,
        project TEXT NOT NULL,
        session TEXT NOT NULL,
        commit_id TEXT,
        deleted_at INTEGER NOT NULL
    );
INSERT INTO "deleted_sessions" VALUES('59f154ac-9055-4307-bec8-df96957cf760','9c4182156113','{"id": "59f154ac-9055-4307-bec8-df96957cf760", "project": "9c4182156113", "owner": null, "workflow": "landing", "key": null, "run": 7, "title": "Deleted", "agent": "simulated", "mode": null, "model": null, "tuning": null, "equipment": {}, "variables": null, "confine": null, "machine": "local", "labels": {}, "refused_hosts": [], "forked_from": null, "headless": false, "cwd": "<SCRATCH>/spwn home/worktrees/9c4182156113/59f154ac", "subfolder": "", "branch": "spwn/59f154ac", "base_branch": "main", "base_commit": "b2af7360b579bbbddd9a3cd96d0d28549c142520", "upstream_commit": null, "consent_commit": null, "landed": null, "landing": null, "screened_commit": "b2af7360b579bbbddd9a3cd96d0d28549c142520", "adopted": [], "secrets": {}, "phase": "open", "conversation": "9a323a50-a56b-443d-bc8b-be24a7b3d50b", "conversation_usd": 0, "conversation_tokens": 0, "draft": "", "ready": false, "is_unchecked": false, "created_at": 1799142816489}','e393e361258a1dee5ba298af442ca3ae6c17b2f4',1799142816587);
CREATE TABLE deliveries (
        item INTEGER NOT NULL REFERENCES inbox ON DELETE CASCADE,
        recipient TEXT NOT NULL,
        failures INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (item, recipient)
    );
INSERT INTO "deliveries" VALUES(1,'4ea0ed5369c58c84769a3aea4dd88897',1);
INSERT INTO "deliveries" VALUES(2,'4ea0ed5369c58c84769a3aea4dd88897',1);
INSERT INTO "deliveries" VALUES(3,'4ea0ed5369c58c84769a3aea4dd88897',0);
INSERT INTO "deliveries" VALUES(4,'4ea0ed5369c58c84769a3aea4dd88897',0);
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
INSERT INTO "events" VALUES(1,3,'8f175661-0458-4a5f-a966-0d5ba92779fd','go','1',NULL,1799142815478,'start');
INSERT INTO "events" VALUES(2,3,'second','go','2',NULL,1799142815622,NULL);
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
    , trouble TEXT, is_from_handler INTEGER NOT NULL DEFAULT 0);
INSERT INTO "inbox" VALUES(1,'b664f4ed38','9c4182156113','post',1,NULL,'A note','[]',NULL,1799142815331,NULL,NULL,NULL,NULL,0);
INSERT INTO "inbox" VALUES(2,'d469a2cfc6','9c4182156113','question',3,'approval','Go on?','["yes", "no"]',NULL,1799142815507,NULL,NULL,NULL,NULL,0);
INSERT INTO "inbox" VALUES(3,'e2a7b44d32','9c4182156113','post',4,'parent/note','A keyed note','[]',NULL,1799142815937,NULL,NULL,NULL,NULL,0);
INSERT INTO "inbox" VALUES(4,'4a9129c3ae','9c4182156113','question',6,'name','Which name?','[]',NULL,1799142816200,NULL,NULL,NULL,NULL,0);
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
INSERT INTO "journal" VALUES(3,'start','wait','{"name": "go", "id": "8f175661-0458-4a5f-a966-0d5ba92779fd", "source": null, "data": 1}',2,NULL,1799142815492,1799142815493);
INSERT INTO "journal" VALUES(3,'build','step','"recorded"',3,NULL,1799142815497,1799142815497);
INSERT INTO "journal" VALUES(3,'approval','ask',NULL,4,NULL,1799142815513,NULL);
INSERT INTO "journal" VALUES(4,'readings 2b20fc747c65e906d912fd22','readings','{"after":"","random":[["ab4fed7c7a1c4014be8d0ba8adc0c2a6797b8ebddbcf79aa967baa5c1325eb12",1]],"clock":[[1799142815890,1]],"crypto":[["2709b4d6342eed89e3dd3baf237416e091eddfd5fa66604c4e5112255fb2b112",1]]}',5,NULL,0,1799142815891);
INSERT INTO "journal" VALUES(4,'record','step','["[0.6885425917907467,1799142815890,\"7fdf4874-d0b7-4656-90d0-672e7a1d5caf\"]","***RELEASE_KEY:908b59bae4d267e4***"]',6,NULL,1799142815890,1799142815891);
INSERT INTO "journal" VALUES(4,'fail','passed','{"classes":["Error"],"shown":{"name":"Error","message":"[0.6885425917907467,1799142815890,\"7fdf4874-d0b7-4656-90d0-672e7a1d5caf\"]","stack":"Error: [0.6885425917907467,1799142815890,\"7fdf4874-d0b7-4656-90d0-672e7a1d5caf\"]\n    at <anonymous> (.spwn/workflows/parent.js:9:72)\n    at default (.spwn/workflows/parent.js:9:35)"},"fields":{},"of":"step"}',7,NULL,1799142815895,1799142815896);
INSERT INTO "journal" VALUES(4,'readings 86cf5335cb7475a35c091144','readings','{"after":"fail","timers":[[1,1]],"fired":[[1,1]]}',8,NULL,0,1799142815929);
INSERT INTO "journal" VALUES(4,'post','step','',9,NULL,1799142815928,1799142815945);
INSERT INTO "journal" VALUES(4,'call spender','wait','{"child": 5, "run": "spender/4e897fabd45e", "outcome": {"value": "spent"}}',11,NULL,1799142815946,1799142816195);
INSERT INTO "journal" VALUES(6,'name','ask',NULL,12,NULL,1799142816201,NULL);
INSERT INTO "journal" VALUES(4,'call asker','wait',NULL,13,NULL,1799142816196,NULL);
CREATE TABLE log (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        line INTEGER NOT NULL,
        at INTEGER NOT NULL,
        level TEXT NOT NULL,
        msg TEXT NOT NULL,
        PRIMARY KEY (run, line)
    );
INSERT INTO "log" VALUES(1,1,1799142815117,'info','session a2d2eb3f: A kept session (simulated, spwn/a2d2eb3f)');
INSERT INTO "log" VALUES(1,2,1799142815334,'info','né');
INSERT INTO "log" VALUES(2,1,1799142815424,'error','Error: It broke
    at default (.spwn/workflows/failed.js:6:11)');
INSERT INTO "log" VALUES(3,1,1799142815505,'debug','step build took 8 ms');
INSERT INTO "log" VALUES(3,2,1799142815517,'debug','parked until an answer to "Go on?" (approval)');
INSERT INTO "log" VALUES(4,1,1799142815915,'debug','step record took 5 ms');
INSERT INTO "log" VALUES(4,2,1799142815915,'debug','step fail failed after 10 ms');
INSERT INTO "log" VALUES(4,3,1799142815946,'debug','step post took 17 ms');
INSERT INTO "log" VALUES(4,4,1799142815949,'info','called spender/4e897fabd45e');
INSERT INTO "log" VALUES(4,5,1799142815977,'debug','parked until the end of spender/4e897fabd45e (call spender)');
INSERT INTO "log" VALUES(5,1,1799142816068,'info','session f6ba70c4: spend 5 tokens; spend $0.25; (simulated, spwn/f6ba70c4)');
INSERT INTO "log" VALUES(6,1,1799142816205,'debug','parked until an answer to "Which name?" (name)');
INSERT INTO "log" VALUES(4,6,1799142816199,'info','called asker/9e9e1c41ea31');
INSERT INTO "log" VALUES(4,7,1799142816208,'debug','parked until the end of asker/9e9e1c41ea31 (call asker)');
INSERT INTO "log" VALUES(7,1,1799142816365,'info','session 2a7ce45f: Landed (simulated, named)');
INSERT INTO "log" VALUES(7,2,1799142816538,'info','session 59f154ac: Deleted (simulated, spwn/59f154ac)');
INSERT INTO "log" VALUES(7,3,1799142816587,'info','session 59f154ac: its unmerged work is saved as refs/spwn/deleted/59f154ac');
INSERT INTO "log" VALUES(8,1,1799142817351,'info','session f05f6928: Equipped (simulated, spwn/f05f6928, confined)');
CREATE TABLE messages (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        position INTEGER NOT NULL,
        message TEXT NOT NULL,
        PRIMARY KEY (session, position)
    );
INSERT INTO "messages" VALUES('a2d2eb3f-4a7c-4de3-8fe3-afa4758ee761',0,'{"uuid": "a2ca6ddf-1149-48e9-aa88-975428dde4da", "parentUuid": null, "role": "user", "timestamp": "2027-01-05T09:53:35.246+00:00", "model": null, "blocks": [{"kind": "text", "text": "write a.txt 1; spend 7 tokens; spend $0.5; say 42;\n\nEnd your reply with your answer, as JSON in a code fence. It must fit this JSON Schema:\n\n{\n  \"type\": \"integer\"\n}", "name": null, "isError": false, "id": null}]}');
INSERT INTO "messages" VALUES('a2d2eb3f-4a7c-4de3-8fe3-afa4758ee761',1,'{"uuid": "1337b315-e89f-4892-bc34-2e38030860c1", "parentUuid": "a2ca6ddf-1149-48e9-aa88-975428dde4da", "role": "assistant", "timestamp": "2027-01-05T09:53:35.260+00:00", "model": "simulated", "blocks": [{"kind": "toolUse", "text": "Write a.txt", "name": "Write", "isError": false, "id": "9604ea58-ff92-4d0f-ac35-aeb7fd9f9ce4"}]}');
INSERT INTO "messages" VALUES('a2d2eb3f-4a7c-4de3-8fe3-afa4758ee761',2,'{"uuid": "6f086630-e5a8-4964-9997-1f3dbebca6f7", "parentUuid": "1337b315-e89f-4892-bc34-2e38030860c1", "role": "user", "timestamp": "2027-01-05T09:53:35.260+00:00", "model": null, "blocks": [{"kind": "toolResult", "text": "written", "name": "Write", "isError": false, "id": "9604ea58-ff92-4d0f-ac35-aeb7fd9f9ce4"}]}');
INSERT INTO "messages" VALUES('a2d2eb3f-4a7c-4de3-8fe3-afa4758ee761',3,'{"uuid": "99689853-14d3-48db-8f40-3f3fd7787b0a", "parentUuid": "6f086630-e5a8-4964-9997-1f3dbebca6f7", "role": "assistant", "timestamp": "2027-01-05T09:53:35.261+00:00", "model": "simulated", "blocks": [{"kind": "text", "text": "42", "name": null, "isError": false, "id": null}]}');
INSERT INTO "messages" VALUES('f6ba70c4-2460-4263-be8e-d70d1fb43b25',0,'{"uuid": "22098e6b-de30-41ef-9e4a-8200a002cdaa", "parentUuid": null, "role": "user", "timestamp": "2027-01-05T09:53:36.122+00:00", "model": null, "blocks": [{"kind": "text", "text": "spend 5 tokens; spend $0.25;", "name": null, "isError": false, "id": null}]}');
INSERT INTO "messages" VALUES('2a7ce45f-8c37-498f-82c7-0c3d40a89230',0,'{"uuid": "bfe0fb36-9da8-41e7-9575-4ab368265901", "parentUuid": null, "role": "user", "timestamp": "2027-01-05T09:53:36.368+00:00", "model": null, "blocks": [{"kind": "text", "text": "write b.txt 1;", "name": null, "isError": false, "id": null}]}');
INSERT INTO "messages" VALUES('2a7ce45f-8c37-498f-82c7-0c3d40a89230',1,'{"uuid": "e16e8a5e-2b50-47ec-aa35-84bc3e41a9a1", "parentUuid": "bfe0fb36-9da8-41e7-9575-4ab368265901", "role": "assistant", "timestamp": "2027-01-05T09:53:36.372+00:00", "model": "simulated", "blocks": [{"kind": "toolUse", "text": "Write b.txt", "name": "Write", "isError": false, "id": "e34200f4-8671-4b27-9845-e96c3b7989d9"}]}');
INSERT INTO "messages" VALUES('2a7ce45f-8c37-498f-82c7-0c3d40a89230',2,'{"uuid": "836e9c78-d637-480d-81b3-ef85573ab715", "parentUuid": "e16e8a5e-2b50-47ec-aa35-84bc3e41a9a1", "role": "user", "timestamp": "2027-01-05T09:53:36.373+00:00", "model": null, "blocks": [{"kind": "toolResult", "text": "written", "name": "Write", "isError": false, "id": "e34200f4-8671-4b27-9845-e96c3b7989d9"}]}');
INSERT INTO "messages" VALUES('f05f6928-f3f7-49c1-88f4-20096fa9e81f',0,'{"uuid": "7c4b9045-1f3c-43ca-b0fc-6592d32b1940", "parentUuid": null, "role": "user", "timestamp": "2027-01-05T09:53:37.359+00:00", "model": null, "blocks": [{"kind": "text", "text": "call echo with hello", "name": null, "isError": false, "id": null}]}');
INSERT INTO "messages" VALUES('f05f6928-f3f7-49c1-88f4-20096fa9e81f',1,'{"uuid": "ae4dd4eb-c5b0-44cb-a9a5-a1aeacfd3965", "parentUuid": "7c4b9045-1f3c-43ca-b0fc-6592d32b1940", "role": "assistant", "timestamp": "2027-01-05T09:53:37.364+00:00", "model": "simulated", "blocks": [{"kind": "toolUse", "text": "{\"word\": \"hello\"}", "name": "mcp__spwn__echo", "isError": false, "id": "0f5eadfe-e7b8-403c-b1ca-b7d46c2c4409"}]}');
INSERT INTO "messages" VALUES('f05f6928-f3f7-49c1-88f4-20096fa9e81f',2,'{"uuid": "d414fa33-ff92-4615-90c2-5e0780de1fc8", "parentUuid": "ae4dd4eb-c5b0-44cb-a9a5-a1aeacfd3965", "role": "user", "timestamp": "2027-01-05T09:53:37.413+00:00", "model": null, "blocks": [{"kind": "toolResult", "text": "hello", "name": "mcp__spwn__echo", "isError": false, "id": "0f5eadfe-e7b8-403c-b1ca-b7d46c2c4409"}]}');
INSERT INTO "messages" VALUES('f05f6928-f3f7-49c1-88f4-20096fa9e81f',3,'{"uuid": "93bbdcae-d800-402a-822b-d049445aaeca", "parentUuid": "d414fa33-ff92-4615-90c2-5e0780de1fc8", "role": "assistant", "timestamp": "2027-01-05T09:53:37.413+00:00", "model": "simulated", "blocks": [{"kind": "text", "text": "echo gave: hello", "name": null, "isError": false, "id": null}]}');
CREATE TABLE pauses (
        agent TEXT PRIMARY KEY,
        until INTEGER NOT NULL
    );
CREATE TABLE projects (
        id TEXT PRIMARY KEY,
        dir TEXT NOT NULL,
        allowed INTEGER NOT NULL
    , identity TEXT, inode TEXT);
INSERT INTO "projects" VALUES('9c4182156113','<SCRATCH>/my répo',1,'2c12c85b5e5b234147180b963d3e566e/.','<INODE>');
CREATE TABLE recipients (
        id TEXT PRIMARY KEY,
        left_after INTEGER -- the last inbox item before it was taken out of the settings, or null while it is in them
    );
INSERT INTO "recipients" VALUES('hooks',NULL);
INSERT INTO "recipients" VALUES('4ea0ed5369c58c84769a3aea4dd88897',NULL);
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
        ended_at INTEGER, variables TEXT, branch TEXT, resumed_at INTEGER, fatal_turn TEXT, parent INTEGER, call_key TEXT, is_durable_child INTEGER NOT NULL DEFAULT 0, awaits_resume INTEGER NOT NULL DEFAULT 0, outcome TEXT, origin TEXT, held_by TEXT, is_once INTEGER NOT NULL DEFAULT 0, takes_no_input INTEGER NOT NULL DEFAULT 0, deadline INTEGER,
        UNIQUE (project, workflow, id)
    );
INSERT INTO "runs" VALUES(1,'9c4182156113','plain','bbbf65c5','plain.js','865c519fe712fc6bc683f018a0f4c45fb8ee8dc4ba1100f627f3159ba2720411','{}','{}','{"PATH": "<PATH>", "LANG": "C.UTF-8", "SPWN_AGENT": "simulated"}','finished',1,0,0,'[]',NULL,'{"done":true}',NULL,NULL,1799142814977,1799142815335,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c',NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "runs" VALUES(2,'9c4182156113','failed','deaf3fe0','failed.js','dfb0f7c83ad98392d55833e52f4494729594dc5b351dac7b70e9c2d6752a4944','{}','{}','{"PATH": "<PATH>", "LANG": "C.UTF-8", "SPWN_AGENT": "simulated"}','failed',1,0,0,'[]',NULL,'null','Error: It broke
    at default (.spwn/workflows/failed.js:6:11)',NULL,1799142815416,1799142815424,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c',NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "runs" VALUES(3,'9c4182156113','parked','r1','parked.js','5aa517c81022c859890e7c9b61ff2d3970f3922d101b671736a07a567167928e','{"events": {"go": {}}, "starts": ["go"]}','{}','{"PATH": "<PATH>", "LANG": "C.UTF-8", "SPWN_AGENT": "simulated"}','parked',1,0,0,'[{"name": "approval", "events": [], "question": "Go on?", "deadline": null, "child": null, "childRef": null, "begunAt": null, "hasCleanup": false}]',NULL,'null',NULL,NULL,1799142815476,NULL,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c',NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "runs" VALUES(4,'9c4182156113','parent','56e720fd','parent.js','cfe37ab521ad2c2d4456089e2e42260b2f35162ea7d66c3a897aae0b6ee40d7b','{"events": {}, "budget": {"usd": 9.0, "per": "month"}, "secrets": ["RELEASE_KEY"]}','{}','{"PATH": "<PATH>", "LANG": "C.UTF-8", "SPWN_AGENT": "simulated"}','parked',2,0,0,'[{"name": "call asker", "events": [], "question": null, "deadline": null, "child": 6, "childRef": "asker/9e9e1c41ea31", "begunAt": 1799142816196, "hasCleanup": false}]',NULL,'null',NULL,NULL,1799142815884,NULL,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c',NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "runs" VALUES(5,'9c4182156113','spender','4e897fabd45e','spender.js','cfe37ab521ad2c2d4456089e2e42260b2f35162ea7d66c3a897aae0b6ee40d7b','{}','{}','{"PATH": "<PATH>", "LANG": "C.UTF-8", "SPWN_AGENT": "simulated"}','finished',1,0,0,'[]',NULL,'"spent"',NULL,NULL,1799142815947,1799142816190,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c',NULL,NULL,NULL,4,'spender',1,0,'{"value": "spent"}',NULL,NULL,0,0,NULL);
INSERT INTO "runs" VALUES(6,'9c4182156113','asker','9e9e1c41ea31','asker.js','cfe37ab521ad2c2d4456089e2e42260b2f35162ea7d66c3a897aae0b6ee40d7b','{"events": {}}','{}','{"PATH": "<PATH>", "LANG": "C.UTF-8", "SPWN_AGENT": "simulated"}','parked',1,0,0,'[{"name": "name", "events": [], "question": "Which name?", "deadline": null, "child": null, "childRef": null, "begunAt": null, "hasCleanup": false}]',NULL,'null',NULL,NULL,1799142816197,NULL,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c',NULL,NULL,NULL,4,'asker',1,0,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "runs" VALUES(7,'9c4182156113','landing','4c04112f','landing.js','f6dbba39cee1b7d292fc87ee2ea37fc0c9788244385d7507d7f102d1423bb9d0','{}','{}','{"PATH": "<PATH>", "LANG": "C.UTF-8", "SPWN_AGENT": "simulated"}','finished',1,0,0,'[]',NULL,'null',NULL,NULL,1799142816278,1799142816603,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c',NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "runs" VALUES(8,'9c4182156113','equipping','76462f12','equipping.js','9e059317c166e98e66d70fcd0b5bcbdc7b7c401a14cb0e85213572ca84a7eaca','{}','{}','{"PATH": "<SCRATCH>/bin:<PATH>", "LANG": "C.UTF-8", "SPWN_AGENT": "simulated"}','finished',1,0,0,'[]',NULL,'null',NULL,NULL,1799142816649,1799142817434,'a312316fa767ba69c292c731fbebcc3ec85a1d9a924c003c234c24d732004868',NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,0,0,NULL);
CREATE TABLE salt(salt);
INSERT INTO "salt" VALUES(X'5A159159B95331C2F241DAFA5B2C3C36');
CREATE TABLE secrets (
        fingerprint TEXT PRIMARY KEY,
        mask TEXT NOT NULL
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
        created_at INTEGER NOT NULL, tuning TEXT, subfolder TEXT NOT NULL DEFAULT '', upstream_commit TEXT, consent_commit TEXT, landed TEXT, secrets TEXT NOT NULL DEFAULT '{}', variables TEXT, owner TEXT, is_unchecked INTEGER NOT NULL DEFAULT 0, adopted TEXT NOT NULL DEFAULT '[]', conversation_tokens INTEGER, screened_commit TEXT, confine TEXT, equipment TEXT NOT NULL DEFAULT '{}', landing TEXT, machine TEXT DEFAULT 'local', labels TEXT NOT NULL DEFAULT '{}', forked_from TEXT, refused_hosts TEXT NOT NULL DEFAULT '[]',
        UNIQUE (project, workflow, key)
    );
INSERT INTO "sessions" VALUES('a2d2eb3f-4a7c-4de3-8fe3-afa4758ee761','9c4182156113','plain','kept',1,'A kept session','simulated',NULL,NULL,0,'<SCRATCH>/spwn home/worktrees/9c4182156113/a2d2eb3f','spwn/a2d2eb3f','main','7bc4a79a3a2d3c9dad821c6dd562e96abde98ed1','open','a7284b55-edf1-402b-9b96-f35b46b839d4',0.5,'',1,1799142815028,NULL,'',NULL,NULL,NULL,'{}',NULL,NULL,0,'[]',0,'d3eb23cbcd41f38d5230d656a97a94a3537a51dd',NULL,'{}',NULL,'local','{}',NULL,'[]');
INSERT INTO "sessions" VALUES('f6ba70c4-2460-4263-be8e-d70d1fb43b25','9c4182156113','spender',NULL,5,'spend 5 tokens; spend $0.25;','simulated',NULL,NULL,1,'<SCRATCH>/spwn home/worktrees/9c4182156113/f6ba70c4',NULL,'main','7bc4a79a3a2d3c9dad821c6dd562e96abde98ed1','open','a01b74e7-2d82-4bd9-a0a6-a6cab0ed963a',0.25,'',0,1799142815960,NULL,'',NULL,NULL,NULL,'{}',NULL,NULL,0,'[]',0,'7bc4a79a3a2d3c9dad821c6dd562e96abde98ed1',NULL,'{}',NULL,'local','{}',NULL,'[]');
INSERT INTO "sessions" VALUES('2a7ce45f-8c37-498f-82c7-0c3d40a89230','9c4182156113','landing',NULL,7,'Landed','simulated',NULL,NULL,0,'<SCRATCH>/spwn home/worktrees/9c4182156113/2a7ce45f','named','main','7bc4a79a3a2d3c9dad821c6dd562e96abde98ed1','open','97e9c72e-6432-4906-af57-ac7606bbedb7',0.0,'',0,1799142816307,NULL,'',NULL,NULL,'{"commit": "b2af7360b579bbbddd9a3cd96d0d28549c142520", "head": "b2af7360b579bbbddd9a3cd96d0d28549c142520", "at": 1799142816484, "onto": "7bc4a79a3a2d3c9dad821c6dd562e96abde98ed1", "result": "b2af7360b579bbbddd9a3cd96d0d28549c142520"}','{}',NULL,NULL,0,'[]',0,'6249ada45de776f274a058eed56faa4acc665394',NULL,'{}',NULL,'local','{}',NULL,'[]');
INSERT INTO "sessions" VALUES('f05f6928-f3f7-49c1-88f4-20096fa9e81f','9c4182156113','equipping',NULL,8,'Equipped','simulated',NULL,NULL,0,'<SCRATCH>/spwn home/worktrees/9c4182156113/f05f6928','spwn/f05f6928','main','b2af7360b579bbbddd9a3cd96d0d28549c142520','open','8f927bd1-5595-44d8-af11-6c871fd0a88e',0.0,'',0,1799142816676,NULL,'',NULL,NULL,NULL,'{}','edaaa2bcd5454764e70b3173d54e88c966445fbf79f21ae69711fc8d20d1e917',NULL,0,'[]',0,'b2af7360b579bbbddd9a3cd96d0d28549c142520','{"env": ["LANG"]}','{"system": "Be brief.", "deny": ["git push"], "tools": {"echo": {"description": "Echoes", "schema": {"type": "object"}}}}',NULL,'local','{}',NULL,'[]');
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
    , turn_usd REAL, turn_tokens INTEGER, descendant INTEGER, model TEXT, ends_turn INTEGER NOT NULL DEFAULT 0);
INSERT INTO "spending" VALUES('9c4182156113','plain',1,'simulated',1799142815255,NULL,0.5,0,0,NULL,NULL,NULL,'simulated',0);
INSERT INTO "spending" VALUES('9c4182156113','plain',1,'simulated',1799142815264,7,NULL,0,0,0.5,7,NULL,'simulated',1);
INSERT INTO "spending" VALUES('9c4182156113','spender',5,'simulated',1799142816127,NULL,0.25,0,0,NULL,NULL,NULL,'simulated',0);
INSERT INTO "spending" VALUES('9c4182156113','parent',4,'simulated',1799142816127,NULL,0.25,0,0,NULL,NULL,5,'simulated',0);
INSERT INTO "spending" VALUES('9c4182156113','spender',5,'simulated',1799142816129,5,NULL,0,0,0.25,5,NULL,'simulated',1);
INSERT INTO "spending" VALUES('9c4182156113','parent',4,'simulated',1799142816129,5,NULL,0,0,0.25,5,5,'simulated',1);
INSERT INTO "spending" VALUES('9c4182156113','landing',7,'simulated',1799142816374,NULL,NULL,0,1,0.0,0,NULL,'simulated',1);
INSERT INTO "spending" VALUES('9c4182156113','equipping',8,'simulated',1799142817415,NULL,NULL,0,1,0.0,0,NULL,'simulated',1);
CREATE TABLE state (
        project TEXT NOT NULL,
        workflow TEXT NOT NULL,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (project, workflow, key)
    );
INSERT INTO "state" VALUES('9c4182156113','plain','café','{"seen":[1,2]}');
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
INSERT INTO "texts" VALUES('d6e07f8105f02dc97aeabac092b7659fef8efce46ae6057ccb4f417a8c0aa77e','export const meta = {"events": {}};
const failure = async (call) => {
  try { return { unexpected: (await call()) ?? null }; } catch (e) { return { ...e, message: e.message }; }
};
export default async function (spwn, inputs) {
return spwn.ask(''name'', ''Which name?'');
}',0);
INSERT INTO "texts" VALUES('3cd1952866a8b77f103ebce72eda5cc324c2b9c2b750f2a72957807208f89e03','export const meta = {"events": {}, "secrets": ["RELEASE_KEY"], "budget": {"usd": 9, "per": "month"}};
const failure = async (call) => {
  try { return { unexpected: (await call()) ?? null }; } catch (e) { return { ...e, message: e.message }; }
};
export default async function (spwn, inputs) {

        const observed = JSON.stringify([Math.random(), Date.now(), crypto.randomUUID()]);
        const [recorded, key] = await spwn.step("record", () => [observed, spwn.secrets.RELEASE_KEY]);
        const caught = await spwn.step("fail", () => { throw new Error(observed); }).catch((error) => error.message);
        await spwn.sleep(1);
        await spwn.step("post", () => spwn.post("A keyed note", { key: "note" }));
        const results = [await spwn.call("spender", {}, { key: "spender" }), await spwn.call("asker", {}, { key: "asker" })];
        await spwn.step("withdraw", () => spwn.withdraw("note"));
        return { isTheSame: recorded === observed && caught === observed, keyLength: key.length, results };

}',0);
INSERT INTO "texts" VALUES('1b4d9050112ac74b7f5835fd92b4d7a9d500bcad3492c2ea73c105ef0c9792f4','export const meta = {};
const failure = async (call) => {
  try { return { unexpected: (await call()) ?? null }; } catch (e) { return { ...e, message: e.message }; }
};
export default async function (spwn, inputs) {
await spwn.agents.run(''spend 5 tokens; spend $0.25;''); return ''spent'';
}',0);
INSERT INTO "texts" VALUES('9d3c79b6540bbeea7a3d4b1ac1740a739f12f486752af98e0e9e24c364dc2728','export const meta = {"schedule": "0 0 29 2 *", "inputs": {"word": {}}};
const failure = async (call) => {
  try { return { unexpected: (await call()) ?? null }; } catch (e) { return { ...e, message: e.message }; }
};
export default async function (spwn, inputs) {

}',0);
INSERT INTO "texts" VALUES('cfe37ab521ad2c2d4456089e2e42260b2f35162ea7d66c3a897aae0b6ee40d7b','{"asker.js": ["d6e07f8105f02dc97aeabac092b7659fef8efce46ae6057ccb4f417a8c0aa77e", null, null], "failed.js": ["141014b4a701c32ebd4c39f8d7ca216d660c4ce7542534e5cc3226bab5efbe06", null, null], "leap-day.js": ["9d3c79b6540bbeea7a3d4b1ac1740a739f12f486752af98e0e9e24c364dc2728", null, null], "parent.js": ["3cd1952866a8b77f103ebce72eda5cc324c2b9c2b750f2a72957807208f89e03", null, null], "parked.js": ["6e4d7ae99e5d1867c42fa5e7aa188d70adf0cf19f47fc360aa48acaa477fa2c4", null, null], "plain.js": ["de228fd3106ff412c2992390b4c071b8f56d12d531017ca61a4a78d5694c87fc", null, null], "spender.js": ["1b4d9050112ac74b7f5835fd92b4d7a9d500bcad3492c2ea73c105ef0c9792f4", null, null]}',1);
INSERT INTO "texts" VALUES('20bc88fd0b856692335eaab1a78a46abbdb5099ad9ce4224e8bddf44a462b19f','export const meta = {};
const failure = async (call) => {
  try { return { unexpected: (await call()) ?? null }; } catch (e) { return { ...e, message: e.message }; }
};
export default async function (spwn, inputs) {

        const landed = await spwn.sessions.create({ title: "Landed", branch: "named" });
        await landed.prompt("write b.txt 1;", { commitMessage: "Add b" });
        await landed.merge({ squash: true });
        const deleted = await spwn.sessions.create({ title: "Deleted" });
        await deleted.fs.write("c.txt", "1");
        await deleted.delete();

}',0);
INSERT INTO "texts" VALUES('f6dbba39cee1b7d292fc87ee2ea37fc0c9788244385d7507d7f102d1423bb9d0','{"asker.js": ["d6e07f8105f02dc97aeabac092b7659fef8efce46ae6057ccb4f417a8c0aa77e", null, null], "failed.js": ["141014b4a701c32ebd4c39f8d7ca216d660c4ce7542534e5cc3226bab5efbe06", null, null], "landing.js": ["20bc88fd0b856692335eaab1a78a46abbdb5099ad9ce4224e8bddf44a462b19f", null, null], "leap-day.js": ["9d3c79b6540bbeea7a3d4b1ac1740a739f12f486752af98e0e9e24c364dc2728", null, null], "parent.js": ["3cd1952866a8b77f103ebce72eda5cc324c2b9c2b750f2a72957807208f89e03", null, null], "parked.js": ["6e4d7ae99e5d1867c42fa5e7aa188d70adf0cf19f47fc360aa48acaa477fa2c4", null, null], "plain.js": ["de228fd3106ff412c2992390b4c071b8f56d12d531017ca61a4a78d5694c87fc", null, null], "spender.js": ["1b4d9050112ac74b7f5835fd92b4d7a9d500bcad3492c2ea73c105ef0c9792f4", null, null]}',1);
INSERT INTO "texts" VALUES('79d28f5dc18ef1f30c57dc293803cec8c3e109f7821d2b8b4dddc58d4ed781bc','export const meta = {};
const failure = async (call) => {
  try { return { unexpected: (await call()) ?? null }; } catch (e) { return { ...e, message: e.message }; }
};
export default async function (spwn, inputs) {

        const tools = { echo: { description: "Echoes", run: ({ word }) => word } };
        const equipment = { system: "Be brief.", deny: ["git push"], env: { COLOUR: "red" }, tools };
        const session = await spwn.sessions.create({ title: "Equipped", confine: { env: ["LANG"] }, ...equipment });
        await session.prompt("call echo with hello");

}',0);
INSERT INTO "texts" VALUES('9e059317c166e98e66d70fcd0b5bcbdc7b7c401a14cb0e85213572ca84a7eaca','{"asker.js": ["d6e07f8105f02dc97aeabac092b7659fef8efce46ae6057ccb4f417a8c0aa77e", null, null], "equipping.js": ["79d28f5dc18ef1f30c57dc293803cec8c3e109f7821d2b8b4dddc58d4ed781bc", null, null], "failed.js": ["141014b4a701c32ebd4c39f8d7ca216d660c4ce7542534e5cc3226bab5efbe06", null, null], "landing.js": ["20bc88fd0b856692335eaab1a78a46abbdb5099ad9ce4224e8bddf44a462b19f", null, null], "leap-day.js": ["9d3c79b6540bbeea7a3d4b1ac1740a739f12f486752af98e0e9e24c364dc2728", null, null], "parent.js": ["3cd1952866a8b77f103ebce72eda5cc324c2b9c2b750f2a72957807208f89e03", null, null], "parked.js": ["6e4d7ae99e5d1867c42fa5e7aa188d70adf0cf19f47fc360aa48acaa477fa2c4", null, null], "plain.js": ["de228fd3106ff412c2992390b4c071b8f56d12d531017ca61a4a78d5694c87fc", null, null], "spender.js": ["1b4d9050112ac74b7f5835fd92b4d7a9d500bcad3492c2ea73c105ef0c9792f4", null, null]}',1);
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
        collected INTEGER NOT NULL, checks TEXT, run INTEGER, started_at INTEGER, ended_at INTEGER, variables TEXT, on_resume TEXT, prompt_digest TEXT, refused TEXT NOT NULL DEFAULT '[]', is_command INTEGER NOT NULL DEFAULT 0, options TEXT NOT NULL DEFAULT '{}',
        UNIQUE (session, position),
        UNIQUE (session, key)
    );
INSERT INTO "turns" VALUES('a2ca6ddf-1149-48e9-aa88-975428dde4da','a2d2eb3f-4a7c-4de3-8fe3-afa4758ee761',0,'first','write a.txt 1; spend 7 tokens; spend $0.5; say 42;

End your reply with your answer, as JSON in a code fence. It must fit this JSON Schema:

{
  "type": "integer"
}','ended','42',0,'d3eb23cbcd41f38d5230d656a97a94a3537a51dd','[]',7,0.5,NULL,NULL,1,'{"schema": {"type": "integer"}, "verify": null, "recovery": null, "attempts": [{"attempt": 1, "mode": "run", "status": "completed", "resumes": 0, "failureClass": null, "error": null, "waitedOut": false, "report": {"items": [{"kind": "schema", "repo": null, "path": null, "command": null, "cwd": null, "ok": true, "fault": false, "details": "it fits"}]}, "startedAt": 1799142815244, "completedAt": 1799142815303}], "baselines": {"<SCRATCH>/spwn home/worktrees/9c4182156113/a2d2eb3f": {"head": "7bc4a79a3a2d3c9dad821c6dd562e96abde98ed1", "dirty": {}, "ignored": [], "writtenByChecks": []}}, "answer": [42]}',1,1799142815197,1799142815303,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c',NULL,'6789b008531ec9ef1a2cc90faf6f8ca239e0af3a92a5ea4c884d5515a434efd3','[]',0,'{}');
INSERT INTO "turns" VALUES('22098e6b-de30-41ef-9e4a-8200a002cdaa','f6ba70c4-2460-4263-be8e-d70d1fb43b25',0,NULL,'spend 5 tokens; spend $0.25;','ended',NULL,0,NULL,'[]',5,0.25,NULL,NULL,1,NULL,5,1799142816059,1799142816135,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c',NULL,'68537c671cb3632dfb3ede2cdd454880ea27543293027eaf8e9b521ddace45f8','[]',0,'{}');
INSERT INTO "turns" VALUES('bfe0fb36-9da8-41e7-9575-4ab368265901','2a7ce45f-8c37-498f-82c7-0c3d40a89230',0,NULL,'write b.txt 1;','ended',NULL,0,'6249ada45de776f274a058eed56faa4acc665394','[]',NULL,NULL,NULL,NULL,1,NULL,7,1799142816367,1799142816391,'b1f4a0c612e75773a60afc68f1947d421c4b9305b1bb587805a21f822373951c',NULL,'04edde38a292a932cf1c41dee685efaa63fa63e6a29df032698e601e05a7406a','[]',0,'{"commitMessage": "Add b"}');
INSERT INTO "turns" VALUES('7c4b9045-1f3c-43ca-b0fc-6592d32b1940','f05f6928-f3f7-49c1-88f4-20096fa9e81f',0,NULL,'call echo with hello','ended','echo gave: hello',0,NULL,'[]',NULL,NULL,NULL,NULL,1,NULL,8,1799142817354,1799142817430,'a312316fa767ba69c292c731fbebcc3ec85a1d9a924c003c234c24d732004868',NULL,'2200212ae1823f79ebe97c55ee3c29a9e056986368714274fe6b9215efe8344f','[]',0,'{}');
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
CREATE INDEX turns_of_run ON turns (run);
CREATE INDEX sessions_of_run ON sessions (run);
CREATE INDEX events_by_name ON events (run, name, number) WHERE taken_by IS NULL;
CREATE INDEX runs_by_variables ON runs (variables) WHERE ended_at IS NULL OR status = 'stuck';
CREATE INDEX turns_by_variables ON turns (variables) WHERE phase != 'ended';
CREATE UNIQUE INDEX inbox_troubles ON inbox (project, trouble) WHERE trouble NOT NULL;
CREATE INDEX projects_by_identity ON projects (identity);
CREATE INDEX sessions_by_variables ON sessions (variables) WHERE variables NOT NULL;
CREATE INDEX sessions_by_owner ON sessions (owner, workflow, key) WHERE owner NOT NULL;
CREATE INDEX runs_by_origin ON runs (origin) WHERE origin NOT NULL;
CREATE UNIQUE INDEX runs_by_parent ON runs (parent, call_key) WHERE parent NOT NULL;
CREATE INDEX runs_open_children ON runs (parent) WHERE parent NOT NULL AND ended_at IS NULL;
CREATE INDEX deliveries_in_order ON deliveries (recipient, failures, item);
CREATE TRIGGER owe_deliveries AFTER INSERT ON inbox BEGIN
        INSERT INTO deliveries (item, recipient) SELECT NEW.number, id FROM recipients WHERE left_after IS NULL;
    END;
CREATE INDEX events_from_webhooks ON events (id) WHERE source IN ('webhook', 'github');
CREATE INDEX daily_spending_of_workflow ON daily_spending (project, workflow, day);
CREATE TRIGGER spending_of_pruned_runs AFTER DELETE ON runs BEGIN DELETE FROM spending WHERE run = OLD.number; END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',8);
INSERT INTO "sqlite_sequence" VALUES('inbox',4);
COMMIT;
PRAGMA user_version = 10;
