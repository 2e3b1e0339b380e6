//! The one writer of a chain.

use std::io;
use std::sync::Arc;

use anyhow::bail;
use picnic_store::Store;

use super::key::AuditKey;
use super::record::{self, CHECKPOINT, Event, Head};
use super::recovery::ChainEnd;
use super::sink::Sink;
use crate::anchors::Anchor;
use crate::observer::AuditObserver;

/// What is written together with an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Record,
    /// It is left out while the store is sealed.
    Checkpoint,
}

/// A checkpoint that is durable.
#[derive(Clone)]
pub struct Checkpoint {
    /// Its place in the chain.
    pub head: Head,
    /// Its line in the log.
    pub line: String,
}

pub struct Writer {
    sink: Box<dyn Sink>,
    chain: String,
    store: Arc<Store>,
    observer: Arc<dyn AuditObserver>,
    segment_bytes: u64,
    head: Head,
    /// The latest record, if it is a checkpoint that this process wrote.
    checkpoint: Option<Checkpoint>,
    /// Findings that go before the next record.
    findings: Vec<Event>,
    /// Whether the chain has been checked against an unsealed store. Until then it is not signed.
    is_anchored: bool,
}

impl Writer {
    pub fn open(
        sink: Box<dyn Sink>,
        end: ChainEnd,
        chain: String,
        segment_bytes: u64,
        store: Arc<Store>,
        observer: Arc<dyn AuditObserver>,
    ) -> anyhow::Result<Self> {
        let ChainEnd {
            head,
            damage,
            torn_bytes,
            unsigned_records,
            store_revision,
            ..
        } = end;
        if store.read_unverified().revision() < store_revision {
            bail!(
                "the log knows a later store than keys.db, which is an earlier copy and may \
                 revive keys and identities; put the right one back, or move keys.db aside and \
                 run `picnicd restore`"
            );
        }
        let mut writer = Self {
            sink,
            chain,
            store,
            observer,
            segment_bytes,
            head,
            checkpoint: None,
            findings: Vec::new(),
            is_anchored: false,
        };
        if let Some(damage) = damage {
            writer.report_damage(damage);
        }
        if torn_bytes > 0 || unsigned_records > 0 {
            writer.findings.push(
                Event::own("LogRecovered")
                    .with("unsigned_records", unsigned_records)
                    .with("torn_bytes", torn_bytes),
            );
        }
        writer.check_anchor()?;
        Ok(writer)
    }

    /// A chain that lacks the store's checkpoint may be a forgery, which the next checkpoint would
    /// vouch for. It goes on from the true hash, so that the break shows for good.
    fn check_anchor(&mut self) -> io::Result<()> {
        let (anchor, is_authentic) = {
            let records = self.store.read_unverified();
            (
                records.get(&self.chain).map_err(io::Error::other)?,
                records.master().is_ok(),
            )
        };
        let Anchor(anchor) = anchor.unwrap_or_default();
        if !self.sink.has(anchor)? {
            self.report_damage(format!(
                "the log lacks record {}, of which the key store knows",
                anchor.sequence
            ));
            self.head = Head {
                sequence: self.head.sequence.max(anchor.sequence),
                ..anchor
            };
            self.sink.close_segment();
        }
        self.is_anchored = is_authentic;
        Ok(())
    }

    fn report_damage(&mut self, problem: String) {
        tracing::error!(
            chain = self.chain,
            problem,
            "the audit log is damaged; it is kept, and `picnicd audit verify` says more"
        );
        self.observer.damaged();
        self.findings
            .push(Event::own("LogDamaged").with("problem", problem));
    }

    /// Looks for records that have gone missing. The next commit reports them.
    pub fn inspect(&mut self) {
        self.sink.inspect();
    }

    /// Makes `events` durable with one flush, or none of them. Returns the checkpoint after them.
    pub fn commit<'a>(
        &mut self,
        events: impl Iterator<Item = &'a Event>,
        kind: Kind,
    ) -> io::Result<Option<Checkpoint>> {
        if let Some(damage) = self.sink.repair()? {
            self.report_damage(damage.to_owned());
        }
        if !self.is_anchored && !self.store.is_sealed() {
            self.check_anchor()?;
        }
        let now = self.store.now();
        let mut bytes = Vec::new();
        let mut head = self.head;
        let mut checkpoint = None;
        for event in &self.findings {
            head = record::append(&mut bytes, &self.chain, head, now, event, None)?;
        }
        for event in events {
            head = record::append(&mut bytes, &self.chain, head, now, event, None)?;
        }
        if bytes.is_empty() && self.checkpoint.is_some() {
            return Ok(self.checkpoint.clone());
        }
        let is_full = self.sink.segment_len() + bytes.len() as u64 >= self.segment_bytes;
        let records = self
            .store
            .read()
            .ok()
            .filter(|_| self.is_anchored && (is_full || kind == Kind::Checkpoint));
        let signing = records.map(|records| (AuditKey::load(&records), records.revision()));
        if let Some((key, revision)) = signing {
            let start = bytes.len();
            let event = Event::own(CHECKPOINT).with("store_revision", revision);
            head = record::append(
                &mut bytes,
                &self.chain,
                head,
                now,
                &event,
                Some(&key.map_err(io::Error::other)?),
            )?;
            checkpoint = Some(Checkpoint {
                head,
                line: String::from_utf8_lossy(&bytes[start..]).into(),
            });
        }
        if bytes.is_empty() {
            return Ok(None);
        }

        let first = self.head.sequence.saturating_add(1);
        let len = bytes.len();
        let appended = self.sink.append(first, head, bytes);
        if appended.is_ok() || self.sink.keeps_failures() {
            self.observer
                .appended(head.sequence - self.head.sequence, len as u64);
            self.findings.clear();
            if appended.is_err() {
                self.findings.push(
                    Event::own("LogInterrupted")
                        .with("first", first)
                        .with("last", head.sequence),
                );
            }
            self.head = head;
            self.checkpoint = checkpoint.clone();
            if is_full {
                self.sink.close_segment();
            }
        }
        appended.map(|()| checkpoint)
    }
}
