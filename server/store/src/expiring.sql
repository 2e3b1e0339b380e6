-- Store format 2, beside the ledger. docs/formats.md explains each field.

CREATE TABLE IF NOT EXISTS expiring (
    name TEXT NOT NULL PRIMARY KEY,
    expires BIGINT NOT NULL,
    body TEXT NOT NULL,
    mac TEXT NOT NULL
);

CREATE INDEX IF NOT EXISTS expiring_by_time ON expiring (expires);
