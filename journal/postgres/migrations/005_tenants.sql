-- The tenant that a row belongs to, or ''. The indexes leave out the rows that have none.
-- Two columns are indexed as expressions. A query that repeats those cannot be given an index
-- of all tenants' rows, as it otherwise may be while the planner's statistics are stale.
ALTER TABLE reins_runs ADD tenant text COLLATE "C" NOT NULL DEFAULT '';
CREATE INDEX reins_runs_by_tenant ON reins_runs (tenant, key) WHERE tenant <> '';
CREATE INDEX reins_runs_by_tenant_and_status ON reins_runs (tenant, (status || ''), key) WHERE tenant <> '';
CREATE INDEX reins_runs_by_tenant_and_flow ON reins_runs (tenant, (status || ''), flow, key) WHERE tenant <> '';

ALTER TABLE reins_stubs ADD tenant text COLLATE "C" NOT NULL DEFAULT '';

ALTER TABLE reins_requests ADD tenant text COLLATE "C" NOT NULL DEFAULT '';
CREATE INDEX reins_pending_by_tenant ON reins_requests (tenant, key) WHERE state = 'pending' AND tenant <> '';
CREATE INDEX reins_pending_by_tenant_and_role ON reins_requests (tenant, (role || ''), key) WHERE state = 'pending' AND tenant <> '';

ALTER TABLE reins_usage ADD tenant text COLLATE "C" NOT NULL DEFAULT '',
    DROP CONSTRAINT reins_usage_pkey, ADD PRIMARY KEY (tenant, day, centre, flow, step, model, band);
CREATE INDEX reins_usage_of_tenants ON reins_usage (day) WHERE tenant <> '';
