//! Real replicas on one database, and the checks of each step against the model.

use std::collections::BTreeSet;

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use picnic_audit::sha256;
use picnic_x509::{Certificate, Crl};

use super::model::{Key, State};
use super::steps::{KEYS, REPLICAS, SNAPSHOTS, Step, Work};
use crate::error::ApiError;
use crate::keys::{self, KeyState};
use crate::tests::caller::Caller;
use crate::tests::external_ca::{csr, new_key};
use crate::tests::server::{DAY, Databases, Host, START, TestServer};

/// How far a CRL's date may be ahead of a right clock.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

/// Things that must have happened, for the checks to mean anything.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Signed,
    RefusedDisabledKey,
    ServedRevocations,
    SealedAfterRollback,
    CutShort,
    Destroyed,
}

impl Outcome {
    pub const ALL: [Self; 6] = [
        Self::Signed,
        Self::RefusedDisabledKey,
        Self::ServedRevocations,
        Self::SealedAfterRollback,
        Self::CutShort,
        Self::Destroyed,
    ];
}

pub type Tally = Vec<Outcome>;

pub struct Cluster {
    databases: Databases,
    replicas: Vec<Replica>,
    request: Bytes,
    /// What the database holds now.
    state: State,
    snapshots: Vec<State>,
    commits: u64,
    true_time: Timestamp,
    pub tally: Tally,
}

struct Replica {
    host: Host,
    clock_error: SignedDuration,
    caller: Caller,
    /// A process cannot know that its clock was wrong when it started.
    clock_error_at_start: SignedDuration,
    seen: State,
    issued: Vec<Certificate>,
}

impl Cluster {
    pub async fn start() -> Self {
        let databases = Databases::new_store().await;
        let first = Replica::start(&databases, Host::new(), SignedDuration::ZERO).await;
        for key in 0..KEYS {
            first.caller.create_key(&name(key)).await;
        }
        first.caller.create_root("root").await;
        let mut cluster = Self {
            databases,
            replicas: Vec::new(),
            request: csr("leaf", &new_key()),
            state: State::default(),
            snapshots: vec![State::default(); SNAPSHOTS],
            commits: 0,
            true_time: START,
            tally: Tally::new(),
        };
        cluster.note_commits().await;
        for number in 0..SNAPSHOTS {
            cluster.take(Step::Snapshot(number)).await;
        }
        for _ in 0..REPLICAS {
            let replica = Replica::start(&cluster.databases, Host::new(), SignedDuration::ZERO);
            let seen = cluster.state.clone();
            cluster.replicas.push(Replica {
                seen,
                ..replica.await
            });
        }
        cluster
    }

    pub async fn take(&mut self, step: Step) {
        match step {
            Step::Call { replica, work } => self.call(replica, &work, false).await,
            Step::Crash {
                replica,
                work,
                commits,
            } => {
                self.databases.fail_after(commits).await;
                self.call(replica, &work, true).await;
                self.databases.stop_failing().await;
                self.restart(replica).await;
            }
            Step::Restart { replica } => self.restart(replica).await,
            Step::SetClock { replica, error } => self.replicas[replica].set_clock(error),
            Step::Wait(time) => {
                self.true_time += time;
                for replica in &mut self.replicas {
                    replica.set_clock(SignedDuration::ZERO);
                    replica.caller.server.advance_clock(time);
                }
            }
            Step::Snapshot(number) => {
                self.databases.snapshot(number).await;
                self.snapshots[number] = self.state.clone();
            }
            Step::Rollback(number) => {
                self.databases.roll_back(number).await;
                self.state = self.snapshots[number].clone();
            }
        }
    }

    async fn restart(&mut self, index: usize) {
        let Replica {
            host,
            clock_error,
            caller,
            ..
        } = self.replicas.remove(index);
        drop(caller);
        let started = Replica::start(&self.databases, host, clock_error).await;
        let seen = self.state.clone();
        self.replicas.insert(index, Replica { seen, ..started });
    }

    async fn note_commits(&mut self) {
        while self.state.commits.len() < self.databases.revision().await {
            self.commits += 1;
            self.state.commits.push(self.commits);
        }
    }

    async fn call(&mut self, index: usize, work: &Work, is_crashing: bool) {
        let replica = &self.replicas[index];
        let is_stale = !self.state.continues(&replica.seen);
        let has_lost_rows = !self.state.has_all(&replica.issued);
        let was_sealed = replica.is_sealed();
        let result = self.work(index, work).await;
        self.note_commits().await;

        let replica = &mut self.replicas[index];
        if replica.is_sealed() {
            assert!(
                was_sealed || is_stale || has_lost_rows,
                "it sealed itself with no cause"
            );
            assert!(result.is_err(), "a sealed replica did its work");
            self.tally.push(Outcome::SealedAfterRollback);
            return;
        }
        assert!(!was_sealed, "it unsealed itself");
        let revision = replica
            .caller
            .server
            .vault
            .store
            .read_unverified()
            .revision();
        let has_followed = revision as usize != replica.seen.commits.len();
        let must_have_looked = match work {
            Work::Sign(_) | Work::Issue => false,
            Work::Upkeep | Work::GetCrl => true,
            _ => result.is_ok(),
        };
        if has_followed || must_have_looked {
            assert!(!is_stale, "a rollback went unnoticed");
            replica.seen = self.state.clone();
        }
        assert!(
            !(has_lost_rows && matches!(work, Work::Upkeep)),
            "a lost row went unnoticed"
        );

        let Err(error) = result else { return };
        let is_refusal_right = match *work {
            Work::Sign(key) => replica.seen.keys[key] != Key::Enabled,
            Work::Disable(key)
            | Work::Enable(key)
            | Work::ScheduleDestruction(key)
            | Work::CancelDestruction(key) => matches!(self.state.keys[key], Key::Doomed(_)),
            Work::Revoke(_) if self.state.issued.is_empty() => true,
            Work::Issue | Work::Revoke(_) | Work::GetCrl => !replica.clock_error.is_zero(),
            Work::Upkeep => false,
        };
        assert!(
            is_refusal_right || is_crashing,
            "it failed with no cause: {error}"
        );
        match work {
            _ if !is_refusal_right => self.tally.push(Outcome::CutShort),
            Work::Sign(_) => self.tally.push(Outcome::RefusedDisabledKey),
            _ => (),
        }
    }

    /// Does the work, checks what it released, and notes in the model what it acknowledged.
    async fn work(&mut self, index: usize, work: &Work) -> Result<(), ApiError> {
        let Self {
            state,
            tally,
            true_time,
            ..
        } = self;
        let replica = &mut self.replicas[index];
        let caller = &replica.caller;
        let server = &caller.server;
        let records = server.audit_records().len();
        let manage = |key| caller.call().authorize(&name(key));
        match *work {
            Work::Sign(key) => {
                let signature = caller.sign(&name(key)).await?.bytes;
                assert_eq!(
                    replica.seen.keys[key],
                    Key::Enabled,
                    "a disabled key signed"
                );
                assert_recorded(server, records, &signature);
                tally.push(Outcome::Signed);
            }
            Work::Disable(key) => {
                keys::disable(&manage(key)?, None).await?;
                if state.keys[key] == Key::Enabled {
                    state.keys[key] = Key::Disabled;
                }
            }
            Work::Enable(key) => {
                keys::enable(&manage(key)?, None).await?;
                assert!(!matches!(state.keys[key], Key::Doomed(_)));
                state.keys[key] = Key::Enabled;
            }
            Work::ScheduleDestruction(key) => {
                server
                    .keys
                    .schedule_destruction(&manage(key)?, None, Some(DAY))
                    .await?;
                if !matches!(state.keys[key], Key::Doomed(_)) {
                    let unknown_lag = replica.clock_error_at_start.min(SignedDuration::ZERO);
                    state.keys[key] = Key::Doomed(*true_time + DAY + unknown_lag);
                }
            }
            Work::CancelDestruction(key) => {
                keys::cancel_destruction(&manage(key)?, None).await?;
                if state.keys[key] != Key::Enabled {
                    state.keys[key] = Key::Disabled;
                }
            }
            Work::Issue => {
                let certificate = caller.issue("root", "client", &self.request).await?;
                assert_recorded(server, records, certificate.signature());
                state.issued.push(certificate.clone());
                replica.issued.push(certificate);
            }
            Work::Revoke(_) if state.issued.is_empty() => {
                return Err(ApiError::invalid("there is nothing to revoke"));
            }
            Work::Revoke(choice) => {
                let certificate = choice.get(&state.issued);
                caller.revoke("root", certificate, "superseded").await?;
                state.revoked.insert(certificate.serial.to_string());
            }
            Work::GetCrl => {
                let published = server.cas.crl(&caller.call().authorize("root")?).await?;
                let crl = Crl::from_der(published.der.to_vec()).unwrap();
                let listed = crl.entries.iter().map(|entry| entry.serial.to_string());
                let listed = BTreeSet::from_iter(listed);
                assert!(
                    listed.is_superset(&replica.seen.revoked),
                    "a revocation left the CRL"
                );
                assert_eq!(listed, state.revoked);
                assert!(published.number >= state.crl_number);
                state.crl_number = published.number;
                if replica.clock_error.is_zero() {
                    assert!(
                        crl.this_update <= *true_time + SKEW,
                        "the CRL is dated ahead"
                    );
                    assert!(crl.next_update > Some(*true_time), "the CRL has expired");
                }
                tally.extend((!listed.is_empty()).then_some(Outcome::ServedRevocations));
            }
            Work::Upkeep => {
                server.ledger.check_own_rows().await?;
                server.vault.store.refresh().await?;
                crate::destroy_due(&server.vault, DAY.unsigned_abs()).await?;
                for (key, modelled) in state.keys.iter().enumerate() {
                    if keys::get(&caller.on(&name(key)))?.state == KeyState::Destroyed {
                        let is_due = matches!(modelled, Key::Doomed(due) if due <= true_time);
                        assert!(is_due, "a key was destroyed early");
                        tally.push(Outcome::Destroyed);
                    }
                }
            }
        }
        Ok(())
    }
}

impl Replica {
    async fn start(databases: &Databases, host: Host, clock_error: SignedDuration) -> Self {
        Self {
            caller: Caller::unrestricted(TestServer::open(databases, host.clone()).await),
            host,
            clock_error,
            clock_error_at_start: clock_error,
            seen: State::default(),
            issued: Vec::new(),
        }
    }

    /// A running server looks at its clock several times a second.
    fn set_clock(&mut self, error: SignedDuration) {
        let server = &self.caller.server;
        server.jump_clock(error - self.clock_error);
        server.vault.clock.take_jumps();
        self.clock_error = error;
    }

    fn is_sealed(&self) -> bool {
        self.caller.server.vault.store.read().is_err()
    }
}

fn name(key: usize) -> String {
    format!("key-{key}")
}

/// The record must be on disk by the time that the signature is released.
fn assert_recorded(server: &TestServer, records_before: usize, signature: &[u8]) {
    let digest = sha256(signature);
    let mut new_records = server.audit_records().into_iter().skip(records_before);
    let is_recorded = new_records.any(|record| record["signature_sha256"] == digest);
    assert!(is_recorded, "a signature lacks its record");
}
