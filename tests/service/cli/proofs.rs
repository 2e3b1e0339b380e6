//! `picnic proof`, with no server.

use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};

use super::Shell;
use crate::harness::binary;
use crate::ports::{ReservedAddress, reserve_address};

/// Adds two numbers of two bits.
const ADDER: &str = include_str!("../../../engine/proof/tests/fixtures/format-1/adder.txt");
const CREATE: &str = "proof create --circuit adder --secret 0=secret --public 1=3 --out proof";
const VERIFY: &str = "proof verify --circuit adder --public 1=3 --output 0=5 proof";

/// The address is that of no server.
fn offline() -> (Shell, ReservedAddress) {
    let address = reserve_address();
    let shell = Shell {
        folder: tempfile::tempdir().unwrap(),
        server: None,
        address: format!("127.0.0.1:{}", address.port()),
    };
    shell.write("adder", ADDER);
    shell.write("secret", "2\n");
    (shell, address)
}

#[test]
fn each_system_and_level_is_proved_and_read_from_the_proof() {
    let (shell, _address) = offline();
    assert_eq!(shell.run(CREATE, 0), "0=5\n");
    assert_eq!(
        shell.run(VERIFY, 0),
        "valid kkw proof at level l1, with secret inputs: 0\n"
    );
    assert!(
        shell
            .run(&format!("{VERIFY} --level l3"), 1)
            .contains("below the required l3")
    );
    for system in ["kkw", "zkb++", "zkboo"] {
        for level in ["l1", "l3", "l5"] {
            let json = |line: &str| {
                serde_json::from_str::<Value>(&shell.run(&format!("--json {line}"), 0)).unwrap()
            };
            let created = json(&format!("{CREATE} --system {system} --level {level}"));
            let bytes = shell.read("proof").len();
            assert_eq!(
                created,
                json!({ "system": system, "level": level, "proof_bytes": bytes, "outputs": ["5"] })
            );
            assert_eq!(
                json(VERIFY),
                json!({ "valid": true, "system": system, "level": level, "secret_inputs": [0] })
            );
        }
    }
}

#[test]
fn another_statement_or_a_changed_proof_exits_with_1() {
    let (shell, _address) = offline();
    shell.run(CREATE, 0);
    shell.write("other", ADDER.replace("0 2 4 AND", "2 0 4 AND"));
    for (right, wrong) in [
        ("0=5", "0=4"),
        ("1=3", "1=2"),
        (" --public 1=3", ""),
        ("adder", "other"),
        ("0=5", "0=5 --context other"),
    ] {
        assert!(
            shell
                .run(&VERIFY.replace(right, wrong), 1)
                .starts_with("INVALID: "),
            "{wrong}"
        );
    }
    let forgotten = shell.run(&VERIFY.replace(" --public 1=3", ""), 1);
    assert!(forgotten.contains("without --public, and so secret: 0, 1"));
    let proof = shell.read("proof");
    let mut flipped = proof.clone();
    flipped[proof.len() / 2] ^= 1;
    for changed in [
        &[][..],
        &proof[..proof.len() - 1],
        &[&proof[..], b"\n"].concat(),
        &flipped,
        ADDER.as_bytes(),
    ] {
        shell.write("proof", changed);
        assert_eq!(
            shell.run(&format!("--json {VERIFY}"), 1),
            "{\"valid\":false}\n"
        );
    }
    shell.run(&VERIFY.replace("0=5 proof", "0=5 /dev/zero"), 1);
    shell.pipe(&proof, &VERIFY.replace("0=5 proof", "0=5 -"), 0);
}

#[test]
fn files_are_read_however_they_were_saved() {
    let (shell, _address) = offline();
    shell.run(CREATE, 0);
    let forms: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.replace('\n', "  \r\n\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
    ];
    for form in forms {
        shell.write("adder", form(ADDER));
        shell.run(VERIFY, 0);
        shell.write("secret", form("0x02\n"));
        assert_eq!(shell.run(CREATE, 0), "0=5\n");
    }
}

#[test]
fn bad_input_is_named_and_no_secret_is_shown_or_lost() {
    let (shell, _address) = offline();
    shell.write("wide", "c0ffee");
    shell.write("words", "c0ffee time");
    shell.write(
        "broken",
        format!("\n{}", ADDER.replace("6 7 10 XOR", "6 7 10 OR")),
    );
    File::create(shell.folder.path().join("huge"))
        .unwrap()
        .set_len((1 << 30) + 1)
        .unwrap();
    for (line, right, wrong, cause) in [
        (
            CREATE,
            "=secret",
            "=wide",
            "input 0: wide: the number of hex digits is 6, but a 2-bit value takes 1",
        ),
        (
            CREATE,
            "=secret",
            "=words",
            "input 0: words: it is not hexadecimal",
        ),
        (CREATE, "=secret", "=absent", "input 0: cannot read absent"),
        (CREATE, "=secret", "=2", "never the value"),
        (CREATE, "0=secret", "c0ffee", "never the value"),
        (CREATE, "0=secret", "0:c0ffee", "never the value"),
        (CREATE, "0=secret", "0 c0ffee", "never the value"),
        (CREATE, "0=secret", "0= c0ffee", "never the value"),
        (CREATE, "0=secret", "0=c0ffee:1x", "never the value"),
        (CREATE, "0=secret", "0=", "never the value"),
        (CREATE, "1=3", "3", "an equals sign"),
        (CREATE, "1=3", "1=4", "input 1: it is too large"),
        (CREATE, "1=3", "0=3", "input 0 is given twice"),
        (CREATE, "1=3", "2=3", "has no input 2"),
        (
            CREATE,
            " --public 1=3",
            "",
            "the 2-bit input 1 has no value",
        ),
        (
            CREATE,
            "adder",
            "broken",
            "broken, line 12: unknown gate \"OR\"",
        ),
        (CREATE, "adder", "words", "words, line 1: "),
        (CREATE, "adder", "huge", "over the limit"),
        (CREATE, "out proof", "out secret", "would be lost"),
        (CREATE, "out proof", "out ./adder", "would be lost"),
        (CREATE, "out proof", "out -", "name a file"),
        (CREATE, "out proof", "out absent/proof", "cannot write"),
        (
            CREATE,
            "adder --secret 0=secret",
            "- --secret 0=-",
            "only one input",
        ),
        (
            VERIFY,
            "0=5 proof",
            "0=555 adder",
            "output 0: the number of hex digits is 3",
        ),
        (VERIFY, "0=5 proof", "1=5 adder", "has no output 1"),
        (VERIFY, "0=5 proof", "0=5 absent", "cannot read absent"),
    ] {
        let error = shell.run(&line.replace(right, wrong), 2);
        assert!(
            error.contains(cause) && !error.contains("c0ffee"),
            "{wrong}: {error}"
        );
    }
    assert_eq!(
        [shell.read("secret"), shell.read("adder")],
        ["2\n", ADDER].map(Vec::from)
    );
    assert!(!shell.folder.path().join("proof").exists());
}

#[test]
#[ignore = "needs Python; `make test` runs it"]
fn a_terminal_shows_the_progress() {
    let (shell, _address) = offline();
    for (line, verb) in [(CREATE, "proving"), (VERIFY, "verifying")] {
        let output = Command::new("python3")
            .args(["-c", "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]))"])
            .arg(binary("picnic").get_program())
            .args(line.split(' '))
            .env("TERM", "xterm")
            .current_dir(shell.folder.path())
            .output()
            .unwrap();
        let shown = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && shown.contains(verb) && shown.contains('%'),
            "{output:?}"
        );
    }
}
