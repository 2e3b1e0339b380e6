//! The cards' metrics, read from the cards at each scrape.

use std::fmt;

use picnic_core::Devices;
use picnic_fpga::{FaultKind, Report};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

pub struct CardMetrics(pub Devices);

impl fmt::Debug for CardMetrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CardMetrics")
    }
}

impl Collector for CardMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let reports: Vec<_> = self
            .0
            .for_metrics()
            .into_iter()
            .map(|card| (card.name, card.report))
            .collect();
        if reports.is_empty() {
            return Ok(());
        }

        let help = "1 while a card is quarantined, and 0 while it takes work.";
        let mut family =
            encoder.encode_descriptor("device_quarantined", help, None, MetricType::Gauge)?;
        for (name, report) in &reports {
            let value = i64::from(report.quarantine.is_some());
            family
                .encode_family(&[("device", &**name)])?
                .encode_gauge(&value)?;
        }

        let jobs: fn(&Report) -> u64 = |report| report.jobs;
        for (metric, help, value) in [
            ("device_jobs", "Jobs that a card has answered.", jobs),
            (
                "device_cycles",
                "Clock cycles that a card has spent on jobs.",
                |report| report.cycles,
            ),
        ] {
            let mut family = encoder.encode_descriptor(metric, help, None, MetricType::Counter)?;
            for (name, report) in &reports {
                (family.encode_family(&[("device", &**name)])?)
                    .encode_counter::<NoLabelSet, _, u64>(&value(report), None)?;
            }
        }

        let help = "Faults that have quarantined a card.";
        let mut family =
            encoder.encode_descriptor("device_faults", help, None, MetricType::Counter)?;
        for (name, report) in &reports {
            for (kind, count) in FaultKind::ALL.iter().zip(&report.faults) {
                (family.encode_family(&[("device", &**name), ("kind", kind.name())])?)
                    .encode_counter::<NoLabelSet, _, u64>(count, None)?;
            }
        }
        Ok(())
    }
}
