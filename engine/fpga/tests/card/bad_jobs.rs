//! Malformed jobs, sent past the driver's framing.

use picnic_fpga::frame;

use crate::support::{Simulator, builds, exchange, job};

#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn each_bad_job_gets_its_status_and_the_next_job_works() {
    for build in builds() {
        let simulator = Simulator::new(&build, "--seed 3 --stalls 20");
        let level = simulator.spec.level;
        let mut transport = simulator.transport();
        let good = job(level, 0x5a);
        let mut run = |job: &[u8]| frame::decode(level, 7, &exchange(&mut transport, level, job));
        let expected = run(&good).unwrap().digests;

        let flipped = |byte: usize| {
            let mut job = good.clone();
            job[byte] ^= 0x40;
            job
        };
        let resized = |length: usize| {
            let mut job = good.clone();
            job.resize(length, 0xee);
            job[8..10].copy_from_slice(&(length as u16).to_le_bytes());
            job
        };
        let groups = [
            vec![
                (flipped(0), "magic number"),
                (flipped(7), "magic number"),
                (flipped(10), "level"),
            ],
            vec![(flipped(9), "length"), (resized(64), "length")],
            vec![(resized(good.len() + 640), "length")],
            vec![(flipped(50), "CRC"), (flipped(good.len() - 16), "CRC")],
        ];
        for group in groups {
            for (bad, cause) in group {
                let fault = run(&bad).unwrap_err().to_string();
                assert_eq!(fault, format!("the card found a bad {cause} in a job"));
            }
            assert!(run(&good).unwrap().digests == expected);
        }
        // The statuses seen, the jobs, and those that failed.
        let counts = [0x20, 0x24, 0x28].map(|offset| transport.control.read(offset).unwrap());
        assert_eq!(counts, [0b11110, 13, 8]);
    }
}
