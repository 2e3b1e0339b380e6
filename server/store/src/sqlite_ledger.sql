-- Ledger format 1. docs/formats.md explains each field.

CREATE TABLE IF NOT EXISTS ledger (
    format BIGINT NOT NULL PRIMARY KEY
);

CREATE TABLE IF NOT EXISTS certificates (
    ca TEXT NOT NULL,
    serial TEXT NOT NULL,
    place TEXT NOT NULL,
    request TEXT,
    subject_key TEXT NOT NULL,
    body TEXT NOT NULL,
    mac TEXT NOT NULL,
    der BLOB NOT NULL,
    PRIMARY KEY (ca, serial),
    UNIQUE (ca, place),
    UNIQUE (ca, request)
);

CREATE INDEX IF NOT EXISTS certificates_by_key ON certificates (ca, subject_key, place);

INSERT INTO ledger (format) SELECT 1 WHERE NOT EXISTS (SELECT * FROM ledger);
