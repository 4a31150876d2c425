-- The signed proofs that retention removed runs.
CREATE TABLE proofs (seq INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;

-- What is left of removed runs. No run has a stub's key or id.
CREATE TABLE stubs (
    key        INTEGER PRIMARY KEY, -- what runs.key was
    id         TEXT NOT NULL UNIQUE,
    flow       TEXT NOT NULL,
    created    INTEGER,
    status     TEXT NOT NULL,
    outcome    TEXT NOT NULL,
    code       TEXT NOT NULL,
    unique_key BLOB,
    proof      INTEGER NOT NULL,    -- proofs.seq
    until      INTEGER              -- null if it is kept for good
) STRICT;
CREATE INDEX stubs_by_unique_key ON stubs (unique_key) WHERE unique_key IS NOT NULL;
CREATE INDEX stubs_by_end ON stubs (until) WHERE until IS NOT NULL;

-- Whatever may hold a unique key.
CREATE VIEW holders AS
    SELECT key, id, created, status, unique_key FROM runs
    UNION ALL SELECT key, id, created, status, unique_key FROM stubs;

-- The removed runs whose records are still to be deleted.
CREATE TABLE unswept (run INTEGER PRIMARY KEY) STRICT;

-- A tombstone begins with its time, most significant byte first.
CREATE INDEX runs_erased ON runs (substr(data_key, 1, 8), id) WHERE length(data_key) = 72;
CREATE INDEX requests_by_run ON requests (run);
