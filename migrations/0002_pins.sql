-- A pin belongs to one run of a job. Neither database can change a primary key in place.
CREATE TABLE run_pins (
    cluster    TEXT NOT NULL,
    job        TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    traits     TEXT NOT NULL,              -- JSON: the GPU model and NCCL version that its first fetch stated
    expires_at BIGINT NOT NULL,            -- stored, so that replicas with other settings honour it
    run        TEXT NOT NULL DEFAULT '',
    is_unique  BIGINT NOT NULL DEFAULT 0,  -- 1 if no later job can have its id and run, so that it outlasts expires_at
    digest     TEXT,                       -- the revision's; null in a pin of release 0.1
    secret     TEXT,                       -- null in a pin of release 0.1, until its next fetch
    address    TEXT NOT NULL DEFAULT '',   -- where its first fetch came from
    PRIMARY KEY (cluster, job, run)
);

INSERT INTO run_pins (cluster, job, revision, traits, expires_at, is_unique)
SELECT cluster, job, revision, traits, expires_at,
       CASE WHEN job LIKE '%________-____-____-____-____________%' THEN 1 ELSE 0 END
FROM pins;

DROP TABLE pins;
ALTER TABLE run_pins RENAME TO pins;

CREATE INDEX pins_by_expiry ON pins (expires_at);
CREATE INDEX pins_by_revision ON pins (cluster, revision);
CREATE INDEX pins_by_address ON pins (address, expires_at);

-- What each kind of a job's processes has agreed to run with, in its latest rounds.
CREATE TABLE choices (
    cluster TEXT NOT NULL,
    job     TEXT NOT NULL,
    run     TEXT NOT NULL,
    role    TEXT NOT NULL,
    round   BIGINT NOT NULL,
    choice  TEXT NOT NULL, -- JSON
    PRIMARY KEY (cluster, job, run, role, round),
    FOREIGN KEY (cluster, job, run) REFERENCES pins (cluster, job, run) ON DELETE CASCADE
);
