//! What the server does by itself, each thing in a task of its own so that none holds up another.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use picnic_audit::Event;
use picnic_core::acme::Acme;
use picnic_core::ca::{Cas, CrlUpkeep};
use picnic_core::destroy_due;
use picnic_core::login::Logins;
use picnic_core::{ClockJump, ErrorReason, Health, Seal, Vault, approvals, identities, off_thread};
use picnic_grpc::Readiness;
use picnic_store::database::{self, Address};
use picnic_store::{Ledger, StoreError};
use tokio::sync::{Mutex, Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};

use crate::telemetry::Metrics;
use crate::tls::Tls;

const OFTEN: Duration = Duration::from_millis(250);
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const EXPIRY_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The background tasks. Each returns a problem as text, which is logged when it first appears.
pub struct Upkeep {
    running: watch::Sender<()>,
    tasks: JoinSet<()>,
    start: Instant,
}

impl Upkeep {
    pub fn new() -> Self {
        Self {
            running: watch::Sender::new(()),
            tasks: JoinSet::new(),
            start: Instant::now(),
        }
    }

    /// Reads other processes' changes, and sends clients to other replicas when that fails.
    pub fn follow_store(
        &mut self,
        seal: Seal,
        health: Health,
        readiness: Arc<Readiness>,
        shared: Option<Address>,
    ) {
        let changed = Arc::new(Notify::new());
        self.every_or_when(OFTEN, changed.clone(), seal, async |seal| {
            seal.follow_store().await
        });
        let Some(address) = shared else { return };
        let stopping = self.stopping();
        self.tasks.spawn(async move {
            tokio::select! {
                () = stopping => (),
                () = database::listen(&address, &changed) => (),
            }
        });
        self.every(SECOND, (health, readiness), async |(health, readiness)| {
            if !health.is_lease_lapsed() {
                return Ok(());
            }
            readiness.turn_away();
            Err(format!("{}, so it answers nothing", StoreError::Lapsed))
        });
    }

    /// Lets an idle server notice that the database has lost its rows. The store then seals itself,
    /// and `follow_store` logs why.
    pub fn check_own_rows(&mut self, vault: Arc<Vault>, ledger: Arc<Ledger>) {
        self.every(SECOND, (vault, ledger), async |(vault, ledger)| {
            vault.audit.check_own_rows().await;
            ledger.check_own_rows().await.or(Ok(()))
        });
    }

    pub fn report_health(&mut self, readiness: Arc<Readiness>) {
        self.every(OFTEN, readiness, async |readiness| {
            readiness.report();
            Ok(())
        });
    }

    /// These log the cause of any failure themselves, except for a seal, which is no news.
    pub fn tend_log_and_keys(
        &mut self,
        vault: &Arc<Vault>,
        checkpoint_interval: Duration,
        min_destruction_delay: Duration,
    ) {
        self.every(OFTEN, vault.clone(), async |vault| {
            if !vault.audit.is_writable() {
                drop(vault.audit.record(Event::own("LogResumed")).await);
            }
            Ok(())
        });
        self.every(checkpoint_interval, vault.clone(), async |vault| {
            vault.checkpoint().await.map(drop).or(Ok(()))
        });
        self.every(MINUTE, vault.clone(), async |vault| {
            vault.audit.summarise_failures().await.or(Ok(()))
        });
        self.every(
            SECOND,
            (vault.clone(), min_destruction_delay),
            async |(vault, min_delay)| destroy_due(&vault, min_delay).await.or(Ok(())),
        );
    }

    pub fn watch_clock(&mut self, vault: Arc<Vault>, metrics: Arc<Metrics>) {
        self.every(OFTEN, (vault, metrics), async |(vault, metrics)| {
            for ClockJump { from, to } in vault.clock.take_jumps() {
                metrics.clock_jumps.inc();
                tracing::error!(%from, %to, "the clock jumped; no key is destroyed until it is steady");
                let event = Event::own("ClockJump").with("from", from).with("to", to);
                drop(vault.audit.record(event).await);
            }
            Ok(())
        });
    }

    pub fn renew_crls(&mut self, cas: Cas, metrics: Arc<Metrics>) {
        let crls = Arc::new(Mutex::new(CrlUpkeep::new(cas)));
        self.every(SECOND, (crls.clone(), metrics), async |(crls, metrics)| {
            let report = crls
                .lock()
                .await
                .tick()
                .await
                .map_err(|error| error.to_string())?;
            metrics.overdue_crls.set(report.overdue.len() as i64);
            metrics
                .ca_expiry
                .set(report.first_expiry.map_or(0, Timestamp::as_second));
            match report.overdue.first() {
                Some((name, error)) => Err(format!("the CRL of \"{name}\" is overdue: {error}")),
                None => Ok(()),
            }
        });
        let stopping = self.stopping();
        self.tasks.spawn(async move {
            stopping.await;
            crls.lock().await.finish().await;
        });
    }

    /// A pass has a time limit, so that a stop never waits long for it.
    pub fn remove_expired_orders(&mut self, acme: Arc<Acme>) {
        self.every(5 * SECOND, acme, async |acme| {
            let start = Instant::now();
            // The cause of a failure has been logged.
            while acme.remove_expired().await.unwrap_or(false) && start.elapsed() < SECOND {}
            Ok(())
        });
    }

    /// These log the cause of any failure themselves, except for a seal.
    pub fn tend_approvals(&mut self, vault: Arc<Vault>, metrics: Arc<Metrics>) {
        self.every(
            SECOND,
            (vault.clone(), metrics),
            async |(vault, metrics)| {
                if let Ok(waiting) = approvals::count_waiting(&vault) {
                    metrics.approvals_waiting.set(waiting as i64);
                }
                Ok(())
            },
        );
        self.every(MINUTE, vault, async |vault| {
            approvals::remove_ended(&vault).await.or(Ok(()))
        });
    }

    pub fn tidy_logins(&mut self, logins: Arc<Logins>) {
        self.every(MINUTE, logins, async |logins| {
            logins.tidy();
            Ok(())
        });
    }

    /// Reading a large ledger is slow, so this rests a hundred times as long as a pass takes. The
    /// quicker of the last two counts, so that one stall does not leave the metrics stale.
    pub fn watch_expiries(&mut self, vault: Arc<Vault>, cas: Cas, metrics: Arc<Metrics>) {
        let seconds = |time: Option<Timestamp>| time.map_or(0, Timestamp::as_second);
        let watch = async move {
            let mut last_pass = Duration::ZERO;
            loop {
                let start = Instant::now();
                if let Ok(time) = identities::next_expiry(&vault) {
                    metrics.identity_expiry.set(seconds(time));
                }
                let rest = match cas.next_certificate_expiry().await {
                    Ok(time) => {
                        metrics.issued_expiry.set(seconds(time));
                        let pass_before = std::mem::replace(&mut last_pass, start.elapsed());
                        (100 * last_pass.min(pass_before)).clamp(5 * SECOND, 60 * MINUTE)
                    }
                    Err(error) if error.reason == ErrorReason::Sealed => SECOND,
                    // Its cause has been logged.
                    Err(_) => MINUTE,
                };
                sleep(rest).await;
            }
        };
        let stopping = self.stopping();
        self.tasks.spawn(async move {
            tokio::select! {
                () = stopping => (),
                () = watch => (),
            }
        });
    }

    pub fn reload_tls(&mut self, tls: Arc<Tls>, vault: Arc<Vault>, metrics: Arc<Metrics>) {
        metrics.certificate_expiry.set(tls.expires().as_second());
        self.every(
            SECOND,
            (tls, vault, metrics),
            async |(tls, vault, metrics)| {
                let files = tls.clone();
                let reloaded = off_thread(move || files.reload())
                    .await
                    .map_err(|error| error.to_string())?;
                let is_new = reloaded
                    .map_err(|error| format!("the old TLS files stay in use: {error:#}"))?;
                let expires = tls.expires();
                if is_new {
                    metrics.certificate_expiry.set(expires.as_second());
                    drop(
                        vault
                            .audit
                            .record(Event::own("ReloadTls").with("expires", expires))
                            .await,
                    );
                    tracing::info!(%expires, "reloaded the TLS files");
                }
                if expires.duration_since(vault.store.now()) < EXPIRY_WARNING {
                    return Err(format!(
                        "the server's certificate is valid only until {expires}; run `picnicd \
                         renew-certificate`, or replace the file of --tls-certificate"
                    ));
                }
                Ok(())
            },
        );
    }

    /// Lets each task finish what it is doing.
    pub async fn stop(self) {
        drop(self.running);
        self.tasks.join_all().await;
    }

    fn stopping(&self) -> impl Future<Output = ()> + use<> {
        let mut running = self.running.subscribe();
        async move { drop(running.changed().await) }
    }

    fn every<Parts, Work>(
        &mut self,
        interval: Duration,
        parts: Parts,
        task: impl Fn(Parts) -> Work + Send + 'static,
    ) where
        Parts: Clone + Send + 'static,
        Work: Future<Output = Result<(), String>> + Send,
    {
        self.every_or_when(interval, Arc::default(), parts, task);
    }

    fn every_or_when<Parts, Work>(
        &mut self,
        interval: Duration,
        woken: Arc<Notify>,
        parts: Parts,
        task: impl Fn(Parts) -> Work + Send + 'static,
    ) where
        Parts: Clone + Send + 'static,
        Work: Future<Output = Result<(), String>> + Send,
    {
        let mut running = self.running.subscribe();
        // From one start, so that an idle server wakes once for all of them.
        let mut ticks = interval_at(self.start + interval, interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        self.tasks.spawn(async move {
            let mut last = Ok(());
            loop {
                tokio::select! {
                    biased;
                    _ = running.changed() => return,
                    _ = ticks.tick() => (),
                    () = woken.notified() => (),
                }
                let result = task(parts.clone()).await;
                if let Some(problem) = result.as_ref().err().filter(|_| result != last) {
                    tracing::error!("{problem}");
                }
                last = result;
            }
        });
    }
}
