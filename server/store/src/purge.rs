//! Rewriting the records' file, since both kinds of database leave old rows in theirs.

use std::time::Duration;

use tokio::time::sleep;

use crate::database::{Access, Database, Session};
use crate::error::StoreError;

const TRIES: usize = 10;
const PAUSE: Duration = Duration::from_millis(25);
const REWRITE_TIMEOUT: Duration = Duration::from_secs(300);
/// Rewriting a table of this size keeps readers out for a good part of a lease.
const LARGE_TABLE_BYTES: i64 = 64 << 20;
/// Enough for every replica to start reading the latest change.
const HEAD_START: Duration = Duration::from_secs(1);

/// Finds what makes PostgreSQL keep the rows that held secrets. The last secret went with the newest
/// row of a slot or of a destroyed version. A negative age is that of a row so old that the
/// transaction counter has wrapped.
const HOLDER: &str = "
    WITH removal AS (
      SELECT min(age(xmin)) AS age FROM records WHERE age(xmin) >= 0 AND (
        name >= 'slot/' AND name < 'slot0' OR name >= 'version/' AND name < 'version0' AND secret IS NULL)
    ), holders (age, name) AS (
      SELECT age(xmin), 'the replication slot ' || quote_ident(slot_name) FROM pg_replication_slots
      UNION ALL SELECT age(transaction), 'a prepared transaction' FROM pg_prepared_xacts
      UNION ALL SELECT nullif(current_setting('vacuum_defer_cleanup_age', true)::int, 0), 'vacuum_defer_cleanup_age'
      UNION ALL SELECT age(backend_xid), 'a long transaction' FROM pg_stat_activity
      UNION ALL SELECT age(backend_xmin), 'a standby with hot_standby_feedback' FROM pg_stat_activity
        WHERE datname IS NULL
      UNION ALL SELECT age(backend_xmin), 'a long transaction, such as a dump' FROM pg_stat_activity
        WHERE datname = current_database()
      UNION ALL SELECT removal.age, 'a reader of the table' FROM pg_locks, removal
        WHERE relation = 'records'::regclass AND pid <> pg_backend_pid()
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    )
    SELECT name FROM holders, removal WHERE holders.age >= removal.age LIMIT 1";

/// How an attempt to remove the traces of secrets ended.
#[derive(Clone, PartialEq, Eq)]
pub enum Purge {
    /// The file has no trace of them.
    Done,
    /// PostgreSQL still needs the old rows, for what this names.
    HeldBackBy(String),
}

pub(crate) async fn purge(database: &Database) -> Result<Purge, StoreError> {
    let mut session = database.session(Access::Statements).await?;
    if !session.is_shared() {
        return session.script("VACUUM").await.map(|()| Purge::Done);
    }
    let mut outcome = Purge::Done;
    for _ in 0..TRIES {
        outcome = match session.fetch(HOLDER, &[]).await?.pop() {
            Some((holder,)) => Purge::HeldBackBy(holder),
            None if rewrite(&mut session).await? => return Ok(Purge::Done),
            None => Purge::HeldBackBy("a reader of the table".to_owned()),
        };
        sleep(PAUSE).await;
    }
    Ok(outcome)
}

/// Returns false if the table is in use. Waiting for its lock would hold up every replica.
async fn rewrite(session: &mut Session) -> Result<bool, StoreError> {
    let file = "SELECT pg_relation_filenode('records')::bigint, pg_table_size('records')";
    let (before, bytes): (i64, i64) = session.fetch_one(file, &[]).await?;
    if bytes > LARGE_TABLE_BYTES {
        sleep(HEAD_START).await;
    }
    session
        .slow_script("VACUUM (FULL, SKIP_LOCKED) records", REWRITE_TIMEOUT)
        .await?;
    let (after, _): (i64, i64) = session.fetch_one(file, &[]).await?;
    Ok(after != before)
}
