-- A revision can now outlast its sweep, and SQLite cannot drop a foreign key in place.
-- The renames come first, since they lock out any tuner that still runs.
ALTER TABLE revisions RENAME TO old_revisions;
ALTER TABLE evidence RENAME TO old_evidence;

-- The profiles of a row never change.
CREATE TABLE revisions (
    cluster    TEXT NOT NULL REFERENCES clusters (name),
    revision   BIGINT NOT NULL,
    parent     BIGINT NOT NULL, -- the revision that this one replaced, or once that is deleted, its nearest ancestor
    sweep_id   TEXT NOT NULL,
    profiles   TEXT NOT NULL,   -- JSON, newest first
    origins    TEXT NOT NULL,   -- JSON: the sweep behind each collective of each profile
    awaits_approval BIGINT NOT NULL, -- 0 or 1
    created_at BIGINT NOT NULL,
    is_undo    BIGINT NOT NULL DEFAULT 0, -- 1 if it takes its sweep's settings back
    made_from  TEXT,            -- JSON: the profiles of the revision that it replaced, once that is deleted
    PRIMARY KEY (cluster, revision)
);

-- The sweeps whose results a revision rests on: its own, and those of its parent that no later one has replaced.
CREATE TABLE evidence (
    cluster    TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    precedence BIGINT NOT NULL, -- the lowest is the newest
    sweep_id   TEXT NOT NULL,
    PRIMARY KEY (cluster, revision, precedence),
    FOREIGN KEY (cluster, revision) REFERENCES revisions (cluster, revision)
);

INSERT INTO revisions (cluster, revision, parent, sweep_id, profiles, origins, awaits_approval, created_at)
SELECT cluster, revision, parent, sweep_id, profiles, origins, awaits_approval, created_at FROM old_revisions;
INSERT INTO evidence (cluster, revision, precedence, sweep_id)
SELECT cluster, revision, precedence, sweep_id FROM old_evidence;

DROP TABLE old_evidence;
DROP TABLE old_revisions;

CREATE INDEX revisions_unapproved ON revisions (cluster, revision) WHERE awaits_approval = 1;
CREATE INDEX evidence_by_sweep ON evidence (sweep_id);

-- What a number once meant, so that an imported cluster cannot give it to other content.
CREATE TABLE deleted_revisions (
    cluster  TEXT NOT NULL,
    revision BIGINT NOT NULL,
    digest   TEXT NOT NULL,
    PRIMARY KEY (cluster, revision, digest)
);

-- Each deletion adds 1, which makes replicas forget what they have read of the cluster.
-- A deleted cluster keeps its row, so that its revisions' numbers are not used again.
ALTER TABLE clusters ADD COLUMN deletions BIGINT NOT NULL DEFAULT 0;

-- When the pin was made or last renewed. Null in older pins.
ALTER TABLE pins ADD COLUMN fetched_at BIGINT;

-- A run that cannot be used has no sweep to name its cluster. Empty in older runs.
ALTER TABLE recordings ADD COLUMN cluster TEXT NOT NULL DEFAULT '';
