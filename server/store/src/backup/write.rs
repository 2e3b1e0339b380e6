//! Writing a backup.

use std::collections::VecDeque;
use std::sync::Arc;

use aead_stream::EncryptorBE32;
use aead_stream::aead::Payload;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chacha20poly1305::XChaCha20Poly1305;
use jiff::Timestamp;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::format::{CHUNK_BYTES, Header, Line, MAGIC, key};
use crate::error::StoreError;
use crate::ledger::Ledger;
use crate::records::{Records, Row};

/// A backup being written: a snapshot of the records, and then the certificates of their CAs.
pub struct Backup {
    head: Option<Vec<u8>>,
    header_digest: [u8; 32],
    rows: std::vec::IntoIter<(String, Arc<Row>)>,
    /// The CAs whose certificates are still to come, and the cursor of the last that has.
    cas: Vec<(String, String)>,
    plain: VecDeque<u8>,
    encryptor: Option<EncryptorBE32<XChaCha20Poly1305>>,
}

impl Backup {
    /// Takes a snapshot of the records. `ca_ids` name the CAs whose certificates will follow.
    ///
    /// # Errors
    /// Fails if the store is sealed.
    pub fn new(
        records: &Records,
        ca_ids: Vec<String>,
        created: Timestamp,
    ) -> Result<Self, StoreError> {
        let mut header = Header {
            created,
            slots: records.slots()?,
            nonce: [0; _],
        };
        getrandom::fill(&mut header.nonce)?;
        let encryptor = EncryptorBE32::new(
            key(records.master()?).bytes().into(),
            (&header.nonce).into(),
        );
        let header = json_line(&header);
        let header_digest = Sha256::digest(&header).into();
        // A release that would refuse the store must refuse its backup too.
        let format = records.format()?;
        let first_line = format!("{MAGIC} {format} {}\n", hex::encode(header_digest));
        let rows: Vec<_> = records
            .rows()
            .map(|(path, row)| (path.to_owned(), row.clone()))
            .collect();
        let head = Some([first_line.into_bytes(), header].concat());
        Ok(Self {
            head,
            header_digest,
            rows: rows.into_iter(),
            cas: ca_ids.into_iter().map(|id| (id, String::new())).collect(),
            plain: VecDeque::new(),
            encryptor: Some(encryptor),
        })
    }

    /// Returns the next piece of the file, or `None` at its end. Only the last chunk is not full.
    ///
    /// # Errors
    /// Fails if the ledger cannot be read.
    pub async fn next(&mut self, ledger: &Ledger) -> Result<Option<Vec<u8>>, StoreError> {
        if self.head.is_some() {
            return Ok(self.head.take());
        }
        while self.plain.len() < CHUNK_BYTES && self.read_more(ledger).await? {}
        let chunk: Vec<_> = self
            .plain
            .drain(..self.plain.len().min(CHUNK_BYTES))
            .collect();
        let payload = Payload {
            msg: &chunk,
            aad: &self.header_digest,
        };
        let sealed = match chunk.len() {
            CHUNK_BYTES => self
                .encryptor
                .as_mut()
                .map(|stream| stream.encrypt_next(payload)),
            _ => self
                .encryptor
                .take()
                .map(|stream| stream.encrypt_last(payload)),
        };
        Ok(sealed.map(|sealed| sealed.expect("a store is far below 2^32 chunks")))
    }

    /// Returns whether there may be more still.
    async fn read_more(&mut self, ledger: &Ledger) -> Result<bool, StoreError> {
        if let Some((name, row)) = self.rows.next() {
            let secret = row
                .secret
                .as_ref()
                .map(|sealed| BASE64_STANDARD.encode(sealed));
            self.plain.extend(json_line(&Line::Record {
                name,
                body: row.body.clone(),
                secret,
            }));
            return Ok(true);
        }
        let Some((ca, after)) = self.cas.pop() else {
            return Ok(false);
        };
        let page = ledger.page(&ca, &after).await?;
        self.cas
            .extend(page.last().map(|last| (ca, last.cursor.clone())));
        page.into_iter()
            .for_each(|row| self.plain.extend(json_line(&Line::Certificate(row))));
        Ok(true)
    }
}

fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("it has only text for keys");
    line.push(b'\n');
    line
}
