//! A token's claims, and the patterns that a trust rule has for them.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::error::ApiError;
use crate::names::quoted;

/// What says which job a token is for, in GitHub Actions, GitLab and Kubernetes.
const TELLING_CLAIMS: [&str; 15] = [
    "iss",
    "sub",
    "ref",
    "sha",
    "repository",
    "workflow_ref",
    "run_id",
    "run_attempt",
    "actor",
    "project_path",
    "pipeline_id",
    "job_id",
    "user_login",
    "kubernetes.io/pod/name",
    "kubernetes.io/pod/uid",
];
const MAX_TELLING_CHARACTERS: usize = 200;
/// Every token of an issuer has these alike, or they are checked apart from the patterns.
const CHECKED_APART: [&str; 5] = ["iss", "aud", "exp", "nbf", "iat"];
/// What the subject of every token starts with, on those three.
const SUBJECT_PREFIXES: [&str; 3] = ["repo:", "project_path:", "system:serviceaccount:"];

/// The subjects of a stranger's jobs, with names that no pattern can have.
const STRANGERS: [&str; 3] = [
    "repo:\0/\0:ref:refs/heads/main",
    "project_path:\0/\0:ref_type:branch:ref:main",
    "system:serviceaccount:\0:\0",
];
/// Those that give tokens to anyone.
const PUBLIC_ISSUERS: [&str; 2] = [
    "https://token.actions.githubusercontent.com",
    "https://gitlab.com",
];
/// Their claims whose whole value is an owner's. `job_workflow_ref` is none, since anyone can call a
/// public workflow.
const OWNER_CLAIMS: [&str; 7] = [
    "repository_owner",
    "repository_owner_id",
    "repository_id",
    "enterprise",
    "enterprise_id",
    "namespace_id",
    "project_id",
];
/// Those that have the owner before their first slash.
const PATH_CLAIMS: [&str; 5] = [
    "sub",
    "repository",
    "workflow_ref",
    "project_path",
    "namespace_path",
];

pub(super) struct Claims(pub Map<String, Value>);

impl Claims {
    /// Returns the value of a claim as text, or each of its values if it is a list.
    pub fn texts(&self, path: &str) -> Vec<String> {
        let values = match find(&self.0, path) {
            Some(Value::Array(items)) => items.iter().collect(),
            value => Vec::from_iter(value),
        };
        let text = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            Value::Null | Value::Array(_) | Value::Object(_) => None,
        };
        values.into_iter().filter_map(text).collect()
    }

    /// Returns the few claims that go with a credential, into each audit record that it causes.
    pub fn telling(&self) -> BTreeMap<String, String> {
        let first = |path: &str| {
            let text = self.texts(path).into_iter().next()?;
            Some((
                path.to_owned(),
                text.chars().take(MAX_TELLING_CHARACTERS).collect(),
            ))
        };
        TELLING_CLAIMS.into_iter().filter_map(first).collect()
    }
}

/// A slash or a dot leads into an object. Names have those too, so a whole name comes first.
fn find<'a>(object: &'a Map<String, Value>, path: &str) -> Option<&'a Value> {
    object.get(path).or_else(|| {
        path.match_indices(['/', '.'])
            .find_map(|(at, _)| find(object.get(&path[..at])?.as_object()?, &path[at + 1..]))
    })
}

/// In a pattern, `*` stands for any text, and every other character for itself.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let between = text
        .strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end));
    let skip_to = |rest, piece| Some(str::split_once(rest, piece)?.1);
    between
        .and_then(|rest| middle.split('*').try_fold(rest, skip_to))
        .is_some()
}

/// Refuses a claim and a pattern that would let in anyone who can get a token from the issuer.
pub(super) fn check_pattern(claim: &str, pattern: &str) -> Result<(), ApiError> {
    let start = pattern.split_once('*').map(|(start, _)| start);
    let is_any_subject = |start: &str| {
        let is_bare = pattern.trim_end_matches('*') == start;
        (SUBJECT_PREFIXES.iter())
            .any(|prefix| *prefix == start || is_bare && prefix.starts_with(start))
    };
    let problem = if CHECKED_APART.contains(&claim) {
        "is checked apart from the patterns, and tells no job from another"
    } else if !pattern.contains(char::is_alphanumeric) {
        "has a pattern with no letter or digit, which would match everything"
    } else if claim == "sub"
        && (start.is_some_and(is_any_subject)
            || STRANGERS.iter().any(|text| matches(pattern, text)))
    {
        "has a pattern that would match the jobs of every owner"
    } else {
        return Ok(());
    };
    Err(ApiError::invalid(format!(
        "the claim {} {problem}; name your own, as in repository=acme/app",
        quoted(claim)
    )))
}

/// Refuses a rule for a public issuer unless one of its claims says whose jobs it is for.
pub(super) fn check_owner(issuer: &str, claims: &BTreeMap<String, String>) -> Result<(), ApiError> {
    let fixes_owner = |(claim, pattern): (&String, &String)| {
        let is_path = PATH_CLAIMS.contains(&claim.as_str());
        match pattern.split_once('*') {
            None => is_path || OWNER_CLAIMS.contains(&claim.as_str()),
            Some((start, _)) => is_path && start.contains('/'),
        }
    };
    if PUBLIC_ISSUERS.contains(&issuer) && !claims.iter().any(fixes_owner) {
        return Err(ApiError::invalid(
            "anyone can get a token from this issuer, so one claim must name the owner in full, as \
             in repository=acme/app or project_path=acme/*",
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_covers_the_whole_value() {
        for (pattern, text) in [
            ("a", "a"),
            ("a*", "a"),
            ("a*", "a/b:c"),
            ("*a", "ba"),
            ("a*b*c", "abc"),
            ("a*b*b*c", "a-b-b-c"),
            ("a**b", "ab"),
        ] {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [
            ("a", "ab"),
            ("a", "A"),
            ("a*", "ba"),
            ("*a", "ab"),
            ("a*a", "a"),
            ("a*b*c", "ac"),
            ("a*b*b*c", "abc"),
            ("a*c*b*d", "abcd"),
            ("a?", "ab"),
            ("a.b", "a-b"),
        ] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }

    #[test]
    fn a_path_leads_into_objects_and_a_list_gives_each_item() {
        let claims = json!({
            "kubernetes.io": { "namespace": "ci", "pod": { "name": "p" } },
            "a/b": "whole", "a": { "b": "inner" }, "id": 7, "on": true, "groups": ["x", "y", ["z"]],
        });
        let claims = Claims(claims.as_object().unwrap().clone());
        for (path, texts) in [
            ("kubernetes.io/namespace", "ci"),
            ("kubernetes.io.pod.name", "p"),
            ("kubernetes.io/pod", ""),
            ("a/b", "whole"),
            ("a.b", "inner"),
            ("id", "7"),
            ("id/x", ""),
            ("on", "true"),
            ("groups", "x y"),
            ("absent", ""),
        ] {
            assert_eq!(claims.texts(path).join(" "), texts, "{path}");
        }
    }

    #[test]
    fn a_pattern_that_anyone_could_match_is_refused() {
        let is_allowed = |text: &str| {
            let (claim, pattern) = text.split_once('=').unwrap();
            check_pattern(claim, pattern).is_ok()
        };
        for text in "a=* a=** a=*/* a= sub=*:* sub=repo:* sub=repo* sub=repo:*/app:* sub=system:* sub=*:ref:refs/heads/main sub=repo*:* sub=*repo* sub=project_path:* aud=x iss=x".split(' ') {
            assert!(!is_allowed(text), "{text}");
        }
        for text in "a=acme/* a=repo:* sub=repo:acme/* sub=*@example.com sub=repo: sub=r*x sub=system:serviceaccount:ci:*".split(' ') {
            assert!(is_allowed(text), "{text}");
        }
    }

    #[test]
    fn a_rule_for_a_public_issuer_names_the_owner() {
        let is_allowed = |issuer, text: &str| {
            let (claim, pattern) = text.split_once('=').unwrap();
            let claims = [(claim, pattern), ("ref", "refs/*")].map(|(a, b)| (a.into(), b.into()));
            check_owner(issuer, &claims.into()).is_ok()
        };
        for text in "environment=production repository=*/app repository=acme* sub=repo:acme* repository_owner=acme* job_workflow_ref=acme/app/*".split(' ') {
            assert!(PUBLIC_ISSUERS.iter().all(|issuer| !is_allowed(issuer, text)), "{text}");
            assert!(is_allowed("https://gitlab.acme.example", text), "{text}");
        }
        for text in
            "repository=acme/app project_path=acme/* sub=repo:acme/* project_id=7".split(' ')
        {
            assert!(is_allowed(PUBLIC_ISSUERS[0], text), "{text}");
        }
    }
}
