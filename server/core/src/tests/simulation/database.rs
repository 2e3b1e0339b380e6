//! What the simulation does to the database behind the replicas' backs.

use picnic_store::database::{Access, Database};

use crate::tests::server::Databases;

impl Databases {
    pub async fn revision(&self) -> usize {
        let rows: Vec<(i64,)> = self
            .store
            .fetch("SELECT revision FROM store", &[])
            .await
            .unwrap();
        rows[0].0 as usize
    }

    pub async fn snapshot(&self, number: usize) {
        for (database, table) in self.tables() {
            let copy = format!("{table}_{number}");
            run(database, &format!("DROP TABLE IF EXISTS {copy}")).await;
            run(
                database,
                &format!("CREATE TABLE {copy} AS SELECT * FROM {table}"),
            )
            .await;
        }
    }

    pub async fn roll_back(&self, number: usize) {
        for (database, table) in self.tables() {
            run(database, &format!("DELETE FROM {table}")).await;
            run(
                database,
                &format!("INSERT INTO {table} SELECT * FROM {table}_{number}"),
            )
            .await;
        }
    }

    /// Makes every commit fail after this many more, as if its process had died.
    pub async fn fail_after(&self, commits: i64) {
        let last = self.revision().await as i64 + commits;
        let fail = "BEGIN SELECT RAISE(ABORT, 'crash'); END";
        let on_store = format!("BEFORE UPDATE ON store WHEN NEW.revision > {last}");
        let on_ledger = format!("BEFORE INSERT ON certificates WHEN {commits} = 0");
        run(
            &self.store,
            &format!("CREATE TRIGGER crash {on_store} {fail}"),
        )
        .await;
        run(
            &self.ledger,
            &format!("CREATE TRIGGER crash {on_ledger} {fail}"),
        )
        .await;
    }

    pub async fn stop_failing(&self) {
        run(&self.store, "DROP TRIGGER crash").await;
        run(&self.ledger, "DROP TRIGGER crash").await;
    }

    fn tables(&self) -> [(&Database, &str); 3] {
        [
            (&self.store, "store"),
            (&self.store, "records"),
            (&self.ledger, "certificates"),
        ]
    }
}

async fn run(database: &Database, statement: &str) {
    let mut session = database.session(Access::Statements).await.unwrap();
    session.execute(statement, &[]).await.unwrap();
}
