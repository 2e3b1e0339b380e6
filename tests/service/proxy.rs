//! What stands between a client and its servers, on loopback: a balancer, or a network that fails.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

pub struct Proxy {
    pub address: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    targets: Mutex<Vec<String>>,
    connections: AtomicUsize,
    is_cut: AtomicBool,
    is_over: AtomicBool,
    /// A request with these bytes is passed on, and then its client is hung up on.
    lost_reply: Mutex<Option<&'static [u8]>>,
    /// Traffic with these bytes waits, while all other passes.
    held: Mutex<Option<&'static [u8]>>,
    hang_ups: AtomicUsize,
}

type Reader = fn(&mut TcpStream) -> io::Result<Vec<u8>>;

impl Proxy {
    /// Gives each connection to the next target that takes it.
    pub fn balancing(targets: &[&str]) -> Self {
        Self::start(targets, any_bytes)
    }

    /// To PostgreSQL, without TLS. It drops every notification.
    pub fn to_postgres(address: &str) -> Self {
        Self::start(&[address], message_but_no_notification)
    }

    pub fn set_targets(&self, targets: &[&str]) {
        *self.state.targets.lock().unwrap() =
            targets.iter().map(|&target| target.to_owned()).collect();
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }

    /// Nothing passes while it is cut, and all of it afterwards.
    pub fn cut(&self, is_cut: bool) {
        self.state.is_cut.store(is_cut, SeqCst);
    }

    /// Until it is told otherwise.
    pub fn lose_replies_to(&self, request: Option<&'static [u8]>) {
        *self.state.lost_reply.lock().unwrap() = request;
    }

    /// Until it is told otherwise.
    pub fn hold(&self, marker: Option<&'static [u8]>) {
        *self.state.held.lock().unwrap() = marker;
    }

    /// Closes the connections whose traffic is waiting now.
    pub fn hang_up_on_held(&self) {
        self.state.hang_ups.fetch_add(1, SeqCst);
    }

    fn start(targets: &[&str], read_reply: Reader) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap().to_string(),
            state: Arc::default(),
        };
        proxy.set_targets(targets);
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| !state.is_over.load(SeqCst))
            {
                let turn = state.connections.fetch_add(1, SeqCst);
                let targets = state.targets.lock().unwrap().clone();
                let mut in_turn = targets.iter().cycle().skip(turn).take(targets.len());
                let Some(server) = in_turn.find_map(|target| TcpStream::connect(target).ok())
                else {
                    continue;
                };
                for (from, to, read) in [
                    (&client, &server, any_bytes as Reader),
                    (&server, &client, read_reply),
                ] {
                    let state = state.clone();
                    let from = from.try_clone().unwrap();
                    let to = to.try_clone().unwrap();
                    thread::spawn(move || state.pump(from, to, read));
                }
            }
        });
        proxy
    }
}

impl State {
    fn pump(&self, mut from: TcpStream, mut to: TcpStream, read: Reader) {
        drop(to.set_nodelay(true));
        while let Ok(bytes) = read(&mut from) {
            let is_held = || {
                let held = self.held.lock().unwrap();
                held.is_some_and(|marker| crate::node::holds(&bytes, marker))
            };
            let hang_ups = self.hang_ups.load(SeqCst);
            while (self.is_cut.load(SeqCst) || is_held()) && !self.is_over.load(SeqCst) {
                if self.hang_ups.load(SeqCst) > hang_ups {
                    drop(from.shutdown(Shutdown::Both));
                    drop(to.shutdown(Shutdown::Both));
                    return;
                }
                thread::sleep(Duration::from_millis(10));
            }
            if self
                .lost_reply
                .lock()
                .unwrap()
                .is_some_and(|marker| crate::node::holds(&bytes, marker))
            {
                drop(from.shutdown(Shutdown::Both));
            }
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        drop(to.shutdown(Shutdown::Write));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.is_over.store(true, SeqCst);
        drop(TcpStream::connect(&self.address));
    }
}

fn any_bytes(from: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = [0; 16 << 10];
    match from.read(&mut bytes)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        len => Ok(bytes[..len].to_vec()),
    }
}

/// A message is its kind, its length and the rest.
fn message_but_no_notification(from: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut message = vec![0; 5];
    from.read_exact(&mut message)?;
    message.resize(
        1 + u32::from_be_bytes(message[1..].try_into().unwrap()) as usize,
        0,
    );
    from.read_exact(&mut message[5..])?;
    Ok(if message[0] == b'A' {
        Vec::new()
    } else {
        message
    })
}
