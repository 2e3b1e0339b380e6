//! Running a page's commands in one shell, in an empty folder.

use std::fmt::Write;
use std::fs;
use std::iter::{repeat_with, zip};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use super::page::{Step, steps};
use crate::harness::{binary, eventually, root};
use crate::ports::{ReservedAddress, reserve_address};
use crate::postgres::Postgres;

const GRPC_PORT: &str = "50051";
const METRICS_PORT: &str = "9464";
const POSTGRES_PORT: &str = "5432";
const OWN_PORTS: [&str; 6] = [GRPC_PORT, METRICS_PORT, "50052", "9465", "8080", "8443"];
/// Published files that a page has its reader download.
const CIRCUITS: [&str; 2] = ["aes_128.txt", "sha256.txt"];

/// Runs a page, and compares what happens with what it shows. The real transcript is left in
/// `target/tmp/manual`, for updating the page.
pub fn run_page(path: &str) {
    let page = fs::read_to_string(root().join(path)).unwrap();
    let steps = steps(&page);
    let postgres = page
        .contains(&format!(":{POSTGRES_PORT}"))
        .then(Postgres::start);
    let ports = Ports::new(postgres.as_ref());
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("script"), script(&steps, &ports)).unwrap();
    fs::create_dir(folder.join("home")).unwrap();
    for name in CIRCUITS
        .into_iter()
        .filter(|name| steps.iter().any(|step| step.command.contains(name)))
    {
        let Some(shared) = std::env::var_os("PICNIC_SHARED_DIR").filter(|name| !name.is_empty())
        else {
            let notice = format!("NOT RUN: {path}, because PICNIC_SHARED_DIR is not set\n");
            return std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
        };
        fs::copy(
            Path::new(&shared).join("circuits").join(name),
            folder.join("home").join(name),
        )
        .unwrap();
    }
    let mut shell = Shell::start(folder, &page, &ports);
    eventually("the page ends", || shell.0.try_wait().unwrap());

    let mut transcript = String::new();
    let mut differences = String::new();
    for (number, step) in steps.iter().enumerate() {
        let read = |kind| fs::read(folder.join(format!("{number}.{kind}"))).unwrap();
        let output = ports.as_shown(&String::from_utf8_lossy(&read("output")));
        let output = output.replace(folder.join("home").to_str().unwrap(), "/home/you");
        let has_failed = read("status") != b"0\n";
        let Step { command, shown } = step;
        write!(transcript, "$ {command}\n{output}").unwrap();
        if has_failed != step.should_fail() || !step.shows(&output) {
            let verb = if has_failed { "fails" } else { "succeeds" };
            write!(
                differences,
                "\n$ {command}\n{shown}but it {verb} with:\n{output}"
            )
            .unwrap();
        }
    }
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("manual")
        .join(path);
    fs::create_dir_all(kept.parent().unwrap()).unwrap();
    fs::write(kept.with_extension("txt"), transcript).unwrap();
    assert!(differences.is_empty(), "{path} shows:{differences}");
}

/// A port of its own for each that the manual names, so that a page reaches only its own servers.
struct Ports {
    /// Each port as it is shown and as it is run, after a colon.
    pairs: Vec<(String, String)>,
    _reserved: [ReservedAddress; OWN_PORTS.len()],
}

impl Ports {
    fn new(postgres: Option<&Postgres>) -> Self {
        // One that reads as a port of the manual would be replaced a second time.
        let is_distinct = |address: &ReservedAddress| {
            let mut named = OWN_PORTS.iter().chain([&POSTGRES_PORT]);
            !named.any(|port| address.port().starts_with(port))
        };
        let reserved = OWN_PORTS.map(|_| repeat_with(reserve_address).find(is_distinct).unwrap());
        // PostgreSQL comes last, since its port was not chosen in that way.
        let pairs = zip(OWN_PORTS, &reserved)
            .chain(postgres.map(|postgres| (POSTGRES_PORT, &postgres.address)))
            .map(|(shown, address)| (format!(":{shown}"), format!(":{}", address.port())))
            .collect();
        Self {
            pairs,
            _reserved: reserved,
        }
    }

    fn as_run(&self, text: &str) -> String {
        let pairs = self.pairs.iter();
        pairs.fold(text.to_owned(), |text, (shown, run)| {
            let [shown_flag, run_flag] = [shown, run].map(|port| port.replace(':', "-port "));
            text.replace(shown, run).replace(&shown_flag, &run_flag)
        })
    }

    fn as_shown(&self, text: &str) -> String {
        let pairs = self.pairs.iter().rev();
        pairs.fold(text.to_owned(), |text, (shown, run)| {
            text.replace(run, shown)
        })
    }
}

fn script(steps: &[Step], ports: &Ports) -> String {
    let default = format!(":{GRPC_PORT}");
    let free = ports.as_run(&default);
    let mut script = String::from("set -o pipefail\n");
    for (number, step) in steps.iter().enumerate() {
        let command = ports.as_run(&step.command);
        let results = format!("\"$RESULTS\"/{number}");
        let typed = match command.strip_suffix('&') {
            // A reader waits for a server's line "ready", and the manual leaves its log out.
            Some(server) => format!(
                ": >{results}.log; {server} 2>{results}.log &
                 until grep -q '\"ready\"' {results}.log || ! kill -0 $! 2>/dev/null; do sleep \
                 0.05; done
                 kill -0 $! || ! cat {results}.log"
            ),
            None => command,
        };
        writeln!(
            script,
            "{{ {typed}\n}} >{results}.output 2>&1; echo $? >{results}.status"
        )
        .unwrap();
        // New client profiles name the default port.
        writeln!(
            script,
            "find . -name '*.toml' -exec sed -i 's/{default}\"/{free}\"/' {{}} +"
        )
        .unwrap();
    }
    script + "kill $(jobs -p) 2>/dev/null; wait\n"
}

/// A shell that ends with the test, together with the servers that it has started.
struct Shell(Child);

impl Shell {
    fn start(folder: &Path, page: &str, ports: &Ports) -> Self {
        let home = folder.join("home");
        let picnic = binary("picnic");
        let programs = Path::new(picnic.get_program()).parent().unwrap();
        symlink(
            root().join("target/tools/bin/client-python"),
            folder.join("python"),
        )
        .unwrap();
        let path = format!(
            "{}:{}:{}:{}",
            programs.display(),
            folder.display(),
            root().join("target/tools/bin").display(),
            std::env::var("PATH").unwrap()
        );
        let address = |port| ports.as_run(&format!("127.0.0.1:{port}"));
        let mut bash = Command::new("bash");
        bash.arg(folder.join("script"))
            .current_dir(&home)
            .env_clear()
            .env("PATH", path)
            .env("RESULTS", folder)
            .env("TMPDIR", &home)
            .env("PYTHONPATH", root().join("clients/python"))
            .env("PICNICD_LISTEN", address(GRPC_PORT))
            .env("PICNICD_METRICS_LISTEN", address(METRICS_PORT));
        // Either way, no command falls back on the default address.
        if page.contains("$ picnicd serve") {
            bash.env("PICNIC_PROFILE", "no-profile-was-chosen");
        } else {
            bash.env("PICNIC_SERVER", address(GRPC_PORT));
        }
        Self(bash.stdin(Stdio::null()).process_group(0).spawn().unwrap())
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            drop(self.0.wait());
        }
    }
}
