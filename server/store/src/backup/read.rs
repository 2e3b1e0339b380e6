//! Reading a backup. All of it is checked before any of it is used.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use aead_stream::DecryptorBE32;
use aead_stream::aead::Payload;
use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chacha20poly1305::XChaCha20Poly1305;
use sha2::{Digest, Sha256};

use super::format::{CHUNK_BYTES, Header, Line, MAGIC, key};
use crate::format::LATEST_FORMAT;
use crate::ledger::Ledger;
use crate::master_key::{MasterKey, Secret};
use crate::records::{Records, Row};
use crate::slot::Slot;

/// Room for hundreds of slots.
const MAX_HEADER_BYTES: u64 = 4 << 20;
const TAG_BYTES: usize = 16;
const CERTIFICATES_IN_ONE_COMMIT: usize = 256;
const ADVICE: &str = "use another copy, moved as a binary file";

/// A backup whose header has been read.
pub struct EncryptedBackup<R> {
    /// The header, which says what opens the backup.
    pub header: Header,
    format: u32,
    header_digest: [u8; 32],
    rest: R,
}

/// A backup that has been authenticated to its end.
pub struct DecryptedBackup {
    /// Its records, whose secrets are sealed under `master`.
    pub records: Records,
    /// The master key that the store had.
    pub master: Arc<MasterKey>,
    /// How many certificates it has. They may be too many to hold, so
    /// [`EncryptedBackup::copy_certificates`] reads them again.
    pub certificates: usize,
}

impl<R: BufRead> EncryptedBackup<R> {
    /// Reads the header of a backup.
    ///
    /// # Errors
    /// Fails if the file is no backup, is damaged or has a later format.
    pub fn new(mut file: R) -> Result<Self> {
        let mut line = |limit| {
            let mut line = Vec::new();
            file.by_ref()
                .take(limit)
                .read_until(b'\n', &mut line)
                .map(|_| line)
        };
        let first = line(200)?;
        let first = String::from_utf8_lossy(&first);
        let mut fields = first
            .strip_prefix(MAGIC)
            .context("it is not a picnicd backup; check the file's name")?
            .split_whitespace();
        let format = fields.next().and_then(|format| format.parse::<u32>().ok());
        let format = format.unwrap_or(1).max(1);
        if format > LATEST_FORMAT {
            bail!("it has format {format}, from a later release; upgrade picnicd");
        }
        let header = line(MAX_HEADER_BYTES)?;
        let header_digest = Sha256::digest(&header).into();
        let is_intact = first == format!("{MAGIC} {format} {}\n", hex::encode(header_digest));
        let header = serde_json::from_slice(&header).ok().filter(|_| is_intact);
        Ok(Self {
            header: header.with_context(|| format!("its header is damaged; {ADVICE}"))?,
            format,
            header_digest,
            rest: file,
        })
    }

    /// Decrypts and checks the whole backup.
    ///
    /// # Errors
    /// Fails if `secret` opens none of its slots, or it is damaged or cut short.
    pub fn open(self, secret: &Secret) -> Result<DecryptedBackup> {
        let format = self.format;
        let (master, lines) = self.lines(secret)?;
        let mut rows = Vec::new();
        let mut certificates = 0;
        for line in lines {
            let Line::Record { name, body, secret } = line? else {
                certificates += 1;
                continue;
            };
            rows.push((
                name,
                Row::new(
                    body,
                    secret
                        .map(|secret| BASE64_STANDARD.decode(secret))
                        .transpose()?,
                ),
            ));
        }
        let records = Records::unchecked(rows);
        // The first line is not authenticated, and the records are.
        if records.format()? != format {
            bail!("its header is damaged; {ADVICE}");
        }
        Ok(DecryptedBackup {
            records,
            master: Arc::new(master),
            certificates,
        })
    }

    /// Adds the backup's certificates to a ledger, and returns how many were new.
    ///
    /// # Errors
    /// Fails as [`EncryptedBackup::open`] does, or if the ledger cannot be written.
    pub async fn copy_certificates(self, secret: &Secret, ledger: &Ledger) -> Result<usize> {
        let rows = self.lines(secret)?.1.filter_map(|line| match line {
            Ok(Line::Record { .. }) => None,
            Ok(Line::Certificate(row)) => Some(Ok(row)),
            Err(error) => Some(Err(error)),
        });
        let mut rows = rows.peekable();
        let mut added = 0;
        while rows.peek().is_some() {
            let group = rows
                .by_ref()
                .take(CERTIFICATES_IN_ONE_COMMIT)
                .collect::<Result<Vec<_>>>()?;
            added += ledger
                .add_all(&group)
                .await?
                .into_iter()
                .filter(|&is_new| is_new)
                .count();
        }
        Ok(added)
    }

    fn lines(
        self,
        secret: &Secret,
    ) -> Result<(MasterKey, impl Iterator<Item = Result<Line>> + use<R>)> {
        let master = Slot::open(&self.header.slots, secret)?.1;
        let decryptor = Some(DecryptorBE32::new(
            key(&master).bytes().into(),
            (&self.header.nonce).into(),
        ));
        let plain = Plaintext {
            backup: self,
            decryptor,
            chunk: VecDeque::new(),
            chunks: 0,
        };
        let lines = BufReader::with_capacity(CHUNK_BYTES, plain).split(b'\n');
        Ok((
            master,
            lines.map(|line| Ok(serde_json::from_slice(&line?)?)),
        ))
    }
}

/// What is encrypted. It ends without an error only after the last chunk.
struct Plaintext<R> {
    backup: EncryptedBackup<R>,
    decryptor: Option<DecryptorBE32<XChaCha20Poly1305>>,
    chunk: VecDeque<u8>,
    chunks: usize,
}

impl<R: Read> Read for Plaintext<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(mut decryptor) = self.decryptor.take_if(|_| self.chunk.is_empty()) {
            let mut sealed = Vec::new();
            self.backup
                .rest
                .by_ref()
                .take((CHUNK_BYTES + TAG_BYTES) as u64)
                .read_to_end(&mut sealed)?;
            let payload = Payload {
                msg: &sealed,
                aad: &self.backup.header_digest,
            };
            self.chunks += 1;
            let opened = match sealed.len() == CHUNK_BYTES + TAG_BYTES {
                true => decryptor
                    .decrypt_next(payload)
                    .inspect(|_| self.decryptor = Some(decryptor)),
                false => decryptor.decrypt_last(payload),
            };
            let damaged = format!(
                "it is damaged or cut short, in chunk {}; {ADVICE}",
                self.chunks
            );
            self.chunk = opened.map_err(|_| io::Error::other(damaged))?.into();
        }
        self.chunk.read(buffer)
    }
}
