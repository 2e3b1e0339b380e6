//! Addresses for programs that cannot pick a port, or must have the same one again.

use std::fmt;
use std::net::TcpListener;
use std::ops::Deref;

use tokio::net::TcpSocket;

/// A loopback address that the kernel gives to nobody else while this lives.
///
/// It is bound, but does not listen. So a connection to it is refused, until a server binds it too
/// with `SO_REUSEADDR`, as all those of the tests do.
pub struct ReservedAddress {
    text: String,
    _socket: TcpSocket,
}

pub fn reserve_address() -> ReservedAddress {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    ReservedAddress {
        text: socket.local_addr().unwrap().to_string(),
        _socket: socket,
    }
}

impl ReservedAddress {
    pub fn port(&self) -> &str {
        self.text.rsplit_once(':').unwrap().1
    }
}

impl Deref for ReservedAddress {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for ReservedAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

#[test]
fn a_reserved_port_goes_only_to_a_server_that_names_it() {
    let reserved: Vec<_> = (0..50).map(|_| reserve_address()).collect();
    // A server's stop must not end the reservation.
    for address in &reserved {
        drop(TcpListener::bind(&**address).unwrap());
    }
    for _ in 0..5000 {
        let other = TcpListener::bind("127.0.0.1:0").unwrap();
        let other = other.local_addr().unwrap().to_string();
        assert!(reserved.iter().all(|address| **address != other));
    }
}
