//! What a card keeps, and what it shows.

use picnic_fpga::{Level, Transport, registers};

use crate::support::{Simulator, builds, exchange, job, send};

type Scenario = fn(&mut Transport, Level, &[u8]);

/// How many bytes of the simulated design depend on the secrets once `scenario` has run.
fn bytes_that_keep_a_secret(build: &str, scenario: Scenario) -> usize {
    let [first, second] = [0x5a, 0xc3].map(|fill| {
        let simulator = Simulator::new(build, "--dump state");
        let mut transport = simulator.transport();
        scenario(
            &mut transport,
            simulator.spec.level,
            &job(simulator.spec.level, fill),
        );
        drop(transport.jobs);
        // This ends when the simulator has written its state. Reading a register would change that.
        transport.replies.transfer(&mut [0; 64]).unwrap_err();
        std::fs::read(simulator.folder.path().join("state")).unwrap()
    });
    // The words that already differed at power-on are the model's own pointers.
    let [(start, end), (other_start, other_end)] =
        [&first, &second].map(|dump| dump.split_at(dump.len() / 2));
    let is_pointer = |at: usize| start[at / 8 * 8..][..8] != other_start[at / 8 * 8..][..8];
    // Verilator aligns a wide signal to four bytes.
    let words = (0..end.len()).step_by(4);
    4 * words
        .filter(|&at| end[at..][..4] != other_end[at..][..4] && !is_pointer(at))
        .count()
}

fn half(transport: &mut Transport, _: Level, job: &[u8]) {
    send(transport, &job[..2048]);
    (0..20).for_each(|_| _ = transport.control.read(registers::STATUS).unwrap());
}

#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn nothing_depends_on_a_secret_after_a_job_a_refusal_or_a_reset() {
    for build in builds() {
        assert!(bytes_that_keep_a_secret(&build, half) > 5000);
        let scenarios: [Scenario; 3] = [
            |transport, level, job| drop(exchange(transport, level, job)),
            |transport, level, job| {
                exchange(transport, level, &[&[0; 8], &job[8..]].concat());
                (0..20).for_each(|_| _ = transport.control.read(registers::STATUS).unwrap());
            },
            |transport, level, job| {
                half(transport, level, job);
                registers::bring_up(&mut *transport.control, level).unwrap();
            },
        ];
        // Verilator has a scratch copy, which is no register, of the last beat written to the job
        // queue: a CRC, a CRC and a seed. The queue's testbench shows that the design keeps none.
        for (scenario, last_beat) in scenarios.into_iter().zip([4, 4, 16]) {
            assert!(bytes_that_keep_a_secret(&build, scenario) <= last_beat);
        }
    }
}

#[test]
#[ignore = "needs the card's simulator; `make test-full` runs it"]
fn slow_no_register_depends_on_the_job_in_progress() {
    let [first, second] = [0x5a, 0xc3].map(|fill| {
        let mut transport = Simulator::new("l1", "").transport();
        half(&mut transport, Level::L1, &job(Level::L1, fill));
        (0..1024)
            .map(|word| transport.control.read(4 * word).unwrap())
            .collect::<Vec<_>>()
    });
    assert_eq!((first[7], &first), (0b11, &second));
}

/// The clear reaches the engine late, and a result that it handed over meanwhile would end up in the
/// next reply. Each register read moves the reset to another cycle of the engine's period.
#[test]
#[ignore = "needs the card's simulator; `make test-full` runs it"]
fn slow_a_reset_at_any_moment_leaves_nothing_for_the_next_reply() {
    let simulator = Simulator::new("l1", "");
    let mut transport = simulator.transport();
    let good = job(Level::L1, 0x5a);
    // A refused job gets zeros for digests, and takes few cycles.
    let refused = [&[0; 8], &good[8..]].concat();
    for reads in 0..52 {
        send(&mut transport, &good);
        (0..reads).for_each(|_| _ = transport.control.read(registers::STATUS).unwrap());
        registers::bring_up(&mut *transport.control, Level::L1).unwrap();
        let reply = exchange(&mut transport, Level::L1, &refused);
        assert!(reply[..16_032] == [0; 16_032], "after {reads} reads");
    }
}
