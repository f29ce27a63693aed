-- One schema for PostgreSQL and SQLite, so it uses only what both have.
-- A released migration never changes, since every database holds its checksum.
-- Times are Unix seconds. Columns marked JSON hold the documents of the HTTP API.

CREATE TABLE sweeps (
    id            TEXT PRIMARY KEY,
    name          TEXT,
    cluster       TEXT NOT NULL,
    spec          TEXT NOT NULL, -- JSON
    phase         TEXT NOT NULL,
    message       TEXT,
    attempt       BIGINT NOT NULL,
    fingerprint   TEXT,          -- JSON
    network       TEXT,          -- JSON: groups and slow links. The matrix is in the probes' outcomes
    findings      TEXT,          -- JSON: the faults in NCCL's logs
    stage         TEXT,          -- JSON
    trials        BIGINT NOT NULL, -- finished ones, so also the number of the open one
    spent_seconds DOUBLE PRECISION NOT NULL,
    revision      BIGINT,
    results       TEXT NOT NULL, -- JSON
    workloads     TEXT NOT NULL DEFAULT '[]', -- JSON: each workload's result
    rejected      TEXT NOT NULL, -- JSON
    comparison    TEXT,          -- JSON: against the sweep like it that had last succeeded
    is_expired    BIGINT NOT NULL DEFAULT 0, -- 1 once its trials and samples have been deleted
    created_at    BIGINT NOT NULL,
    updated_at    BIGINT NOT NULL
);

CREATE INDEX sweeps_by_cluster ON sweeps (cluster, created_at, id);
CREATE INDEX sweeps_by_age ON sweeps (created_at, id);
CREATE INDEX sweeps_by_phase ON sweeps (phase, cluster, created_at, id);

CREATE TABLE agents (
    sweep_id TEXT NOT NULL REFERENCES sweeps (id),
    attempt  BIGINT NOT NULL,
    node     BIGINT NOT NULL,
    PRIMARY KEY (sweep_id, attempt, node)
);

CREATE TABLE trials (
    sweep_id   TEXT NOT NULL REFERENCES sweeps (id),
    number     BIGINT NOT NULL,
    collective TEXT NOT NULL,
    bytes      BIGINT NOT NULL,
    request    TEXT NOT NULL, -- JSON: the trial, with the requested setting
    result     TEXT,          -- null while the trial is open
    outcome    TEXT,          -- JSON: the observed settings or the error. Only a workload's step has its samples here
    PRIMARY KEY (sweep_id, number)
);

-- What each node sent, kept as it came. A node's own times show which one was the slowest.
CREATE TABLE reports (
    sweep_id        TEXT NOT NULL,
    trial           BIGINT NOT NULL,
    attempt         BIGINT NOT NULL,
    node            BIGINT NOT NULL,
    elapsed_seconds DOUBLE PRECISION NOT NULL,
    outcome         TEXT NOT NULL, -- JSON
    findings        TEXT,          -- JSON
    PRIMARY KEY (sweep_id, trial, attempt, node),
    FOREIGN KEY (sweep_id, trial) REFERENCES trials (sweep_id, number)
);

-- The slowest rank's time per call, for the candidate and for the default next to it.
CREATE TABLE samples (
    sweep_id     TEXT NOT NULL,
    trial        BIGINT NOT NULL,
    repeat       BIGINT NOT NULL,
    candidate_us DOUBLE PRECISION NOT NULL,
    default_us   DOUBLE PRECISION, -- null in a trial that left the default untimed
    PRIMARY KEY (sweep_id, trial, repeat),
    FOREIGN KEY (sweep_id, trial) REFERENCES trials (sweep_id, number)
);

-- Imported runs. A sweep exists only once one of its runs can be used, so sweep_id is no foreign key.
CREATE TABLE recordings (
    id        TEXT PRIMARY KEY, -- a hash of the cluster, the import's name and the run
    series    TEXT NOT NULL,    -- a hash of the cluster, the import's name and the testbed
    sweep_id  TEXT NOT NULL,    -- the same for a whole series
    wrong_on  TEXT NOT NULL,    -- if its results were wrong, a hash of the cluster, shape and fingerprint; else empty
    recording TEXT NOT NULL     -- JSON
);

CREATE INDEX recordings_by_series ON recordings (series);
CREATE INDEX recordings_by_sweep ON recordings (sweep_id);
CREATE INDEX recordings_by_fault ON recordings (wrong_on);

-- The rules that each imported sweep has offered for publishing, whatever has become of them since.
CREATE TABLE imported_rules (
    sweep_id TEXT PRIMARY KEY,
    rules    TEXT NOT NULL -- JSON
);

-- Revision 0 is every cluster's empty revision, and has no row in revisions.
CREATE TABLE clusters (
    name             TEXT PRIMARY KEY,
    current_revision BIGINT NOT NULL,
    latest_revision  BIGINT NOT NULL
);

-- Rows are never deleted, and only awaits_approval ever changes.
CREATE TABLE revisions (
    cluster    TEXT NOT NULL REFERENCES clusters (name),
    revision   BIGINT NOT NULL,
    parent     BIGINT NOT NULL, -- the revision that was current when this one replaced it
    sweep_id   TEXT NOT NULL REFERENCES sweeps (id),
    profiles   TEXT NOT NULL,   -- JSON, newest first
    origins    TEXT NOT NULL,   -- JSON: the sweep, time and gain behind each collective of each profile
    awaits_approval BIGINT NOT NULL, -- 0 or 1
    created_at BIGINT NOT NULL,
    PRIMARY KEY (cluster, revision)
);

CREATE INDEX revisions_unapproved ON revisions (cluster, revision) WHERE awaits_approval = 1;

-- The sweeps whose results a revision rests on: its own, and those of its parent that no later one has replaced.
CREATE TABLE evidence (
    cluster    TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    precedence BIGINT NOT NULL, -- 0 for the newest
    sweep_id   TEXT NOT NULL,
    PRIMARY KEY (cluster, revision, precedence),
    FOREIGN KEY (cluster, revision) REFERENCES revisions (cluster, revision)
);

CREATE INDEX evidence_by_sweep ON evidence (sweep_id);

CREATE TABLE pins (
    cluster    TEXT NOT NULL,
    job        TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    traits     TEXT NOT NULL, -- JSON: the GPU model and NCCL version that its first fetch stated
    expires_at BIGINT NOT NULL, -- stored, so that replicas with other settings honour it
    PRIMARY KEY (cluster, job)
);

CREATE INDEX pins_by_expiry ON pins (expires_at);
CREATE INDEX pins_by_revision ON pins (cluster, revision);

-- The latest measurement of each collective on each shape, so that lists and scrapes read no samples.
CREATE TABLE standings (
    cluster     TEXT NOT NULL,
    shape       TEXT NOT NULL,
    collective  TEXT NOT NULL,
    sweep_id    TEXT NOT NULL,
    is_imported BIGINT NOT NULL, -- 0 or 1
    standing    TEXT NOT NULL,   -- JSON
    PRIMARY KEY (cluster, shape, collective)
);

-- Running figures, such as a cluster's fetches, which all replicas add to.
CREATE TABLE tallies (
    cluster TEXT NOT NULL,
    name    TEXT NOT NULL, -- JSON
    value   DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (cluster, name)
);
