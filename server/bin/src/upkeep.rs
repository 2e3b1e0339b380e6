//! What the server does by itself, each thing in a task of its own so that none holds up another.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use picnic_audit::Event;
use picnic_store::SelfSeal;
use picnic_store::database::{self, Address};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use crate::auth::tls::Tls;
use crate::keys::life_cycle;
use crate::service::{Service, off_thread};

const OFTEN: Duration = Duration::from_millis(250);
const SECOND: Duration = Duration::from_secs(1);
const EXPIRY_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);

pub struct Upkeep {
    service: Arc<Service>,
    running: watch::Sender<()>,
    tasks: JoinSet<()>,
    start: Instant,
}

pub fn start(
    service: &Arc<Service>,
    shared: Option<Address>,
    tls: Option<Arc<Tls>>,
    checkpoints: Duration,
) -> Upkeep {
    let mut upkeep = Upkeep {
        service: service.clone(),
        running: watch::Sender::new(()),
        tasks: JoinSet::new(),
        start: Instant::now(),
    };
    let changed = Arc::new(Notify::new());
    upkeep.every_or_when(OFTEN, changed.clone(), follow_store);
    if let Some(address) = shared {
        let mut running = upkeep.running.subscribe();
        upkeep.tasks.spawn(async move {
            tokio::select! {
                _ = running.changed() => (),
                () = database::listen(&address, &changed) => (),
            }
        });
        upkeep.every(SECOND, async |service| {
            let lease =
                service.vault.store.check_lease().inspect_err(|_| service.readiness.turn_away());
            lease.map_err(|lapsed| format!("{lapsed}, so it answers nothing"))
        });
    }
    upkeep.every(OFTEN, async |service| {
        service.report_health().await;
        if !service.vault.audit.is_writable() {
            drop(service.vault.audit.record(Event::own("LogResumed")).await);
        }
        Ok(())
    });
    // These log the cause of any failure but a seal, which is no news.
    upkeep.every(SECOND, async |service| life_cycle::destroy_due(&service.vault).await.or(Ok(())));
    upkeep
        .every(checkpoints, async |service| service.vault.checkpoint().await.map(drop).or(Ok(())));
    upkeep.every(SECOND, crate::ca::crl::upkeep);
    upkeep.every(60 * SECOND, async |service| {
        service.vault.audit.summarise_failures().await.or(Ok(()))
    });
    if let Some(tls) = tls {
        service.metrics.certificate_expiry.set(tls.expires().as_second());
        upkeep.every(SECOND, move |service| reload(service, tls.clone()));
    }
    upkeep
}

impl Upkeep {
    /// Lets each task finish what it is doing.
    pub async fn stop(self) {
        drop(self.running);
        self.tasks.join_all().await;
    }

    fn every<Work>(&mut self, pause: Duration, task: impl Fn(Arc<Service>) -> Work + Send + 'static)
    where
        Work: Future<Output = Result<(), String>> + Send,
    {
        self.every_or_when(pause, Arc::default(), task);
    }

    /// A problem is logged when it first appears.
    fn every_or_when<Work>(
        &mut self,
        pause: Duration,
        woken: Arc<Notify>,
        task: impl Fn(Arc<Service>) -> Work + Send + 'static,
    ) where
        Work: Future<Output = Result<(), String>> + Send,
    {
        let (service, mut running) = (self.service.clone(), self.running.subscribe());
        // From one start, so that an idle server wakes once for all of them.
        let mut ticks = interval_at(self.start + pause, pause);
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
                let result = task(service.clone()).await;
                if let Some(problem) = result.as_ref().err().filter(|_| result != last) {
                    tracing::error!("{problem}");
                }
                last = result;
            }
        });
    }
}

/// Takes in the changes of other replicas, and of commands on the host.
async fn follow_store(service: Arc<Service>) -> Result<(), String> {
    let (store, audit) = (&service.vault.store, &service.vault.audit);
    let refreshed = store.refresh().await;
    let Some(SelfSeal { cause, is_slot_removed }) = store.take_self_seal() else {
        return refreshed.map_err(|error| error.to_string());
    };
    drop(audit.record(Event::own("Seal").with("cause", &cause)).await);
    if is_slot_removed {
        // The host may have been given another.
        let _unsealing = service.shares.lock().await;
        drop(store.refresh().await);
        let (host, slots) = (service.host_seal.clone(), store.read_unverified().slots());
        if let Ok(Ok(Some(secret))) = off_thread(move || host.secret(&slots?)).await
            && audit.record(Event::own("Unseal")).await.is_ok()
            && store.unseal(secret).await.is_ok()
        {
            return Ok(());
        }
    }
    Err(format!("the server has sealed itself: {cause}"))
}

async fn reload(service: Arc<Service>, tls: Arc<Tls>) -> Result<(), String> {
    let files = tls.clone();
    let reloaded = off_thread(move || files.reload()).await.map_err(|error| error.to_string())?;
    let is_new = reloaded.map_err(|error| format!("the old TLS files stay in use: {error:#}"))?;
    let expires = tls.expires();
    if is_new {
        service.metrics.certificate_expiry.set(expires.as_second());
        drop(service.vault.audit.record(Event::own("ReloadTls").with("expires", expires)).await);
        tracing::info!(%expires, "reloaded the TLS files");
    }
    if expires.duration_since(Timestamp::now()) < EXPIRY_WARNING {
        return Err(format!(
            "the server's certificate is valid only until {expires}; run `picnicd renew-certificate`"
        ));
    }
    Ok(())
}
