//! The seam between the driver and a card: XDMA's system calls, one for one.

use std::io;

/// A card's registers.
pub trait Control: Send {
    /// Reads one register.
    ///
    /// # Errors
    /// Fails if the link to the card does.
    fn read(&mut self, offset: u32) -> io::Result<u32>;

    /// Writes one register.
    ///
    /// # Errors
    /// Fails if the link to the card does.
    fn write(&mut self, offset: u32, value: u32) -> io::Result<()>;

    /// Makes the card forget its jobs and their secrets, without waiting for it.
    fn abandon(&mut self);
}

/// One direction of a card's streams.
pub trait Pipe: Send {
    /// Makes one transfer, of a multiple of 64 bytes, and returns how many moved. It is never
    /// continued: after an earlier chunk has gone, XDMA shows an error only as a short count.
    ///
    /// The buffer is writable both ways, because XDMA pins its pages so.
    ///
    /// # Errors
    /// Fails if the link to the card does.
    fn transfer(&mut self, buffer: &mut [u8]) -> io::Result<usize>;
}

/// A connection to a card.
pub struct Transport {
    /// The AXI4-Lite port.
    pub control: Box<dyn Control>,
    /// Host to card.
    pub jobs: Box<dyn Pipe>,
    /// Card to host.
    pub replies: Box<dyn Pipe>,
}
