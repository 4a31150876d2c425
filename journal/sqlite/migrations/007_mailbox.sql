-- The mailbox. Ids of messages and boxes are keyed digests. No time here is null.
--
-- A row is marked as passed once a search has found it to have ended, so that later
-- searches need not step over it again. It still matches a search for an earlier time.
CREATE TABLE messages (
    key     INTEGER PRIMARY KEY,
    id      BLOB NOT NULL UNIQUE,
    box     BLOB NOT NULL,
    time    INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    state   TEXT NOT NULL, -- free, assigned or taken
    passed  INTEGER NOT NULL,
    run     TEXT NOT NULL, -- the id that a Create with this message gave, or ''
    data    BLOB
) STRICT;
CREATE INDEX messages_in_line ON messages (box, time) WHERE state = 'free' AND passed = 0;
CREATE INDEX messages_by_end ON messages (box, passed, expires) WHERE state = 'free';
CREATE INDEX messages_to_expire ON messages (expires) WHERE state <> 'assigned';

CREATE TABLE waits (
    key      INTEGER PRIMARY KEY,
    run      INTEGER NOT NULL, -- runs.key
    id       TEXT NOT NULL,
    box      BLOB NOT NULL,
    opened   INTEGER NOT NULL,
    deadline INTEGER NOT NULL, -- the largest integer if there is none
    passed   INTEGER NOT NULL,
    message  INTEGER,          -- messages.key, once one is assigned
    signal   INTEGER,          -- signals.id of that message's delivery
    UNIQUE (run, id)
) STRICT;
CREATE INDEX waits_in_line ON waits (box) WHERE message IS NULL AND passed = 0;
CREATE INDEX waits_by_end ON waits (box, passed, deadline) WHERE message IS NULL;

-- The sealed state that each run last published.
CREATE TABLE states (
    run  INTEGER PRIMARY KEY, -- runs.key
    data BLOB NOT NULL
) STRICT;

-- Each group's members in the order in which the runs were stored.
CREATE INDEX members_by_age ON members (name, run);

-- The version of its flow that a run has moved to, or 0.
ALTER TABLE runs ADD COLUMN migrated INTEGER NOT NULL DEFAULT 0;
