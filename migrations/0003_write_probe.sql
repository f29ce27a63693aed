-- /readyz rewrites this table's one row, to learn whether the database still takes writes.
CREATE TABLE write_probe (
    id      BIGINT PRIMARY KEY,
    padding TEXT NOT NULL
);
