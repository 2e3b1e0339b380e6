-- Store format 2 on PostgreSQL. docs/formats.md explains each field.

-- Two replicas may both find the table missing.
SELECT pg_advisory_xact_lock(hashtext('picnicd expiring'));

CREATE TABLE IF NOT EXISTS expiring (
  name TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  expires BIGINT NOT NULL,
  body TEXT NOT NULL,
  mac TEXT NOT NULL
);

CREATE INDEX IF NOT EXISTS expiring_by_time ON expiring (expires);
