//! The one writer of a chain.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;

use super::record::{self, CHECKPOINT, Event, Head};
use super::recovery::{self, End};
use super::segment::{Harm, Segment};
use super::{Anchor, AuditKey, Health, files};
use crate::store::Store;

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
    pub head: Head,
    pub line: String,
}

pub struct Writer {
    folder: PathBuf,
    chain: String,
    store: Arc<Store>,
    health: Arc<Health>,
    segment_bytes: u64,
    /// Nothing, if the next record starts a new one.
    segment: Option<Segment>,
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
        folder: PathBuf,
        chain: String,
        segment_bytes: u64,
        store: Arc<Store>,
        health: Arc<Health>,
    ) -> anyhow::Result<Self> {
        let End { head, segment, damage, torn_bytes, unsigned_records, store_revision } =
            End::of(&folder)?;
        if store.peek().revision() < store_revision {
            bail!(
                "the log knows a later store than keys.db, which is an earlier copy and may revive keys and identities; \
                 put the right one back, or move keys.db aside and run `picnicd restore`"
            );
        }
        let mut writer = Self {
            folder,
            chain,
            store,
            health,
            segment_bytes,
            segment,
            head,
            checkpoint: None,
            findings: Vec::new(),
            is_anchored: false,
        };
        if let Some(damage) = damage {
            writer.found(damage);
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
            let records = self.store.peek();
            (records.get(&self.chain).map_err(io::Error::other)?, records.master().is_ok())
        };
        let Anchor(anchor) = anchor.unwrap_or_default();
        if !recovery::has(&self.folder, anchor)? {
            self.found(format!(
                "the log lacks record {}, of which the key store knows",
                anchor.sequence
            ));
            (self.head, self.segment) =
                (Head { sequence: self.head.sequence.max(anchor.sequence), ..anchor }, None);
        }
        self.is_anchored = is_authentic;
        Ok(())
    }

    fn found(&mut self, problem: String) {
        tracing::error!(
            chain = self.chain,
            problem,
            "the audit log is damaged; it is kept, and `picnicd audit verify` says more"
        );
        self.health.damage.inc();
        self.findings.push(Event::own("LogDamaged").with("problem", problem));
    }

    /// Makes `events` durable with one flush, or none of them. Returns the checkpoint after them.
    pub fn commit<'a>(
        &mut self,
        events: impl Iterator<Item = &'a Event>,
        kind: Kind,
    ) -> io::Result<Option<Checkpoint>> {
        self.repair()?;
        if !self.is_anchored && !self.store.is_sealed() {
            self.check_anchor()?;
        }
        let (mut bytes, mut head, mut checkpoint) = (Vec::new(), self.head, None);
        for event in &self.findings {
            head = record::append(&mut bytes, &self.chain, head, event, None)?;
        }
        for event in events {
            head = record::append(&mut bytes, &self.chain, head, event, None)?;
        }
        if bytes.is_empty() && self.checkpoint.is_some() {
            return Ok(self.checkpoint.clone());
        }
        let is_full = self.segment.as_ref().map_or(0, Segment::len) + bytes.len() as u64
            >= self.segment_bytes;
        let records = self
            .store
            .read()
            .ok()
            .filter(|_| self.is_anchored && (is_full || kind == Kind::Checkpoint));
        let signing = records.map(|records| (AuditKey::load(&records), records.revision()));
        if let Some((key, revision)) = signing {
            let (start, event) =
                (bytes.len(), Event::own(CHECKPOINT).with("store_revision", revision));
            head = record::append(
                &mut bytes,
                &self.chain,
                head,
                &event,
                Some(&key.map_err(io::Error::other)?),
            )?;
            checkpoint =
                Some(Checkpoint { head, line: String::from_utf8_lossy(&bytes[start..]).into() });
        }
        if bytes.is_empty() {
            return Ok(None);
        }

        let segment = match &mut self.segment {
            Some(segment) => segment,
            none => none.insert(Segment::create(files::segment_path(
                &self.folder,
                self.head.sequence.saturating_add(1),
            ))?),
        };
        segment.append(&bytes)?;
        self.health.records.inc_by(head.sequence - self.head.sequence);
        self.health.bytes.inc_by(bytes.len() as u64);
        self.findings.clear();
        (self.head, self.checkpoint) = (head, checkpoint.clone());
        self.segment.take_if(|_| is_full);
        Ok(checkpoint)
    }

    fn repair(&mut self) -> io::Result<()> {
        let Some(segment) = &mut self.segment else { return Ok(()) };
        match segment.harm()? {
            None => (),
            Some(Harm::Unlinked) => {
                segment.relink()?;
                self.found(
                    "the open segment was removed or replaced, and has been written again"
                        .to_owned(),
                );
            }
            Some(Harm::Resized) => {
                self.segment = None;
                self.found("the open segment was cut short or added to".to_owned());
            }
        }
        Ok(())
    }
}
