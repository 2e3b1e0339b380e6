//! The XDMA transport on stand-in nodes: a file for the registers, and named pipes for the streams.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::Command;

use picnic_fpga::{CardSpec, Level, Link, Location, OpenError, frame};
use picnic_scheme::{Engine, ParameterSet, offload};

use crate::support::{Counted, Simulator, exchange};

const ID: u32 = 0x504e_4943;

fn set_registers(folder: &Path, [id, version, level]: [u32; 3]) {
    let registers = [id, version, level, 1, 3, 0, 0, 1].map(u32::to_le_bytes);
    fs::write(folder.join("xdma0_user"), registers.as_flattened()).unwrap();
}

/// The card's ends of the two streams.
fn make_pipes(folder: &Path) -> [File; 2] {
    ["xdma0_h2c_0", "xdma0_c2h_0"].map(|name| {
        assert!(
            Command::new("mkfifo")
                .arg(folder.join(name))
                .status()
                .unwrap()
                .success()
        );
        File::options()
            .read(true)
            .write(true)
            .open(folder.join(name))
            .unwrap()
    })
}

fn open(folder: &Path) -> Result<Link, OpenError> {
    let spec = CardSpec {
        level: Level::L1,
        location: Location::Xdma(folder.join("xdma0")),
    };
    Link::open(spec.connect()?, spec.level)
}

#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn a_job_crosses_the_nodes() {
    let simulator = Simulator::new("l1", "");
    let folder = simulator.folder.path();
    set_registers(folder, [ID, 1, 1]);
    let [mut jobs, mut replies] = make_pipes(folder);
    let card = Counted {
        link: open(folder).unwrap(),
        cycles: Default::default(),
    };
    assert_eq!(fs::read(folder.join("xdma0_user")).unwrap()[0x18], 1);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut job = vec![0; frame::job_bytes(Level::L1)];
            jobs.read_exact(&mut job).unwrap();
            replies
                .write_all(&exchange(&mut simulator.transport(), Level::L1, &job))
                .unwrap();
        });
        assert!(offload::passes_self_test(
            Engine::best(),
            &card,
            ParameterSet::Picnic3L1Ds
        ));
    });
}

#[test]
fn what_is_not_our_card_is_named_and_never_written_to() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let refusal = || open(folder).err().unwrap().to_string();
    assert!(refusal().contains("xdma0_c2h_0 is missing"));
    let _pipes = make_pipes(folder);
    assert!(refusal().contains("xdma0_user is missing"));
    for (registers, cause) in [
        ([!0; 3], "link is down"),
        ([5, 1, 1], "its ID is 0x00000005"),
        ([ID, 2, 1], "version 2"),
        ([ID, 1, 3], "level l3, not l1"),
    ] {
        set_registers(folder, registers);
        assert!(refusal().contains(cause), "{cause}");
        assert_eq!(fs::read(folder.join("xdma0_user")).unwrap()[0x18], 0);
    }
    fs::remove_file(folder.join("xdma0_h2c_0")).unwrap();
    fs::write(folder.join("xdma0_h2c_0"), "").unwrap();
    assert!(refusal().contains("xdma0_h2c_0 is an ordinary file"));
}
