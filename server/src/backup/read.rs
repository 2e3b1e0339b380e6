//! Reading a backup. All of it is checked before any of it is used.

use std::io::{BufRead, Read};
use std::sync::Arc;

use aead_stream::DecryptorBE32;
use aead_stream::aead::Payload;
use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chacha20poly1305::XChaCha20Poly1305;
use sha2::{Digest, Sha256};

use super::{CHUNK_BYTES, FORMAT, Header, Line, MAGIC, key};
use crate::store::{MasterKey, Records, Row, Secret, Slot};

/// Room for hundreds of slots.
const MAX_HEADER_BYTES: u64 = 4 << 20;
const TAG_BYTES: usize = 16;
const ADVICE: &str = "use another copy, moved as a binary file";

/// A backup whose header has been read.
pub struct Unopened<R> {
    pub header: Header,
    header_digest: [u8; 32],
    rest: R,
}

pub struct Opened {
    /// Their secrets are sealed under `master`.
    pub records: Records,
    pub master: Arc<MasterKey>,
}

impl<R: BufRead> Unopened<R> {
    pub fn new(mut file: R) -> Result<Self> {
        let mut line = |limit| {
            let mut line = Vec::new();
            file.by_ref().take(limit).read_until(b'\n', &mut line).map(|_| line)
        };
        let first = line(200)?;
        let first = String::from_utf8_lossy(&first);
        let mut fields = first
            .strip_prefix(MAGIC)
            .context("it is not a picnicd backup; check the file's name")?
            .split_whitespace();
        if let Some(format) = fields
            .next()
            .and_then(|format| format.parse::<u32>().ok())
            .filter(|&format| format > FORMAT)
        {
            bail!("it has format {format}, from a later release; upgrade picnicd");
        }
        let header = line(MAX_HEADER_BYTES)?;
        let header_digest = Sha256::digest(&header).into();
        let is_intact = first == format!("{MAGIC} {FORMAT} {}\n", hex::encode(header_digest));
        let header = serde_json::from_slice(&header).ok().filter(|_| is_intact);
        Ok(Self {
            header: header.with_context(|| format!("its header is damaged; {ADVICE}"))?,
            header_digest,
            rest: file,
        })
    }

    pub fn open(mut self, secret: &Secret) -> Result<Opened> {
        let master = Arc::new(Slot::open(&self.header.slots, secret)?.1);
        let mut decryptor = DecryptorBE32::<XChaCha20Poly1305>::new(
            key(&master).bytes().into(),
            (&self.header.nonce).into(),
        );
        let (mut plain, mut chunk) = (Vec::new(), Vec::new());
        let damaged = |at: usize| {
            format!("it is damaged or cut short, in chunk {}; {ADVICE}", at / CHUNK_BYTES + 1)
        };
        while self.rest.by_ref().take((CHUNK_BYTES + TAG_BYTES) as u64).read_to_end(&mut chunk)?
            == CHUNK_BYTES + TAG_BYTES
        {
            let opened = decryptor.decrypt_next(Payload { msg: &chunk, aad: &self.header_digest });
            plain.extend(opened.ok().with_context(|| damaged(plain.len()))?);
            chunk.clear();
        }
        let opened = decryptor.decrypt_last(Payload { msg: &chunk, aad: &self.header_digest });
        plain.extend(opened.ok().with_context(|| damaged(plain.len()))?);

        let rows = serde_json::Deserializer::from_slice(&plain).into_iter().map(|line| {
            let Line { name, body, secret } = line?;
            Ok((
                name,
                Row::new(body, secret.map(|secret| BASE64_STANDARD.decode(secret)).transpose()?),
            ))
        });
        Ok(Opened { records: Records::unchecked(rows.collect::<Result<_>>()?), master })
    }
}
