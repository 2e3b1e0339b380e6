//! The steps of `picnicd card check`, with faults that the simulator lacks. The service's tests run
//! the command itself on the simulator.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use picnic_algorithms::Engine;
use picnic_fpga::check::{Failure, Step, check};
use picnic_fpga::{Control, Level, Transport, registers};

use crate::stand_in::StandIn;
use crate::support::TIMEOUT;

fn run(transport: Transport, soak: Duration) -> (Vec<Step>, Option<Failure>) {
    let mut steps = Vec::new();
    let mut passed = |step, _: &str| steps.push(step);
    let connect = || Ok(transport);
    let outcome = check(Level::L1, connect, &Engine::best(), soak, &mut passed);
    (steps, outcome.err())
}

/// One register, in which `bits` always read as ones.
struct Stuck {
    control: Box<dyn Control>,
    offset: u32,
    bits: u32,
}

impl Control for Stuck {
    fn read(&mut self, offset: u32) -> io::Result<u32> {
        let bits = if offset == self.offset { self.bits } else { 0 };
        Ok(self.control.read(offset)? | bits)
    }

    fn write(&mut self, offset: u32, value: u32) -> io::Result<()> {
        self.control.write(offset, value)
    }

    fn abandon(&mut self) {}
}

#[test]
fn a_bad_register_stops_the_check_at_its_step() {
    for (offset, bits, step, cause, advice) in [
        (registers::ID, !0, Step::Link, "all ones", "lspci"),
        (registers::ID, 4, Step::Registers, "its ID", "bitstream"),
        (
            registers::VERSION,
            2,
            Step::Registers,
            "version 3",
            "bitstream",
        ),
        (
            registers::LEVEL,
            4,
            Step::Registers,
            "level l5",
            "PICNIC_LEVEL",
        ),
        (
            registers::SCRATCH,
            1 << 31,
            Step::Registers,
            "0x80000001",
            "AXI4-Lite",
        ),
    ] {
        let mut transport = StandIn::new(Level::L1, 1).connect().unwrap();
        transport.control = Box::new(Stuck {
            control: transport.control,
            offset,
            bits,
        });
        let (passed, failure) = run(transport, Duration::ZERO);
        let failure = failure.unwrap();
        assert_eq!((passed.len(), failure.step), (step as usize, step));
        assert!(
            failure.cause.contains(cause) && failure.advice.contains(advice),
            "{failure:?}"
        );
    }
}

#[test]
fn the_soak_goes_on_until_its_time_is_up_and_names_a_wrong_engine() {
    let mut stand_in = StandIn::new(Level::L1, 2);
    let (passed, failure) = run(stand_in.connect().unwrap(), Duration::ZERO);
    assert!(passed.len() == 4 && failure.is_none(), "{failure:?}");

    // A rotated job gives repetition 249 to the first engine.
    stand_in.fault = Arc::new(|answer| {
        answer.digests[15_999] ^= u8::from(answer.job > 100 && answer.first_engine == 1);
    });
    let failure = run(stand_in.connect().unwrap(), TIMEOUT).1.unwrap();
    assert_eq!(failure.step, Step::Soak);
    assert!(
        (failure.cause).starts_with("engine 0 gave a wrong Cv for repetition 249, after "),
        "{failure:?}"
    );
}
