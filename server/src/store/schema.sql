-- Store format 1. docs/storage.md explains each field.

CREATE TABLE store (
    format BIGINT NOT NULL,
    master_key_check BLOB NOT NULL
);

CREATE TABLE keys (
    name TEXT NOT NULL PRIMARY KEY,
    algorithm TEXT NOT NULL,
    primary_version BIGINT NOT NULL,
    created_micros BIGINT NOT NULL
);

CREATE TABLE key_versions (
    name TEXT NOT NULL REFERENCES keys (name),
    version BIGINT NOT NULL,
    created_micros BIGINT NOT NULL,
    sealed_key BLOB NOT NULL,
    -- One secret under two parameter sets can be recovered from their signatures.
    secret_fingerprint BLOB NOT NULL UNIQUE,
    PRIMARY KEY (name, version)
);
