//! Finding and listing the certificates that a CA has issued.

use jiff::Timestamp;
use picnic_store::{Ledger, Records};
use picnic_x509::{Serial, TypedSerial};

use super::cas::Cas;
use super::ledger::{LedgerEntry, Summary};
use super::records::{Revocation, scoped};
use super::state::Ca;
use crate::access::Authorized;
use crate::actions::ViewCa;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::pages::{Listed, Page, PageRequest, page_token};
use crate::reason::ErrorReason;

const MAX_SEARCH_BYTES: usize = 1024;

/// A certificate, as callers see it.
pub struct CertificateInfo {
    /// Its entry in the ledger.
    pub entry: LedgerEntry,
    /// Its revocation, if it is revoked.
    pub revocation: Option<Revocation>,
}

/// A state by which certificates can be listed. One can be both expired and revoked.
#[derive(Clone, Copy)]
pub enum CertificateState {
    /// Neither expired nor revoked.
    Valid,
    /// Past its last second.
    Expired,
    /// Revoked.
    Revoked,
}

/// Which certificates a list has.
#[derive(Default)]
pub struct CertificateFilter {
    /// Text in the subject, a name, the serial number, the profile or the requester, in any letter
    /// case.
    pub search: String,
    /// The state that they are in.
    pub state: Option<CertificateState>,
    /// A time before which they expire.
    pub expires_before: Option<Timestamp>,
}

impl CertificateInfo {
    pub(super) fn load(
        records: &Records,
        ca: &KeyName,
        entry: LedgerEntry,
    ) -> Result<Self, ApiError> {
        Ok(Self {
            revocation: records.get(&scoped(ca, &entry.serial))?,
            entry,
        })
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        let Summary {
            subject,
            names,
            profile,
            requester,
            ..
        } = &self.entry.summary;
        [subject, requester, &self.entry.serial]
            .into_iter()
            .chain(profile)
            .chain(names)
            .map(String::as_str)
    }

    fn is_in(&self, state: CertificateState, now: Timestamp) -> bool {
        let is_expired = self.entry.summary.not_after < now;
        match state {
            CertificateState::Valid => !is_expired && self.revocation.is_none(),
            CertificateState::Expired => is_expired,
            CertificateState::Revoked => self.revocation.is_some(),
        }
    }
}

impl Listed for CertificateInfo {
    fn text_bytes(&self) -> usize {
        self.texts().map(str::len).sum()
    }
}

impl Listed for (String, Revocation) {
    fn text_bytes(&self) -> usize {
        self.0.len()
    }
}

impl Cas {
    /// Finds a certificate by its serial number, as any tool prints it.
    ///
    /// # Errors
    /// Fails if there is no such CA, or it has no record of the serial number.
    pub async fn certificate(
        &self,
        proof: &Authorized<ViewCa>,
        serial: &str,
    ) -> Result<CertificateInfo, ApiError> {
        let ca = Ca::of(proof)?;
        let typed: TypedSerial = serial.parse().map_err(ApiError::invalid)?;
        for serial in typed.readings() {
            let serial = serial.to_string();
            if let Some(entry) = self.ledger.by_serial(proof, &ca.settings, &serial).await? {
                return CertificateInfo::load(&*proof.records()?, &ca.name, entry);
            }
        }
        let message = format!(
            "the CA \"{}\" has no record of the serial number {}; list its certificates",
            ca.name,
            typed.usual.printed()
        );
        Err(ApiError::new(ErrorReason::CertificateNotFound, message))
    }

    /// Lists a CA's certificates, oldest first.
    ///
    /// # Errors
    /// Fails if there is no such CA, the search is too long, or the page token is malformed.
    pub async fn list_certificates(
        &self,
        proof: &Authorized<ViewCa>,
        filter: &CertificateFilter,
        page: &PageRequest,
    ) -> Result<Page<CertificateInfo>, ApiError> {
        let ca = Ca::of(proof)?;
        let search = Search::new(&filter.search)?;
        let entries = self
            .ledger
            .summaries(proof, &ca.settings, None, &page.cursor()?)
            .await?;
        // A full page of the ledger may have more behind it, even if few of its entries match.
        let more = entries
            .get(Ledger::SUMMARIES_PER_PAGE - 1)
            .map(|last| page_token(&last.cursor));

        let records = proof.records()?;
        let now = proof.now();
        let mut found = page.fill(entries, |entry| {
            let info = CertificateInfo::load(&records, &ca.name, entry)?;
            let is_wanted = search.matches(&info.entry.serial, info.texts())
                && filter
                    .expires_before
                    .is_none_or(|limit| info.entry.summary.not_after < limit)
                && filter.state.is_none_or(|state| info.is_in(state, now));
            Ok(is_wanted.then_some(info))
        })?;
        if found.next_token.is_empty() {
            found.next_token = more.unwrap_or_default();
        }
        Ok(found)
    }

    /// Lists the revoked serial numbers of a CA that its ledger lacks, such as those from before a
    /// takeover.
    ///
    /// # Errors
    /// Fails if there is no such CA, the search is too long, or the page token is malformed.
    pub async fn list_unrecorded(
        &self,
        proof: &Authorized<ViewCa>,
        search: &str,
        page: &PageRequest,
    ) -> Result<Page<(String, Revocation)>, ApiError> {
        let ca = Ca::of(proof)?;
        let search = Search::new(search)?;
        let mut found = {
            let records = proof.records()?;
            let prefix = scoped(&ca.name, "");
            let names = records.names::<Revocation>(&prefix, &scoped(&ca.name, page.cursor()?));
            page.fill(names.map(|name| &name[prefix.len()..]), |serial| {
                if !search.matches(serial, [serial, &printed(serial)]) {
                    return Ok(None);
                }
                let revocation: Revocation = records.require(&scoped(&ca.name, serial))?;
                Ok(Some((serial.to_owned(), revocation)))
            })?
        };
        let serials: Vec<_> = found
            .items
            .iter()
            .map(|(serial, _)| serial.clone())
            .collect();
        let recorded = self
            .ledger
            .table
            .recorded(&ca.settings.id, &serials)
            .await?;
        found.items.retain(|(serial, _)| !recorded.contains(serial));
        for (serial, _) in &mut found.items {
            *serial = printed(serial);
        }
        Ok(found)
    }
}

/// Turns a serial number's name in the store into what people see.
fn printed(stored: &str) -> String {
    (stored.parse::<Serial>()).map_or_else(|_| stored.to_owned(), |serial| serial.printed())
}

struct Search {
    text: String,
    /// The serial numbers that the text can stand for, as the store names them.
    serials: Vec<String>,
}

impl Search {
    fn new(text: &str) -> Result<Self, ApiError> {
        if text.len() > MAX_SEARCH_BYTES {
            return Err(ApiError::invalid(format!(
                "a search has at most {MAX_SEARCH_BYTES} bytes"
            )));
        }
        let text = text.trim().to_lowercase();
        let serials = (text.parse::<TypedSerial>())
            .map(|typed| typed.readings().map(Serial::to_string).collect());
        Ok(Self {
            text,
            serials: serials.unwrap_or_default(),
        })
    }

    fn matches<'a>(&self, serial: &str, texts: impl IntoIterator<Item = &'a str>) -> bool {
        let mut texts = texts.into_iter();
        self.serials.iter().any(|own| own == serial)
            || texts.any(|text| text.to_lowercase().contains(&self.text))
    }
}
