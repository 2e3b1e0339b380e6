//! A DNS server on loopback. Every name has the address 127.0.0.1, and the TXT records that are the
//! lines of the file of that name. A link is a CNAME.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::thread;

use hickory_proto::op::{Message, Query};
use hickory_proto::rr::rdata::{CNAME, TXT};
use hickory_proto::rr::{RData, Record, RecordType};

pub struct Dns {
    pub address: SocketAddr,
}

impl Dns {
    pub fn start(folder: PathBuf) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let address = socket.local_addr().unwrap();
        thread::spawn(move || {
            let mut bytes = [0; 1500];
            while let Ok((length @ 1.., client)) = socket.recv_from(&mut bytes) {
                let query = Message::from_vec(&bytes[..length]).unwrap();
                let mut reply = Message::response(query.metadata.id, query.metadata.op_code);
                reply.metadata.recursion_available = true;
                for question in query.queries {
                    let record = |data| Record::from_rdata(question.name().clone(), 300, data);
                    reply.add_answers(answers(&folder, &question).into_iter().map(record));
                    reply.add_query(question);
                }
                drop(socket.send_to(&reply.to_vec().unwrap(), client));
            }
        });
        Self { address }
    }
}

fn answers(folder: &Path, question: &Query) -> Vec<RData> {
    if let Ok(target) = fs::read_link(folder.join(question.name().to_ascii())) {
        return vec![RData::CNAME(CNAME(
            target.to_str().unwrap().parse().unwrap(),
        ))];
    }
    match question.query_type() {
        RecordType::A => vec![RData::A(Ipv4Addr::LOCALHOST.into())],
        RecordType::TXT => {
            let texts =
                fs::read_to_string(folder.join(question.name().to_ascii())).unwrap_or_default();
            texts
                .lines()
                .map(|text| RData::TXT(TXT::try_new([text.as_bytes()].into_iter()).unwrap()))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// An empty datagram stops it.
impl Drop for Dns {
    fn drop(&mut self) {
        drop(UdpSocket::bind("127.0.0.1:0").and_then(|socket| socket.send_to(&[], self.address)));
    }
}
