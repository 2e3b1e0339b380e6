//! The card's registers, and bringing it up. `docs/card.md` has the map.

#![expect(missing_docs, reason = "the names of the map")]

use std::time::{Duration, Instant};

use crate::{Control, Level, OpenError};

pub const ID: u32 = 0x00;
pub const VERSION: u32 = 0x04;
pub const LEVEL: u32 = 0x08;
pub const ENGINES: u32 = 0x0c;
pub const SCRATCH: u32 = 0x14;
pub const CONTROL: u32 = 0x18;
pub const STATUS: u32 = 0x1c;
pub const CAPABILITIES: u32 = 0x2c;

pub const CLEAR: u32 = 1;
pub const ROTATES: u32 = 1;
const READY: u32 = 1;
const OUR_ID: u32 = u32::from_be_bytes(*b"PNIC");
/// A board takes 8,192 cycles at most, and a simulator on a busy host a few seconds.
const RESET_TIMEOUT: Duration = Duration::from_secs(20);

/// Checks what the card is, clears it, and returns its number of engines. Nothing is written to a
/// device that is not ours.
///
/// # Errors
/// Fails if the device is not a card of the expected kind, or does not respond.
pub fn bring_up(control: &mut dyn Control, expected: Level) -> Result<u32, OpenError> {
    identify(control, expected)?;
    clear(control)?;
    Ok(control.read(ENGINES)?)
}

/// Checks the ID, the version and the level. It only reads.
pub(crate) fn identify(control: &mut dyn Control, expected: Level) -> Result<(), OpenError> {
    match (
        control.read(ID)?,
        control.read(VERSION)?,
        control.read(LEVEL)?,
    ) {
        (u32::MAX, ..) => Err(OpenError::LinkDown),
        (OUR_ID, 1, found) if found == expected as u32 => Ok(()),
        (OUR_ID, 1, found) => Err(OpenError::WrongLevel { found, expected }),
        (OUR_ID, version, _) => Err(OpenError::Version(version)),
        (id, ..) => Err(OpenError::NotOurs(id)),
    }
}

fn clear(control: &mut dyn Control) -> Result<(), OpenError> {
    control.write(CONTROL, CLEAR)?;
    let start = Instant::now();
    while control.read(STATUS)? != READY {
        if start.elapsed() > RESET_TIMEOUT {
            return Err(OpenError::StuckInReset);
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    Ok(())
}
