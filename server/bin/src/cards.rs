//! Bringing up the server's FPGA cards.

use std::sync::Arc;

use anyhow::{Context, Result};
use picnic_algorithms::Engine;
use picnic_fpga::{Card, Location};

use crate::config::CardOptions;

/// Brings up and tests every card, side by side. Blocks.
pub fn open_cards(options: &CardOptions, engine: &Engine) -> Result<Vec<Arc<Card>>> {
    let specs = options.specs();
    if specs
        .iter()
        .any(|spec| matches!(spec.location, Location::Simulator(_)))
    {
        tracing::warn!("a simulated card is hundreds of times slower than the CPU");
    }
    let cards: Vec<_> = std::thread::scope(|scope| {
        let opening: Vec<_> = (specs.iter())
            .map(|spec| {
                scope.spawn(|| Card::open(spec.clone(), engine.clone(), options.settings()))
            })
            .collect();
        let cards = opening.into_iter().zip(&specs).map(|(thread, spec)| {
            let opened = thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            opened.with_context(|| format!("cannot use the card {spec}"))
        });
        cards.collect::<Result<_>>()
    })?;
    Card::pair(&cards);
    Ok(cards)
}
