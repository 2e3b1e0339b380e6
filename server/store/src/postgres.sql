-- Store format 1 and ledger format 1 on PostgreSQL, with the audit log. docs/formats.md explains each field.

CREATE TABLE store (
  format BIGINT NOT NULL PRIMARY KEY,
  revision BIGINT NOT NULL,
  mac BYTEA NOT NULL
);

CREATE TABLE records (
  name TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  revision BIGINT NOT NULL,
  body TEXT NOT NULL,
  secret BYTEA,
  mac BYTEA NOT NULL
);

CREATE INDEX records_by_revision ON records (revision);

CREATE TABLE ledger (
  format BIGINT NOT NULL PRIMARY KEY
);

CREATE TABLE certificates (
  ca TEXT COLLATE "C" NOT NULL,
  serial TEXT COLLATE "C" NOT NULL,
  place TEXT COLLATE "C" NOT NULL,
  request TEXT COLLATE "C",
  subject_key TEXT COLLATE "C" NOT NULL,
  body TEXT NOT NULL,
  mac TEXT NOT NULL,
  der BYTEA NOT NULL,
  PRIMARY KEY (ca, serial),
  UNIQUE (ca, place),
  UNIQUE (ca, request)
);

CREATE INDEX certificates_by_key ON certificates (ca, subject_key, place);

CREATE TABLE audit (
  chain TEXT COLLATE "C" NOT NULL,
  segment BIGINT NOT NULL,
  place BIGINT NOT NULL,
  last_record BIGINT NOT NULL,
  last_hash BYTEA NOT NULL,
  lines BYTEA NOT NULL,
  PRIMARY KEY (chain, segment, place)
);

-- Hashes and signatures hardly compress, and trying would slow each commit.
ALTER TABLE audit ALTER lines SET STORAGE EXTERNAL;
ALTER TABLE certificates ALTER der SET STORAGE EXTERNAL;

INSERT INTO store (format, revision, mac) VALUES (1, 0, '');
INSERT INTO ledger (format) VALUES (1);
