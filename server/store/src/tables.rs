//! The store's SQL.

use std::time::Duration;

use super::records::{Changes, Header};
use crate::database::{Access, Database, Session, Value};
use crate::error::StoreError;
use crate::records::Row;

const FORMAT: i64 = 1;
const ROWS_IN_ONE_STATEMENT: usize = 64;
const PURGE_TRIES: usize = 10;
const PURGE_PAUSE: Duration = Duration::from_millis(25);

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
            .script("SELECT FROM store FOR UPDATE; NOTIFY picnicd")
            .await?;
    }
    Ok(session)
}

/// Rewrites the records' file, since both kinds of database leave old rows in theirs. Returns false
/// if PostgreSQL still needs those, as during a dump.
pub async fn purge(database: &Database) -> Result<bool, StoreError> {
    let mut session = database.session(Access::Statements).await?;
    if !session.is_shared() {
        return session.script("VACUUM").await.map(|()| true);
    }
    let file = "pg_relation_filenode('records')::bigint";
    let (now, old): (String, i64) = session
        .fetch_one(
            &format!("SELECT pg_current_xact_id()::xid::text, {file}"),
            &[],
        )
        .await?;
    let has_older = "SELECT EXISTS (SELECT FROM pg_stat_activity
        WHERE age(backend_xid) >= age($1::xid)
        OR age(backend_xmin) >= age($1::xid) AND coalesce(datname = current_database(), true))";
    for _ in 0..PURGE_TRIES {
        if let (false,) = session.fetch_one(has_older, &[Value::text(&now)]).await? {
            // Waiting for the lock would hold up every replica behind it.
            session.script("VACUUM (FULL, SKIP_LOCKED) records").await?;
            if session
                .fetch_one::<(i64,)>(&format!("SELECT {file}"), &[])
                .await?
                .0
                != old
            {
                return Ok(true);
            }
        }
        tokio::time::sleep(PURGE_PAUSE).await;
    }
    Ok(false)
}

pub async fn header(session: &mut Session) -> Result<Header, StoreError> {
    match session.fetch_one("SELECT format FROM store", &[]).await? {
        (FORMAT,) => (),
        (format @ ..FORMAT,) => {
            return Err(StoreError::Damaged(format!("there is no format {format}")));
        }
        (format,) => return Err(StoreError::LaterFormat(format)),
    }
    let (revision, mac) = session
        .fetch_one("SELECT revision, mac FROM store", &[])
        .await?;
    Ok(Header { revision, mac })
}

pub async fn rows_after(
    session: &mut Session,
    revision: i64,
) -> Result<Vec<(String, Row)>, StoreError> {
    let query = "SELECT name, body, secret, mac FROM records WHERE revision > $1";
    let rows = session
        .fetch(query, &[Value::Number(revision)])
        .await?
        .into_iter();
    Ok(rows
        .map(|(path, body, secret, mac)| (path, Row { body, secret, mac }))
        .collect())
}

/// Thousands of rows come as one text, four lines each, since fetching them one by one is most of a
/// large store's start-up. No authentic field has a line feed.
pub async fn all_rows(session: &mut Session) -> Result<Vec<(String, Row)>, StoreError> {
    let lines = if session.is_shared() {
        "string_agg(concat_ws(chr(10), name, body, encode(coalesce(secret, ''), 'hex'), \
         encode(mac, 'hex')), chr(10))"
    } else {
        "group_concat(concat_ws(char(10), name, body, hex(secret), hex(mac)), char(10))"
    };
    let query = format!(
        "SELECT max(name), {lines} FROM (SELECT * FROM records WHERE name > $1 ORDER BY name \
         LIMIT 2048) AS page"
    );
    let mut rows = Vec::new();
    let mut after = String::new();
    while let (Some(last), Some(page)) = session
        .fetch_one::<(Option<String>, Option<String>)>(&query, &[Value::text(&after)])
        .await?
    {
        for fields in page.split('\n').collect::<Vec<_>>().chunks(4) {
            let read = || {
                let [path, body, secret, mac] = *fields else {
                    return None;
                };
                let secret = Some(hex::decode(secret).ok()?).filter(|secret| !secret.is_empty());
                Some((
                    path.to_owned(),
                    Row {
                        body: body.to_owned(),
                        secret,
                        mac: hex::decode(mac).ok()?,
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
    for rows in rows.chunks(ROWS_IN_ONE_STATEMENT) {
        let values = [&[revision], rows.as_flattened()].concat();
        session.execute(&upsert(rows.len()), &values).await?;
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
