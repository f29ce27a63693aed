-- Copies the one sweep in the database, with its revision, until 10 million samples are stored.
-- The copies are a minute apart, so none expires. Foreign keys are not checked, which would take minutes.
SET session_replication_role = replica;
CREATE TEMPORARY TABLE copies AS
    SELECT n, 'copy-' || lpad(n::text, 6, '0') AS id
    FROM generate_series(1, (SELECT 10000000 / count(*) FROM samples)) n;

INSERT INTO sweeps SELECT (jsonb_populate_record(sweeps, jsonb_build_object(
    'id', copies.id, 'revision', n + 1, 'created_at', created_at + 60 * n))).* FROM sweeps, copies;
INSERT INTO trials SELECT id, number, collective, bytes, request, result, outcome FROM copies, trials;
INSERT INTO reports SELECT id, trial, attempt, node, elapsed_seconds, outcome, findings FROM copies, reports;
INSERT INTO samples SELECT id, trial, repeat, candidate_us, default_us FROM copies, samples ORDER BY 1, 2, 3;
INSERT INTO revisions SELECT cluster, n + 1, n, id, replace(profiles, '"revision":1,', '"revision":' || n + 1 || ','),
    origins, 0, created_at + 60 * n FROM copies, revisions;
INSERT INTO evidence SELECT cluster, n + 1, 0, id FROM copies, evidence;
UPDATE clusters SET (current_revision, latest_revision) = (SELECT max(n) + 1, max(n) + 1 FROM copies);
INSERT INTO pins SELECT name, 'job-' || n, 1 + n % latest_revision, '{}', extract(epoch FROM now()) + 86400
    FROM clusters, generate_series(1, 100000) n;
ANALYZE;
