//! Starting the shipped binaries.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use picnic_algorithms::{Algorithm, PrivateKey, PublicKey};
use picnic_client::{Client, Error, ErrorKind};
use picnic_scheme::{Engine, ParameterSet, hazmat};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tonic::transport::Channel;

pub use picnic_tests::root;

/// Only bounds how long a broken build can hang.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Built with the features of the tests, so that nothing is compiled twice. `PICNIC_TEST_BINARIES`
/// names a folder of others, such as those that ship.
pub fn binary(name: &str) -> Command {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(folder) = std::env::var_os("PICNIC_TEST_BINARIES") {
            return root().join(folder);
        }
        let mut cargo = Command::new(env!("CARGO"));
        // Build scripts watch what Cargo set for this test, and would run again.
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("CARGO_PKG") || name.starts_with("CARGO_MANIFEST"))
        {
            cargo.env_remove(name);
        }
        let built = cargo
            .args(["build", "--quiet", "--workspace", "--all-targets"])
            .current_dir(root())
            .status();
        assert!(built.unwrap().success());
        Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debug")
    });
    let mut command = Command::new(FOLDER.join(name));
    command.env_clear();
    command
}

/// Someone else's program, which `make test` has installed. A test that uses one is marked `ignore`,
/// so that `cargo test` alone needs nothing but Rust.
pub fn tool(name: &str) -> Command {
    let path = std::env::var_os("PATH").unwrap();
    let mut folders = [root().join("target/tools/bin")]
        .into_iter()
        .chain(std::env::split_paths(&path));
    let found = folders.find_map(|folder| Some(folder.join(name)).filter(|file| file.is_file()));
    Command::new(found.unwrap_or_else(|| panic!("run `scripts/tool {name}`")))
}

/// A child process that ends with the test.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

pub struct Server {
    process: Process,
    logs: Arc<Mutex<String>>,
    pub address: String,
    pub metrics_address: String,
    /// Empty without `--crl-listen`.
    pub crl_address: String,
    /// Empty without `--https-listen`.
    pub https_address: String,
    _data: Option<TempDir>,
}

impl Server {
    pub fn start(flags: &[&str]) -> Self {
        let data = tempfile::tempdir().unwrap();
        let server = Self::start_in(data.path(), flags).unwrap();
        Self {
            _data: Some(data),
            ..server
        }
    }

    /// Returns the logs of a server that fails to start.
    pub fn start_in(data: &Path, flags: &[&str]) -> Result<Self, String> {
        Self::launch(
            binary("picnicd")
                .arg("dev")
                .arg("--data-dir")
                .arg(data)
                .args(flags),
        )
    }

    pub fn launch(command: &mut Command) -> Result<Self, String> {
        command
            .env("PICNICD_LISTEN", "127.0.0.1:0")
            .env("PICNICD_METRICS_LISTEN", "127.0.0.1:0");
        let child = command.stderr(Stdio::piped()).spawn();
        let mut process = Process(child.unwrap());
        let mut lines = BufReader::new(process.0.stderr.take().unwrap())
            .lines()
            .map(Result::unwrap);
        let logs = Arc::new(Mutex::new(String::new()));
        let record =
            |logs: &Mutex<String>, line: &str| logs.lock().unwrap().push_str(&format!("{line}\n"));

        let ready = lines.find_map(|line| {
            record(&logs, &line);
            serde_json::from_str::<Value>(&line)
                .ok()
                .filter(|event| event["message"] == "ready")
        });
        let Some(ready) = ready else {
            assert!(matches!(process.0.wait().unwrap().code(), Some(1 | 2)));
            return Err(logs.lock().unwrap().clone());
        };
        let later = logs.clone();
        std::thread::spawn(move || lines.for_each(|line| record(&later, &line)));
        let [address, metrics_address, crl_address, https_address] =
            ["listen", "metrics_listen", "crl_listen", "https_listen"]
                .map(|field| ready[field].as_str().unwrap_or_default().to_owned());
        Ok(Self {
            process,
            logs,
            address,
            metrics_address,
            crl_address,
            https_address,
            _data: None,
        })
    }

    /// It does not retry, so that it hides nothing.
    pub fn client(&self) -> Client {
        Client::new(&self.address)
            .unwrap()
            .with_retry_limit(Duration::ZERO)
    }

    pub fn channel(&self) -> Channel {
        Channel::from_shared(format!("http://{}", self.address))
            .unwrap()
            .connect_lazy()
    }

    pub fn logs(&self) -> String {
        self.logs.lock().unwrap().clone()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process.0)
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the server exits", || self.process.0.try_wait().unwrap())
    }

    pub fn peak_memory_mib(&self) -> u64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).unwrap();
        status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
            >> 10
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        http_get(&self.metrics_address, path).unwrap()
    }

    /// The sum of the series that start with `prefix`.
    pub fn metric(&self, prefix: &str) -> f64 {
        let text = self.get("/metrics").1;
        let values = text.lines().filter(|line| line.starts_with(prefix));
        values
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }
}

pub fn http_get(address: &str, path: &str) -> std::io::Result<(u16, String)> {
    http_bytes(address, path).map(|(status, body)| (status, String::from_utf8(body).unwrap()))
}

pub fn http_bytes(address: &str, path: &str) -> std::io::Result<(u16, Vec<u8>)> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
    let mut response = Vec::new();
    stream.read_to_end(&mut response)?;
    let head = response.windows(4).position(|bytes| bytes == b"\r\n\r\n");
    let body = response.split_off(head.ok_or(std::io::ErrorKind::UnexpectedEof)? + 4);
    Ok((
        str::from_utf8(&response[9..12]).unwrap().parse().unwrap(),
        body,
    ))
}

#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(
    result: Result<T, Error>,
    kind: ErrorKind,
    reason: &str,
) -> Error {
    let error = result.unwrap_err();
    assert_eq!(
        (error.kind(), error.reason()),
        (kind, Some(reason)),
        "{error}"
    );
    error
}

/// A public key of a set that leaks, and its signature of `message`, as another library would make them.
/// `donor` is a set that signs and has the same cipher.
pub fn insecure_signature(name: &str, donor: &str, message: &[u8]) -> (PublicKey, Vec<u8>) {
    let set = ParameterSet::from_name(name).unwrap();
    let donor = PrivateKey::generate(donor.parse().unwrap()).unwrap();
    let mut private = donor.to_raw();
    let mut public = donor.public_key().to_raw();
    private[0] = set.identifier();
    public[0] = set.identifier();
    let signature = hazmat::sign_deterministic(Engine::best(), set, &private, message).unwrap();
    (
        PublicKey::decode(&public, Some(Algorithm::Picnic(set))).unwrap(),
        signature.into(),
    )
}
