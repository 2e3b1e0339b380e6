//! Values that several commands take.

use std::time::{Duration, SystemTime};

pub fn time(text: &str) -> Result<SystemTime, &'static str> {
    let time = text
        .parse::<jiff::Timestamp>()
        .or_else(|_| format!("{text}T00:00:00Z").parse());
    time.ok().and_then(|time| time.try_into().ok()).ok_or(
        "expected a day such as 2026-01-31, or a time with its offset such as 2026-01-31T12:00:00Z",
    )
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse()
        .and_then(|span: jiff::Span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    duration
        .ok()
        .and_then(|duration| duration.try_into().ok())
        .ok_or("expected a number and a unit, such as 30d, 36h or 90s")
}
