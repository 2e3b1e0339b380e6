//! The server's FPGA cards.

use std::sync::Arc;

use anyhow::{Context, Result};
use picnic_algorithms::Engine;
use picnic_fpga::{Card, Location};
use picnic_scheduler::Devices;

use crate::config::CardOptions;

#[derive(Clone, Default)]
pub struct Cards(Vec<Arc<Card>>);

impl Cards {
    /// Brings up and tests every card, side by side. Blocks.
    pub fn open(options: &CardOptions, engine: &Engine) -> Result<Self> {
        let specs = options.specs();
        if specs.iter().any(|spec| matches!(spec.location, Location::Simulator(_))) {
            tracing::warn!("a simulated card is hundreds of times slower than the CPU");
        }
        std::thread::scope(|scope| {
            let opening: Vec<_> = (specs.iter())
                .map(|spec| {
                    scope.spawn(|| Card::open(spec.clone(), engine.clone(), options.settings()))
                })
                .collect();
            let cards = opening.into_iter().zip(&specs).map(|(thread, spec)| {
                let opened = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                opened.with_context(|| format!("cannot use the card {spec}"))
            });
            cards.collect::<Result<_>>().map(Self)
        })
    }

    pub fn devices(&self, options: &CardOptions) -> Devices {
        let list = self.0.iter().map(|card| Arc::clone(card) as _).collect();
        Devices { list, sharing: options.sharing() }
    }

    /// Each card, with its name in the API and in metrics.
    pub fn named(&self) -> impl Iterator<Item = (String, &Card)> {
        self.0.iter().enumerate().map(|(index, card)| (format!("card{index}"), &**card))
    }
}
