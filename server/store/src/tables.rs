//! The store's SQL.

use std::collections::HashSet;
use std::time::Duration;

use super::records::{Changes, Header};
use crate::database::{Access, Database, Session, Value};
use crate::error::StoreError;
use crate::format::{Format, LATEST_FORMAT};
use crate::history::History;
use crate::record::{Record, RecordKind};
use crate::records::Row;

/// A change of more rows than this is large.
pub const PAGE_ROWS: usize = 2048;
/// A connection keeps each statement that it has prepared, so there must be few long ones.
const ROWS_IN_A_LONG_STATEMENT: usize = 1024;
const ROWS_IN_A_SHORT_STATEMENT: usize = 64;
/// As long as SQLite waits for another process's change.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// On PostgreSQL, the ledger's and the log's too.
pub async fn create(session: &mut Session) -> Result<(), StoreError> {
    let schema = if session.is_shared() {
        include_str!("postgres.sql")
    } else {
        include_str!("sqlite.sql")
    };
    session.script(schema).await
}

/// Only for PostgreSQL.
pub async fn exist(database: &Database) -> Result<bool, StoreError> {
    Ok(database
        .fetch::<(bool,)>("SELECT to_regclass('store') IS NOT NULL", &[])
        .await?
        == [(true,)])
}

/// Keeps out every other writer from the start.
pub async fn lock(database: &Database) -> Result<Session, StoreError> {
    let mut session = database.session(Access::Write).await?;
    if session.is_shared() {
        session
            .slow_script("SELECT FROM store FOR UPDATE; NOTIFY picnicd", LOCK_TIMEOUT)
            .await?;
    }
    Ok(session)
}

pub async fn header(session: &mut Session) -> Result<Header, StoreError> {
    match session.fetch_one("SELECT format FROM store", &[]).await? {
        (format @ 1..,) if format <= i64::from(LATEST_FORMAT) => (),
        (format @ ..1,) => {
            return Err(StoreError::Damaged(format!("there is no format {format}")));
        }
        (format,) => return Err(StoreError::LaterFormat(format)),
    }
    let (revision, mac) = session
        .fetch_one("SELECT revision, mac FROM store", &[])
        .await?;
    Ok(Header { revision, mac })
}

/// Returns the rows that were written after `revision`, oldest first, up to one more than a page.
pub async fn first_rows_after(
    session: &mut Session,
    revision: i64,
) -> Result<Vec<(String, Row)>, StoreError> {
    let query = "SELECT name, body, secret, mac, revision FROM records WHERE revision > $1
                 ORDER BY revision LIMIT $2";
    let values = [revision, PAGE_ROWS as i64 + 1].map(Value::Number);
    let rows = session.fetch(query, &values).await?;
    let named = |(path, body, secret, mac, revision)| {
        (
            path,
            Row {
                body,
                secret,
                mac,
                revision,
            },
        )
    };
    Ok(rows.into_iter().map(named).collect())
}

/// Returns the path of every record that is of a kind which can be removed.
pub async fn removable_paths(session: &mut Session) -> Result<HashSet<String>, StoreError> {
    let mut paths = HashSet::new();
    for kind in RecordKind::REMOVABLE {
        // "0" follows "/".
        let [first, end] = ["/", "0"].map(|last| format!("{}{last}", kind.name()));
        let query = "SELECT name FROM records WHERE name >= $1 AND name < $2";
        let values = [Value::text(&first), Value::text(&end)];
        let rows: Vec<(String,)> = session.fetch(query, &values).await?;
        paths.extend(rows.into_iter().map(|(path,)| path));
    }
    Ok(paths)
}

/// Returns whether the store is at `revision`, or has had only checkpoints and CRLs since.
pub async fn has_only_routine_changes_after(
    database: &Database,
    revision: i64,
) -> Result<bool, StoreError> {
    use RecordKind::{AuditAnchor, AuditEnded, Crl, CrlState};
    let mut session = database.session(Access::Statements).await?;
    let latest = header(&mut session).await?.revision;
    if latest <= revision {
        return Ok(latest == revision);
    }
    let query = "SELECT name FROM records WHERE revision > $1 ORDER BY revision LIMIT $2";
    let values = [revision, PAGE_ROWS as i64].map(Value::Number);
    let rows: Vec<(String,)> = session.fetch(query, &values).await?;
    let routine = [AuditAnchor, AuditEnded, Crl, CrlState];
    let is_routine = |(path,): &(String,)| {
        History::is_in_every_change(path) || routine.iter().any(|kind| kind.has(path))
    };
    Ok(rows.len() < PAGE_ROWS && rows.iter().all(is_routine))
}

pub async fn all_rows(session: &mut Session) -> Result<Vec<(String, Row)>, StoreError> {
    rows_after(session, i64::MIN).await
}

/// Thousands of rows come as one text, five lines each, since fetching them one by one is most of a
/// large store's start-up. No authentic field has a line feed.
pub async fn rows_after(
    session: &mut Session,
    revision: i64,
) -> Result<Vec<(String, Row)>, StoreError> {
    let lines = if session.is_shared() {
        "string_agg(concat_ws(chr(10), name, body, encode(coalesce(secret, ''), 'hex'), \
         encode(mac, 'hex'), revision), chr(10))"
    } else {
        "group_concat(concat_ws(char(10), name, body, hex(secret), hex(mac), revision), char(10))"
    };
    // The sum keeps the planner from the index of revisions, with which each page would sort them all.
    let query = format!(
        "SELECT max(name), {lines} FROM (SELECT * FROM records WHERE name > $1 AND revision + 0 > \
         $2 ORDER BY name LIMIT {PAGE_ROWS}) AS page"
    );
    let mut rows = Vec::new();
    let mut after = String::new();
    while let (Some(last), Some(page)) = session
        .fetch_one::<(Option<String>, Option<String>)>(
            &query,
            &[Value::text(&after), Value::Number(revision)],
        )
        .await?
    {
        for fields in page.split('\n').collect::<Vec<_>>().chunks(5) {
            let read = || {
                let [path, body, secret, mac, revision] = *fields else {
                    return None;
                };
                let secret = Some(hex::decode(secret).ok()?).filter(|secret| !secret.is_empty());
                Some((
                    path.to_owned(),
                    Row {
                        body: body.to_owned(),
                        secret,
                        mac: hex::decode(mac).ok()?,
                        revision: revision.parse().ok()?,
                    },
                ))
            };
            rows.push(read().ok_or_else(|| StoreError::in_record(fields[0], "is malformed"))?);
        }
        // A name that is not text would sort after every other, and come again.
        if std::mem::replace(&mut after, last) >= after {
            return Err(StoreError::in_record(&after, "is misnamed"));
        }
    }
    Ok(rows)
}

pub async fn write(
    session: &mut Session,
    changes: &Changes,
    header: &Header,
) -> Result<(), StoreError> {
    let mut rows = Vec::new();
    for (path, row) in changes {
        match row {
            Some(row) => rows.push([
                Value::text(path),
                Value::text(&row.body),
                Value::Bytes(row.secret.as_deref()),
                Value::bytes(&row.mac),
            ]),
            None => {
                _ = session
                    .execute("DELETE FROM records WHERE name = $1", &[Value::text(path)])
                    .await?
            }
        }
    }
    let revision = Value::Number(header.revision);
    let long = rows.chunks_exact(ROWS_IN_A_LONG_STATEMENT);
    let short = long.remainder().chunks(ROWS_IN_A_SHORT_STATEMENT);
    for rows in long.chain(short) {
        let values = [&[revision], rows.as_flattened()].concat();
        session.execute(&upsert(rows.len()), &values).await?;
    }
    let path = Format::path(Format::NAME);
    if let Some(Some(row)) = changes.get(&path) {
        let Format(format) = row.parse(&path)?;
        let query = "UPDATE store SET format = $1";
        session
            .execute(query, &[Value::Number(format.into())])
            .await?;
    }
    let query = "UPDATE store SET revision = $1, mac = $2";
    session
        .execute(query, &[revision, Value::bytes(&header.mac)])
        .await
        .map(drop)
}

fn upsert(rows: usize) -> String {
    let values = (0..rows).map(|row| {
        let [name, body, secret, mac] = [2, 3, 4, 5].map(|column| 4 * row + column);
        format!("($1, ${name}, ${body}, ${secret}, ${mac})")
    });
    format!(
        "INSERT INTO records (revision, name, body, secret, mac) VALUES {} ON CONFLICT (name) DO \
         UPDATE SET
         revision = excluded.revision, body = excluded.body, secret = excluded.secret, mac = \
         excluded.mac",
        values.collect::<Vec<_>>().join(", ")
    )
}
