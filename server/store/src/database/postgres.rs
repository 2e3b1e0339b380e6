//! Connections to PostgreSQL, none of which is waited for without a limit. sqlx's own pool tests
//! each connection that comes back, and would lose all its connections to a database that is silent.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use sqlx::postgres::PgRow;
use sqlx::{ConnectOptions, Connection, PgConnection};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::timeout;

use super::address::Address;
use super::connect::{connect, describe, no_answer};
use super::statement::{Access, Value, query};
use crate::blocking::blocking;
use crate::error::StoreError;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(2);

/// A replica that is cut off must not keep its locks, nor may a commit return before it is durable.
/// Every query has an index, which a plan that was cached for a small table would go on ignoring
/// while the table grows.
const SETTINGS: &str = "SELECT pg_is_in_recovery(),
    set_config('statement_timeout', $1, false), set_config('idle_in_transaction_session_timeout', $1, false),
    set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false),
    set_config('enable_seqscan', 'off', false), set_config('enable_bitmapscan', 'off', false), set_config('jit', 'off', false)";

pub struct Pool {
    address: Address,
    idle: Mutex<Vec<PgConnection>>,
    permits: Arc<Semaphore>,
}

pub struct Session {
    pool: Arc<Pool>,
    /// `None` while a statement runs, so that one that fails or is cancelled drops the connection.
    connection: Option<PgConnection>,
    is_in_transaction: bool,
    permit: Option<OwnedSemaphorePermit>,
    pub answer_timeout: Duration,
}

impl Pool {
    pub fn new(address: Address, connections: usize) -> Self {
        Self {
            address,
            idle: Mutex::default(),
            permits: Arc::new(Semaphore::new(connections)),
        }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub async fn session(self: &Arc<Self>, access: Access) -> Result<Session, StoreError> {
        let permit = timeout(
            self.address.answer_timeout,
            self.permits.clone().acquire_owned(),
        )
        .await;
        let permit = Some(
            permit
                .ok()
                .and_then(Result::ok)
                .ok_or_else(|| timed_out(self.address.answer_timeout))?,
        );
        let connection = self.idle().pop();
        let mut session = Session {
            pool: self.clone(),
            connection,
            is_in_transaction: false,
            permit,
            answer_timeout: self.address.answer_timeout,
        };
        match access {
            Access::Statements => (),
            Access::Read => {
                session
                    .script("BEGIN ISOLATION LEVEL REPEATABLE READ")
                    .await?
            }
            Access::Write => {
                session
                    .script("BEGIN ISOLATION LEVEL READ COMMITTED")
                    .await?
            }
        }
        session.is_in_transaction = access != Access::Statements;
        Ok(session)
    }

    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle());
        for connection in idle {
            drop(timeout(CLOSE_TIMEOUT, connection.close()).await);
        }
    }

    async fn connect(&self) -> Result<PgConnection, StoreError> {
        let milliseconds = self.address.answer_timeout.as_millis();
        connect(&self.address, |options| async move {
            let mut connection = options.connect().await.map_err(describe)?;
            let settings = sqlx::query_scalar(SETTINGS).bind(milliseconds.to_string());
            // A standby would renew the lease of a replica that it tells nothing new.
            if settings
                .fetch_one(&mut connection)
                .await
                .map_err(describe)?
            {
                return Err("PostgreSQL is a standby; name the primary".to_owned());
            }
            Ok(connection)
        })
        .await
    }

    fn idle(&self) -> MutexGuard<'_, Vec<PgConnection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Session {
    pub async fn execute(
        &mut self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<u64, StoreError> {
        self.run(|to| {
            query(statement, values)
                .execute(to)
                .map_ok(|done| done.rows_affected())
                .boxed()
        })
        .await
    }

    pub async fn fetch(
        &mut self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<PgRow>, StoreError> {
        self.run(|to| query(statement, values).fetch_all(to).boxed())
            .await
    }

    pub async fn script(&mut self, script: &'static str) -> Result<(), StoreError> {
        self.run(|to| sqlx::Executor::execute(to, script).map_ok(drop).boxed())
            .await
    }

    pub async fn slow_script(
        &mut self,
        script: &'static str,
        limit: Duration,
    ) -> Result<(), StoreError> {
        let usual = self.answer_timeout;
        self.set_timeout(limit.max(usual)).await?;
        self.script(script).await?;
        self.set_timeout(usual).await
    }

    pub async fn keep_alive_during<T>(
        &mut self,
        work: impl FnOnce() -> T,
    ) -> Result<T, StoreError> {
        let answer_timeout = self.answer_timeout;
        let mut connection = self.connection.take().ok_or(timed_out(answer_timeout))?;
        let (working, mut finished) = oneshot::channel::<()>();
        let pinging = tokio::spawn(async move {
            while timeout(KEEP_ALIVE_INTERVAL, &mut finished).await.is_err() {
                let ping = sqlx::Executor::execute(&mut connection, "SELECT");
                let answer = timeout(answer_timeout, ping).await;
                answer
                    .map_err(|_| timed_out(answer_timeout))?
                    .map_err(failure)?;
            }
            Ok::<_, StoreError>(connection)
        });
        let result = blocking(work);
        drop(working);
        let stopped = |_| StoreError::Unavailable("the server is stopping".to_owned());
        self.connection = Some(pinging.await.map_err(stopped)??);
        Ok(result)
    }

    async fn set_timeout(&mut self, limit: Duration) -> Result<(), StoreError> {
        let statement = "SELECT set_config('statement_timeout', $1, false)";
        let milliseconds = limit.as_millis().to_string();
        self.execute(statement, &[Value::text(&milliseconds)])
            .await?;
        self.answer_timeout = limit;
        Ok(())
    }

    pub async fn commit(mut self) -> Result<(), StoreError> {
        self.end("COMMIT").await
    }

    async fn end(&mut self, how: &'static str) -> Result<(), StoreError> {
        if self.is_in_transaction {
            self.script(how).await?;
        }
        self.is_in_transaction = false;
        Ok(())
    }

    /// An idle connection may have ended unseen, so outside a transaction a new one gets a try too.
    async fn run<T>(
        &mut self,
        send: impl Fn(&mut PgConnection) -> BoxFuture<'_, sqlx::Result<T>>,
    ) -> Result<T, StoreError> {
        let answer_timeout = self.answer_timeout;
        loop {
            let (mut connection, has_another_try) = match self.connection.take() {
                Some(connection) => (connection, !self.is_in_transaction),
                None if self.is_in_transaction => return Err(timed_out(answer_timeout)),
                None => (self.pool.connect().await?, false),
            };
            match timeout(answer_timeout, send(&mut connection)).await {
                Ok(Ok(answer)) => {
                    self.connection = Some(connection);
                    return Ok(answer);
                }
                Ok(Err(_)) if has_another_try => (),
                Ok(Err(error)) => return Err(failure(error)),
                Err(_) => {
                    self.pool.idle().clear();
                    return Err(timed_out(answer_timeout));
                }
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some(connection) = self.connection.take() else {
            return;
        };
        if !self.is_in_transaction {
            return self.pool.idle().push(connection);
        }
        let pool = self.pool.clone();
        let permit = self.permit.take();
        let answer_timeout = self.answer_timeout;
        let roll_back = async move {
            let mut session = Self {
                pool,
                connection: Some(connection),
                is_in_transaction: true,
                permit,
                answer_timeout,
            };
            drop(session.end("ROLLBACK").await);
        };
        drop(Handle::try_current().map(|runtime| runtime.spawn(roll_back)));
    }
}

fn timed_out(waited: Duration) -> StoreError {
    StoreError::Unavailable(no_answer(waited))
}

fn failure(error: sqlx::Error) -> StoreError {
    // The SQLSTATEs undefined_table, undefined_column, data_corrupted and index_corrupted.
    const DAMAGE: [&str; 4] = ["42P01", "42703", "XX001", "XX002"];
    match error.as_database_error() {
        Some(reported) if reported.code().is_some_and(|code| DAMAGE.contains(&&*code)) => {
            StoreError::Damaged(reported.message().to_owned())
        }
        _ => StoreError::Unavailable(describe(error)),
    }
}
