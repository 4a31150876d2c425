-- The signed proofs that retention removed runs.
CREATE TABLE reins_proofs (seq bigint PRIMARY KEY, data bytea NOT NULL);
ALTER TABLE reins_proofs ALTER data SET STORAGE EXTERNAL; -- digests do not compress

-- What is left of removed runs. No run has a stub's key or id.
CREATE TABLE reins_stubs (
    key        bigint PRIMARY KEY, -- what reins_runs.key was
    created    bigint NOT NULL,
    proof      bigint NOT NULL,    -- reins_proofs.seq
    until      bigint,             -- null if it is kept for good
    id         text COLLATE "C" NOT NULL UNIQUE,
    flow       text COLLATE "C" NOT NULL,
    status     text COLLATE "C" NOT NULL,
    outcome    text NOT NULL,
    code       text NOT NULL,
    unique_key bytea
);
CREATE INDEX reins_stubs_by_unique_key ON reins_stubs (unique_key, key) WHERE unique_key IS NOT NULL;
CREATE INDEX reins_stubs_by_end ON reins_stubs (until) WHERE until IS NOT NULL;

-- Whatever may hold an id or a unique key.
CREATE VIEW reins_holders AS
    SELECT key, id, created, status, unique_key FROM reins_runs
    UNION ALL SELECT key, id, created, status, unique_key FROM reins_stubs;

-- The removed runs whose records are still to be deleted.
CREATE TABLE reins_unswept (run bigint PRIMARY KEY);

-- A tombstone begins with its time, most significant byte first.
CREATE INDEX reins_runs_erased ON reins_runs (substr(data_key, 1, 8), id) WHERE length(data_key) = 72;
CREATE INDEX reins_requests_by_run ON reins_requests (run);
