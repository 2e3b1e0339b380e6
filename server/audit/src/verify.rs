//! Checking a log, with no secret.

use std::collections::BTreeMap;
use std::io;

use super::key::AuditPublicKey;
use super::record::{CHECKPOINT, FORMAT, Head, Line};
use crate::lines::Lines;

/// More are counted, and not described.
const MAX_PROBLEMS: usize = 20;

/// How much of a chain has been seen.
pub struct Chain {
    /// The record before the first one.
    pub start: Head,
    pub head: Head,
    pub checkpoints: u64,
    /// Records after the last checkpoint. Only their hashes protect them.
    pub unsigned: u64,
    /// Whether a checkpoint outside the chain has its last record.
    pub is_end_witnessed: bool,
}

impl Chain {
    /// Whether nothing is missing between the last record that was archived and these.
    pub fn goes_on_from(&self, archived: Head) -> bool {
        self.start.sequence < archived.sequence || self.start == archived
    }
}

/// Checks the lines of a log, and collects what is wrong with them.
pub struct Verifier {
    key: AuditPublicKey,
    /// Records that the log must have, and who says so.
    expected: BTreeMap<(String, u64), Vec<(Head, String)>>,
    /// The chains seen so far, by name.
    pub chains: BTreeMap<String, Chain>,
    /// Descriptions of the first problems.
    pub problems: Vec<String>,
    /// The number of all problems.
    pub problem_count: usize,
}

impl Verifier {
    /// Starts a verification under `key`.
    pub fn new(key: AuditPublicKey) -> Self {
        Self {
            key,
            expected: BTreeMap::new(),
            chains: BTreeMap::new(),
            problems: Vec::new(),
            problem_count: 0,
        }
    }

    /// Requires the log to have a record. `witness` says who has seen it, for a message.
    pub fn expect(&mut self, chain: &str, head: Head, witness: String) {
        self.expected
            .entry((chain.to_owned(), head.sequence))
            .or_default()
            .push((head, witness));
    }

    /// Requires the log to have the records that a witness lists. Call it before reading those.
    pub fn expect_heads(&mut self, checkpoint: &Line, witness: &str) {
        for (chain, &head) in &checkpoint.fields.details.heads {
            self.expect(chain, head, witness.to_owned());
        }
    }

    /// Returns whether a line is intact and validly signed.
    pub fn is_checkpoint(&self, line: &Line) -> bool {
        line.is_intact
            && line
                .signature
                .as_ref()
                .is_some_and(|signature| self.key.verifies(&line.head.hash, signature))
    }

    /// Checks more lines, and returns how many were torn by a crash.
    ///
    /// # Errors
    /// Fails only if the lines cannot be read. Damage goes into `problems`.
    pub fn read(&mut self, mut lines: Lines) -> io::Result<u64> {
        let mut torn = 0;
        while lines.advance()? {
            match Line::parse(lines.line()) {
                Some(line) => {
                    if !line.fields.details.heads.is_empty() && self.is_checkpoint(&line) {
                        self.expect_heads(&line, &lines.position());
                    }
                    if let Some(problem) = self.check(&line) {
                        self.report(format!(
                            "{}: record {} {problem}",
                            lines.position(),
                            line.head.sequence
                        ));
                    }
                }
                None if lines.line().trim_ascii().is_empty() => (),
                None if lines.is_unfinished() => torn += 1,
                None => self.report(format!("{}: this is not an audit record", lines.position())),
            }
        }
        Ok(torn)
    }

    /// Reports the required records that did not come. Returns how many lie before a chain's start.
    pub fn finish(&mut self, archived: &BTreeMap<String, Head>) -> usize {
        let mut earlier = 0;
        for ((name, sequence), witnesses) in std::mem::take(&mut self.expected) {
            let chain = self
                .chains
                .get(&name)
                .map(|chain| (chain.start, chain.head.sequence));
            let chain = chain.or_else(|| archived.get(&name).map(|&last| (last, last.sequence)));
            for (head, witness) in witnesses {
                let problem = match chain {
                    Some((start, _)) if sequence < start.sequence || head == start => {
                        earlier += usize::from(head != start);
                        continue;
                    }
                    Some((_, end)) if end < sequence => {
                        format!("is cut short: it ends at record {end}")
                    }
                    Some(_) => "lacks a record".to_owned(),
                    None => "is missing".to_owned(),
                };
                self.report(format!(
                    "the chain {name:?} {problem}, though {witness} has its record {sequence}"
                ));
            }
        }
        earlier
    }

    /// Adds a problem.
    pub fn report(&mut self, problem: String) {
        self.problem_count += 1;
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(problem);
        }
    }

    fn check(&mut self, line: &Line) -> Option<String> {
        let Line {
            fields,
            head,
            is_intact,
            signature,
        } = line;
        let is_signed = self.is_checkpoint(line);
        let witnesses = self
            .expected
            .remove(&(fields.chain.clone(), head.sequence))
            .unwrap_or_default();
        let start = line.predecessor();
        let chain = self.chains.entry(fields.chain.clone()).or_insert(Chain {
            start,
            head: start,
            checkpoints: 0,
            unsigned: 0,
            is_end_witnessed: false,
        });
        let before = std::mem::replace(&mut chain.head, *head);
        chain.checkpoints += u64::from(is_signed);
        chain.unsigned = if is_signed { 0 } else { chain.unsigned + 1 };

        chain.is_end_witnessed = witnesses.iter().any(|(expected, _)| expected == head);
        if !is_intact {
            Some("was edited: its hash is not that of its contents".to_owned())
        } else if fields.format > FORMAT {
            Some(format!(
                "has format {}, from a later release; upgrade picnicd",
                fields.format
            ))
        } else if before.sequence != start.sequence {
            Some(format!(
                "follows record {}: records were removed, repeated or reordered",
                before.sequence
            ))
        } else if before != start {
            Some(
                "does not follow from the record before it, so one of them was rewritten"
                    .to_owned(),
            )
        } else if !is_signed && (signature.is_some() || fields.action == CHECKPOINT) {
            Some("is a checkpoint whose signature is not valid under this public key".to_owned())
        } else {
            witnesses
                .iter()
                .find(|(expected, _)| expected != head)
                .map(|(_, witness)| format!("is not the one that {witness} has"))
        }
    }
}
