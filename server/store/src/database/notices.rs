//! PostgreSQL's notices of changes. They only hasten what polling would find.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use tokio::sync::Notify;

use super::address::Address;
use super::connect::{connect, describe};

/// Nothing shows that a quiet connection is dead, so each is replaced after this long.
const LIFE: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_secs(1);

/// Wakes `changed` after each change, until it is dropped.
pub async fn listen(address: &Address, changed: &Notify) {
    let listen = async || -> anyhow::Result<()> {
        let open = |options| async { subscribe(options).await.map_err(describe) };
        let mut listener = connect(address, open).await?;
        while listener.try_recv().await?.is_some() {
            changed.notify_one();
        }
        Ok(())
    };
    loop {
        drop(tokio::time::timeout(LIFE, listen()).await);
        tokio::time::sleep(PAUSE).await;
    }
}

/// A standby refuses this.
async fn subscribe(options: PgConnectOptions) -> sqlx::Result<PgListener> {
    let pool = PgPoolOptions::new()
        .max_connections(1)
        .connect_lazy_with(options);
    let mut listener = PgListener::connect_with(&pool).await?;
    // The options may be those of a relay, which serves one connection.
    listener.eager_reconnect(false);
    listener.listen("picnicd").await?;
    Ok(listener)
}
