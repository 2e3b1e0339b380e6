//! What a page of the manual tells its reader to do, and what it says they will see.
//!
//! In a `console` block, `$ ` starts a command and the other lines are its output. A block after
//! `<!-- file: NAME -->` is saved under that name. `<!-- run: COMMAND -->` stands in for a step that
//! the page describes in words. An `sh` block is not run, so the comment before it must say why.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::Regex;

/// One command, and the output that the page shows for it.
pub struct Step {
    pub command: String,
    pub shown: String,
}

impl Step {
    fn new(command: &str) -> Self {
        Self {
            command: command.to_owned(),
            shown: String::new(),
        }
    }

    /// A command must fail if the page shows an error for it, and must succeed otherwise.
    pub fn should_fail(&self) -> bool {
        let errors = ["picnic: ", "picnicd: ", "curl: ", "INVALID", r#"{"error""#];
        errors.iter().any(|start| self.shown.starts_with(start))
            && !self.shown.starts_with("picnic: warning")
    }

    /// Hex numbers, times and spacing may differ from the page, and `...` stands for any text.
    pub fn shows(&self, output: &str) -> bool {
        let pieces: Vec<_> = generalize(&self.shown)
            .split("...")
            .map(|piece| regex_lite::escape(piece.trim()))
            .collect();
        let pattern = format!("^{}$", pieces.join(".*"));
        Regex::new(&pattern).unwrap().is_match(&generalize(output))
    }
}

fn generalize(text: &str) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\d(T[\d:.]+Z)?|\b[0-9a-f]{8,}\b").unwrap());
    let text = VARIABLE.replace_all(text, "#");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut lines = page.lines();
    let mut previous = "";
    while let Some(line) = lines.next() {
        if let Some(command) = comment(line, "run") {
            steps.push(Step::new(command));
        } else if let Some(language) = line.strip_prefix("```") {
            let block: Vec<_> = lines.by_ref().take_while(|&line| line != "```").collect();
            if let Some(name) = comment(previous, "file") {
                steps.push(Step::new(&format!(
                    "cat >{name} <<'END'\n{}\nEND",
                    block.join("\n")
                )));
            } else if language == "console" {
                read_console(&block, &mut steps);
            } else if language == "sh" {
                assert!(
                    comment(previous, "not run").is_some(),
                    "say why this is not run: {block:?}"
                );
            }
        }
        previous = line;
    }
    steps
}

fn comment<'a>(line: &'a str, kind: &str) -> Option<&'a str> {
    let rest = line.strip_prefix("<!-- ")?.strip_prefix(kind)?;
    rest.strip_prefix(": ")?.strip_suffix(" -->")
}

fn read_console(block: &[&str], steps: &mut Vec<Step>) {
    for line in block {
        if let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step::new(command));
            continue;
        }
        let step = steps.last_mut().expect("output comes before any command");
        if step.command.ends_with('\\') {
            step.command += &format!("\n{line}");
        } else {
            step.shown += &format!("{line}\n");
        }
    }
}

pub fn local_links(page: &str) -> impl Iterator<Item = &str> {
    let targets = page
        .split("](")
        .skip(1)
        .flat_map(|rest| rest.split(')').next());
    targets.filter(|target| !target.contains("://"))
}

/// The anchors of a page's headings, as GitHub makes them.
pub fn anchors(page: &str) -> BTreeSet<String> {
    let anchor = |heading: &str| {
        let words = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        words.replace(
            |letter: char| !letter.is_alphanumeric() && letter != '-',
            "",
        )
    };
    page.lines()
        .filter(|line| line.starts_with('#'))
        .map(anchor)
        .collect()
}

#[test]
fn output_must_match_the_page_but_for_what_varies() {
    let page = "```console\n$ list\nkey 0123abcd  2030-01-01T00:00:00Z\n...\n2 keys\n```";
    let step = &steps(page)[0];
    assert!(step.shows("key ffff0000 2031-02-03T04:05:06Z\nother\n2 keys\n"));
    assert!(!step.shows("key ffff0000 2031-02-03T04:05:06Z\nother\n3 keys\n"));
    assert!(!Step::new("quiet").shows("noise"));
}
