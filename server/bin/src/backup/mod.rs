//! Backups. `docs/storage.md` has the format.

mod merge;
mod read;

use std::collections::VecDeque;
use std::sync::Arc;

use aead_stream::EncryptorBE32;
use aead_stream::aead::Payload;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chacha20poly1305::XChaCha20Poly1305;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use merge::{Merged, fill, merge};
pub use read::{Opened, Unopened};

use crate::ca::records::Settings;
use crate::store::{Ledger, LedgerRow, MasterKey, Records, Row, Secret, Slot, StoreError};

const MAGIC: &str = "picnicd backup";
const FORMAT: u32 = 1;
const CHUNK_BYTES: usize = 64 << 10;

/// The second line, in the clear.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub created: Timestamp,
    pub slots: Vec<Slot>,
    #[serde(with = "hex")]
    nonce: [u8; 19],
}

/// One line of what is encrypted.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line {
    Record {
        name: String,
        body: String,
        /// In base64, and still sealed.
        secret: Option<String>,
    },
    Certificate(LedgerRow),
}

fn key(master: &MasterKey) -> Secret {
    master.secret.derive("picnicd v1 backup")
}

/// The pieces of a backup of the records as they were at one moment, and then of their
/// CAs' certificates.
pub struct Backup {
    head: Option<Vec<u8>>,
    header_digest: [u8; 32],
    rows: std::vec::IntoIter<(String, Arc<Row>)>,
    /// The CAs whose certificates are still to come, and the place of the last that has.
    cas: Vec<(String, String)>,
    plain: VecDeque<u8>,
    encryptor: Option<EncryptorBE32<XChaCha20Poly1305>>,
}

impl Backup {
    pub fn new(records: &Records) -> Result<Self, StoreError> {
        let mut header =
            Header { created: Timestamp::now(), slots: records.slots()?, nonce: [0; _] };
        getrandom::fill(&mut header.nonce)?;
        let encryptor =
            EncryptorBE32::new(key(records.master()?).bytes().into(), (&header.nonce).into());
        let header = json_line(&header);
        let header_digest = Sha256::digest(&header).into();
        let first_line = format!("{MAGIC} {FORMAT} {}\n", hex::encode(header_digest));
        let rows: Vec<_> =
            records.rows().map(|(path, row)| (path.to_owned(), row.clone())).collect();
        let cas = (records.names::<Settings>("", ""))
            .map(|name| Ok((records.require::<Settings>(name)?.id, String::new())));
        let head = Some([first_line.into_bytes(), header].concat());
        Ok(Self {
            head,
            header_digest,
            rows: rows.into_iter(),
            cas: cas.collect::<Result<_, StoreError>>()?,
            plain: VecDeque::new(),
            encryptor: Some(encryptor),
        })
    }

    /// Every chunk but the last is full, and the last never is.
    pub async fn next(&mut self, ledger: &Ledger) -> Result<Option<Vec<u8>>, StoreError> {
        if self.head.is_some() {
            return Ok(self.head.take());
        }
        while self.plain.len() < CHUNK_BYTES && self.read_more(ledger).await? {}
        let chunk: Vec<_> = self.plain.drain(..self.plain.len().min(CHUNK_BYTES)).collect();
        let payload = Payload { msg: &chunk, aad: &self.header_digest };
        let sealed = match chunk.len() {
            CHUNK_BYTES => self.encryptor.as_mut().map(|stream| stream.encrypt_next(payload)),
            _ => self.encryptor.take().map(|stream| stream.encrypt_last(payload)),
        };
        Ok(sealed.map(|sealed| sealed.expect("a store is far below 2^32 chunks")))
    }

    /// Returns whether there may be more still.
    async fn read_more(&mut self, ledger: &Ledger) -> Result<bool, StoreError> {
        if let Some((name, row)) = self.rows.next() {
            let secret = row.secret.as_ref().map(|sealed| BASE64_STANDARD.encode(sealed));
            self.plain.extend(json_line(&Line::Record { name, body: row.body.clone(), secret }));
            return Ok(true);
        }
        let Some((ca, after)) = self.cas.pop() else { return Ok(false) };
        let page = ledger.page(&ca, &after).await?;
        self.cas.extend(page.last().map(|last| (ca, last.place.clone())));
        page.into_iter().for_each(|row| self.plain.extend(json_line(&Line::Certificate(row))));
        Ok(true)
    }
}

fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("it has only text for keys");
    line.push(b'\n');
    line
}
