//! `picnic device`

use serde_json::json;

use crate::Context;
use crate::failure::Failure;
use crate::output::table;

pub async fn list(context: &Context) -> Result<(), Failure> {
    let devices = context.client()?.list_devices().await?;
    let state = |cause: &Option<String>| {
        if cause.is_some() {
            "quarantined"
        } else {
            "ready"
        }
    };
    let heading = [
        "NAME", "LOCATION", "STATE", "ENGINES", "JOBS", "CYCLES", "FAULTS", "CAUSE",
    ];
    let rows = devices.iter().map(|device| {
        [
            device.name.clone(),
            device.location.clone(),
            state(&device.quarantine_cause).to_owned(),
            device.engines.to_string(),
            device.jobs.to_string(),
            device.cycles.to_string(),
            device.faults.to_string(),
            device.quarantine_cause.clone().unwrap_or_default(),
        ]
    });
    let described = devices.iter().map(|device| {
        json!({
            "name": device.name,
            "location": device.location,
            "algorithm": device.algorithm,
            "state": state(&device.quarantine_cause),
            "quarantine_cause": device.quarantine_cause,
            "engines": device.engines,
            "jobs": device.jobs,
            "cycles": device.cycles,
            "faults": device.faults,
        })
    });
    let text = if devices.is_empty() {
        "The server has no cards.".to_owned()
    } else {
        table(std::iter::once(heading.map(str::to_owned)).chain(rows))
    };
    context
        .output
        .result(&text, &json!({ "devices": described.collect::<Vec<_>>() }))
}
