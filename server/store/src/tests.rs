//! Several processes' stores on one database, which is put back to earlier copies.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::database::{Access, Database};
use crate::{
    Draft, Ledger, LedgerRow, MasterKey, Record, RecordKind, Secret, SlotKind, Store, StoreError,
    SystemClock, tables,
};

#[derive(Serialize, Deserialize)]
struct Key(usize);

impl Record for Key {
    const KIND: RecordKind = RecordKind::Key;
}

#[derive(Serialize, Deserialize)]
struct Profile;

impl Record for Profile {
    const KIND: RecordKind = RecordKind::CaProfile;
}

#[derive(Clone, Copy, Debug)]
enum Release {
    Current,
    /// It notes no history.
    First,
}

struct Shared(Database);

impl Shared {
    async fn new() -> Self {
        let database = Database::sqlite(Path::new(":memory:"));
        let master = Arc::new(MasterKey::new(Secret::generate().unwrap()));
        let fill = |draft: &mut Draft| {
            draft.put("disabled", &Key(0));
            draft.add_slot(SlotKind::KeyFile, &secret())
        };
        Store::create(&database, master, Timestamp::now(), fill)
            .await
            .unwrap();
        Self(database)
    }

    async fn process(&self) -> Store {
        let store = Store::open(self.0.clone(), Arc::new(SystemClock));
        let store = store.await.unwrap();
        store.unseal(secret()).await.unwrap();
        store
    }

    async fn change(&self, by: &Store, release: Release, plan: impl FnOnce(&mut Draft)) {
        let plan = |draft: &mut Draft| {
            plan(draft);
            Ok::<_, StoreError>(())
        };
        if let Release::Current = release {
            return by.begin(plan).await.unwrap().0.commit().await.unwrap();
        }
        by.refresh().await.unwrap();
        let update = {
            let records = by.read().unwrap();
            let mut draft = Draft::new(&records, records.master().unwrap().clone(), by.now());
            plan(&mut draft).unwrap();
            draft.finish().unwrap()
        };
        let mut session = self.0.session(Access::Write).await.unwrap();
        tables::write(&mut session, &update.changes, &update.header)
            .await
            .unwrap();
        session.commit().await.unwrap();
        by.refresh().await.unwrap();
    }

    async fn sql(&self, script: &'static str) {
        let mut session = self.0.session(Access::Statements).await.unwrap();
        session.script(script).await.unwrap();
    }

    async fn keep_copy(&self) {
        self.sql(
            "CREATE TABLE kept_store AS SELECT * FROM store;
             CREATE TABLE kept_records AS SELECT * FROM records",
        )
        .await;
    }

    /// Puts the copy in the database's place, and keeps what was there as the copy.
    async fn swap_with_copy(&self) {
        self.sql(
            "CREATE TABLE s AS SELECT * FROM kept_store; DROP TABLE kept_store;
             CREATE TABLE r AS SELECT * FROM kept_records; DROP TABLE kept_records",
        )
        .await;
        self.keep_copy().await;
        self.sql(
            "DELETE FROM store; INSERT INTO store SELECT * FROM s; DROP TABLE s;
             DELETE FROM records; INSERT INTO records SELECT * FROM r; DROP TABLE r",
        )
        .await;
    }
}

fn secret() -> Secret {
    Secret::from_bytes(&[7; 32]).unwrap()
}

#[track_caller]
fn assert_rolled_back<T>(result: Result<T, StoreError>) {
    let error = result.err();
    assert!(
        matches!(error, Some(StoreError::RolledBack(_))),
        "{error:?}"
    );
}

/// It stays sealed until the right database is back.
async fn assert_notices_rollback(shared: &Shared, replica: &Store) {
    assert_rolled_back(replica.refresh().await);
    assert!(replica.is_sealed());
    assert!(replica.take_self_seal().unwrap().cause.contains("earlier"));
    assert_rolled_back(replica.unseal(secret()).await);
    shared.swap_with_copy().await;
    replica.unseal(secret()).await.unwrap();
}

#[tokio::test]
async fn a_rollback_is_noticed_whether_the_revision_is_then_lower_equal_or_higher() {
    for (lost, later) in [(1, 0), (1, 1), (1, 9), (5, 2), (5, 5), (5, 9)] {
        for later_release in [Release::Current, Release::First] {
            for is_own_change in [true, false] {
                let shared = Shared::new().await;
                let replica = shared.process().await;
                let other = shared.process().await;
                let writer = if is_own_change { &replica } else { &other };
                shared.change(writer, Release::Current, |_| ()).await;
                shared.keep_copy().await;
                for round in 0..lost {
                    let disable = |draft: &mut Draft| draft.put("disabled", &Key(round + 1));
                    shared.change(writer, Release::Current, disable).await;
                }
                replica.refresh().await.unwrap();

                shared.swap_with_copy().await;
                let newcomer = shared.process().await;
                for _ in 0..later {
                    // The same record, so that no row gives the loss away.
                    let enable = |draft: &mut Draft| draft.put("disabled", &Key(0));
                    shared.change(&newcomer, later_release, enable).await;
                }
                assert_notices_rollback(&shared, &replica).await;
            }
        }
    }
}

#[tokio::test]
async fn a_lost_change_of_the_first_release_is_noticed_by_its_rows() {
    let changes: [fn(&mut Draft); 3] = [
        |draft| draft.put("disabled", &Key(1)),
        |draft| draft.put("added", &Key(1)),
        |draft| draft.remove::<Profile>("removed"),
    ];
    for lost in changes {
        for later_release in [Release::Current, Release::First] {
            for later in [0, 1, 3] {
                let shared = Shared::new().await;
                let replica = shared.process().await;
                let add = |draft: &mut Draft| draft.put("removed", &Profile);
                shared.change(&replica, Release::Current, add).await;
                shared.keep_copy().await;
                shared
                    .change(&shared.process().await, Release::First, lost)
                    .await;
                replica.refresh().await.unwrap();

                shared.swap_with_copy().await;
                let newcomer = shared.process().await;
                for round in 0..later {
                    let other = |draft: &mut Draft| draft.put("other", &Key(round));
                    shared.change(&newcomer, later_release, other).await;
                }
                assert_notices_rollback(&shared, &replica).await;
            }
        }
    }
}

#[tokio::test]
async fn a_rollback_is_noticed_before_a_change_and_across_a_seal_and_a_new_master_key() {
    let shared = Shared::new().await;
    let writing = shared.process().await;
    let sealed = shared.process().await;
    shared.keep_copy().await;
    shared.change(&writing, Release::Current, |_| ()).await;
    sealed.refresh().await.unwrap();
    sealed.seal().await;

    shared.swap_with_copy().await;
    let newcomer = shared.process().await;
    for _ in 0..2 {
        let rotate = |draft: &mut Draft| draft.rotate_master_key().unwrap();
        shared.change(&newcomer, Release::Current, rotate).await;
    }
    assert_rolled_back(writing.begin(|_| Ok(())).await);
    assert!(writing.is_sealed());
    assert_rolled_back(sealed.unseal(secret()).await);
}

#[tokio::test]
async fn a_replica_follows_an_honest_history_of_both_releases_from_any_distance() {
    let shared = Shared::new().await;
    let writers = [shared.process().await, shared.process().await];
    let mut replicas = Vec::new();
    for stride in [2, 7, 50, 300] {
        replicas.push((stride, shared.process().await));
    }
    let sealed = shared.process().await;
    sealed.seal().await;
    for round in 1..=300_usize {
        let release = match round % 11 {
            0..4 => Release::First,
            _ => Release::Current,
        };
        let plan = |draft: &mut Draft| match round % 3 {
            _ if round % 97 == 0 => draft.rotate_master_key().unwrap(),
            0 => draft.put(&(round % 5).to_string(), &Profile),
            1 => draft.remove::<Profile>(&(round % 5).to_string()),
            _ => draft.put(&(round % 13).to_string(), &Key(round)),
        };
        let writer = &writers[round % 2];
        shared.change(writer, release, plan).await;
        for (_, replica) in replicas.iter().filter(|(stride, _)| round % stride == 0) {
            replica.refresh().await.unwrap();
            assert!(replica.is_same_as(writer) && !replica.is_sealed());
        }
    }
    sealed.unseal(secret()).await.unwrap();
}

#[tokio::test]
async fn a_replica_that_is_too_many_writers_behind_says_so() {
    let shared = Shared::new().await;
    let [near, far, writer] = [
        shared.process().await,
        shared.process().await,
        shared.process().await,
    ];
    shared.change(&far, Release::Current, |_| ()).await;
    near.refresh().await.unwrap();
    for count in 1..=256 {
        if count == 256 {
            near.refresh().await.unwrap();
        }
        writer.change_writer_id().await;
        shared.change(&writer, Release::Current, |_| ()).await;
    }
    near.refresh().await.unwrap();
    let error = far.refresh().await.unwrap_err().to_string();
    assert!(error.contains("too many to tell"), "{error}");
}

#[tokio::test]
async fn following_a_change_reads_no_row_that_it_left_alone() {
    let shared = Shared::new().await;
    let writer = shared.process().await;
    let replica = shared.process().await;
    let untouched = || replica.read().unwrap().row("key/disabled").unwrap().clone();
    let before = untouched();
    let changes: [fn(&mut Draft); 4] = [
        |draft| (0..3).for_each(|name| draft.put(&name.to_string(), &Profile)),
        |draft| draft.remove::<Profile>("0"),
        |draft| {
            (0..2 * tables::PAGE_ROWS + 1).for_each(|name| draft.put(&name.to_string(), &Key(0)));
            draft.remove::<Profile>("1");
        },
        |draft| draft.remove::<Profile>("2"),
    ];
    for change in changes {
        shared.change(&writer, Release::Current, change).await;
        replica.refresh().await.unwrap();
        let paths = |store: &Store| -> Vec<_> {
            let records = store.read().unwrap();
            records.rows().map(|(path, _)| path.to_owned()).collect()
        };
        assert!(paths(&replica) == paths(&writer));
        assert!(Arc::ptr_eq(&untouched(), &before));
    }
}

fn row(serial: &str) -> LedgerRow {
    LedgerRow {
        ca: "ca".to_owned(),
        serial: serial.to_owned(),
        cursor: serial.to_owned(),
        request: None,
        subject_key: String::new(),
        body: String::new(),
        mac: serial.to_owned(),
        der: Vec::new(),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_rival_rows_in_one_group_only_the_first_is_new() {
    let shared = Shared::new().await;
    let ledger = Ledger::new(shared.0.clone()).unwrap();
    ledger.prepare().await.unwrap();
    assert!(ledger.add(row("old")).await.unwrap());
    let rival = |serial: &str| LedgerRow {
        mac: "rival".to_owned(),
        ..row(serial)
    };
    let retry = |serial: &str| LedgerRow {
        request: Some("same".to_owned()),
        ..row(serial)
    };
    let mut cases = vec![
        (row("old"), false),
        (row("a"), true),
        (row("a"), false),
        (rival("a"), false),
        (retry("b"), true),
        (retry("c"), false),
        (rival("c"), true),
    ];
    // More than one statement takes.
    cases.extend((0..70).map(|number| (row(&(number % 60).to_string()), number < 60)));
    let (rows, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(ledger.add_all(&rows).await.unwrap(), expected);
    for (serial, mac) in [("a", "a"), ("c", "rival"), ("59", "59")] {
        assert_eq!(
            ledger.by_serial("ca", serial).await.unwrap().unwrap().mac,
            mac
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ledger_that_lost_a_row_of_this_process_seals_the_store() {
    for is_idle in [true, false] {
        let shared = Shared::new().await;
        let store = shared.process().await;
        let ledger = Ledger::new(shared.0.clone()).unwrap();
        ledger.prepare().await.unwrap();
        ledger.report_rollbacks_to(store.rollback_alarm());
        for (serial, is_new) in [("1", true), ("2", true), ("1", false)] {
            assert_eq!(ledger.add(row(serial)).await.unwrap(), is_new);
        }
        ledger.check_own_rows().await.unwrap();

        shared
            .sql("DELETE FROM certificates WHERE serial = '2'")
            .await;
        if is_idle {
            assert_rolled_back(ledger.check_own_rows().await);
        } else {
            assert_rolled_back(ledger.add(row("3")).await);
        }
        assert!(store.is_sealed());
        store.refresh().await.unwrap();
        assert!(store.take_self_seal().is_some());
        assert!(store.read_unverified().master().is_err());
        assert_rolled_back(store.unseal(secret()).await);
    }
}
