//! The server's FPGA cards.

use std::sync::Arc;

use picnic_fpga::{Card, CardSpec, Report};

use crate::access::Authorized;
use crate::actions::Operate;

/// The cards, in the order that they were configured.
#[derive(Clone, Default)]
pub struct Devices(Vec<Arc<Card>>);

/// A card, as callers see it.
pub struct DeviceInfo {
    /// Its name in the API and in metrics.
    pub name: String,
    /// Where it is, and what it signs.
    pub spec: CardSpec,
    /// Its state and its counts.
    pub report: Report,
}

impl Devices {
    /// Wraps cards that have been opened and tested.
    pub fn new(cards: Vec<Arc<Card>>) -> Self {
        Self(cards)
    }

    /// Describes each card to a caller.
    pub fn list(&self, _proof: &Authorized<Operate>) -> Vec<DeviceInfo> {
        self.for_metrics()
    }

    /// Describes each card, for the metrics that the server exports to anyone.
    pub fn for_metrics(&self) -> Vec<DeviceInfo> {
        let describe = |(index, card): (usize, &Arc<Card>)| DeviceInfo {
            name: format!("card{index}"),
            spec: card.spec().clone(),
            report: card.report(),
        };
        self.0.iter().enumerate().map(describe).collect()
    }
}
