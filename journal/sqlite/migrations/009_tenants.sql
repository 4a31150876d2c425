-- The tenant that a row belongs to, or ''. The indexes leave out the rows that have none.
ALTER TABLE runs ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_by_tenant ON runs (tenant) WHERE tenant <> '';
CREATE INDEX runs_by_tenant_and_status ON runs (tenant, status, flow) WHERE tenant <> '';

ALTER TABLE stubs ADD COLUMN tenant TEXT NOT NULL DEFAULT '';

ALTER TABLE requests ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
CREATE INDEX pending_by_tenant ON requests (tenant) WHERE state = 'pending' AND tenant <> '';
CREATE INDEX pending_by_tenant_and_role ON requests (tenant, role) WHERE state = 'pending' AND tenant <> '';

-- The tenant joins the key of the sums, which takes a new table.
ALTER TABLE usage RENAME TO usage_without_tenants;
CREATE TABLE usage (
    tenant        TEXT NOT NULL,
    day           INTEGER NOT NULL,
    centre        TEXT NOT NULL,
    flow          TEXT NOT NULL,
    step          TEXT NOT NULL,
    model         TEXT NOT NULL,
    band          INTEGER NOT NULL,
    model_calls   INTEGER NOT NULL,
    input         INTEGER NOT NULL,
    cache_read    INTEGER NOT NULL,
    cache_write   INTEGER NOT NULL,
    output        INTEGER NOT NULL,
    money         INTEGER NOT NULL,
    estimated     INTEGER NOT NULL,
    unpriced      INTEGER NOT NULL,
    tool_calls    INTEGER NOT NULL,
    outside_calls INTEGER NOT NULL,
    runs          INTEGER NOT NULL,
    latency       INTEGER NOT NULL,
    agent_time    INTEGER NOT NULL,
    human_time    INTEGER NOT NULL,
    PRIMARY KEY (tenant, day, centre, flow, step, model, band)
) STRICT, WITHOUT ROWID;
INSERT INTO usage SELECT '', * FROM usage_without_tenants;
DROP TABLE usage_without_tenants;
CREATE INDEX usage_of_tenants ON usage (day) WHERE tenant <> '';
