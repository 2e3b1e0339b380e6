-- Store format 1. docs/formats.md explains each field.

CREATE TABLE store (
    format BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    mac BLOB NOT NULL
);

CREATE TABLE records (
    name TEXT NOT NULL PRIMARY KEY,
    revision BIGINT NOT NULL,
    body TEXT NOT NULL,
    secret BLOB,
    mac BLOB NOT NULL
);

CREATE INDEX records_by_revision ON records (revision);

INSERT INTO store (format, revision, mac) VALUES (1, 0, x'');
