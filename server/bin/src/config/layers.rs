//! Flags over environment variables over a TOML file, with every bad value reported at once.
//!
//! A *setting* is an argument that has an environment variable. Its name in the file is its flag's.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, FromArgMatches, value_parser};
use picnic_store::directory;
use toml::Value;

const FILE_SETTING: &str = "config";

/// Bad values are left out of the result, so that the rest can still be checked against each other.
pub fn parse<T: FromArgMatches>(strict: Command) -> (Option<T>, Vec<String>) {
    let top = every_argument(strict.clone(), |arg| {
        if takes_text(&arg) {
            arg.value_parser(value_parser!(OsString))
        } else {
            arg
        }
    })
    .get_matches();
    let mut command = &strict;
    let mut matches = &top;
    let mut line = vec![OsString::from(strict.get_name())];
    while let Some((name, inner)) = matches.subcommand() {
        command = command.find_subcommand(name).expect("it was matched");
        matches = inner;
        line.push(name.into());
    }

    let mut problems = Vec::new();
    let file = matches
        .try_get_raw(FILE_SETTING)
        .ok()
        .flatten()
        .and_then(|mut paths| paths.next())
        .map(PathBuf::from);
    let mut in_file = file
        .as_ref()
        .map(|path| read(path, &strict, &mut problems))
        .unwrap_or_default();
    let mut positional = vec![OsString::from("--")];
    for arg in command.get_arguments() {
        let from_file = file.as_ref().zip(in_file.remove(arg.get_id().as_str()));
        let Some((origin, values)) = given(arg, matches).or_else(|| {
            from_file.map(|(path, values)| (format!("in {}: ", path.display()), values))
        }) else {
            continue;
        };
        let Some(flag) = arg.get_long().map(|long| format!("--{long}")) else {
            positional.extend(values);
            continue;
        };
        if !takes_text(arg) {
            line.push(flag.into());
            continue;
        }
        let words: Vec<_> = values
            .into_iter()
            .map(|value| {
                [format!("{flag}=").into(), value]
                    .into_iter()
                    .collect::<OsString>()
            })
            .collect();
        let alone = Arg::new("value")
            .long(flag[2..].to_owned())
            .value_parser(arg.get_value_parser().clone())
            .action(arg.get_action().clone());
        let alone = alone
            .ignore_case(arg.is_ignore_case_set())
            .value_delimiter(arg.get_value_delimiter());
        match Command::new("")
            .no_binary_name(true)
            .arg(alone)
            .try_get_matches_from(&words)
        {
            Ok(_) => line.extend(words),
            Err(error) => problems.push(format!(
                "{origin}{}",
                sentence(&error).replace(" <value>", "")
            )),
        }
    }

    let strict = every_argument(strict.clone(), |arg| arg.env(None));
    match strict
        .try_get_matches_from([line, positional].concat())
        .and_then(|matches| T::from_arg_matches(&matches))
    {
        Ok(parsed) => (Some(parsed), problems),
        Err(error) if problems.is_empty() => error.exit(),
        Err(_) => (None, problems),
    }
}

fn every_argument(command: Command, change: fn(Arg) -> Arg) -> Command {
    command
        .mut_args(change)
        .mut_subcommands(|inner| every_argument(inner, change))
}

fn takes_text(arg: &Arg) -> bool {
    arg.get_action().takes_values()
}

/// The values from the command line or the environment, and the words that say which.
fn given(arg: &Arg, matches: &ArgMatches) -> Option<(String, Vec<OsString>)> {
    let origin = match matches.value_source(arg.get_id().as_str())? {
        ValueSource::CommandLine => String::new(),
        ValueSource::EnvVariable => format!("in {}: ", arg.get_env()?.display()),
        _ => return None,
    };
    Some((
        origin,
        matches
            .get_raw(arg.get_id().as_str())?
            .map(OsString::from)
            .collect(),
    ))
}

fn read(
    path: &Path,
    command: &Command,
    problems: &mut Vec<String>,
) -> BTreeMap<String, Vec<OsString>> {
    match directory::read_text(path) {
        Ok(text) => interpret(&text, path, command, problems),
        Err(error) => {
            problems.push(format!("{error:#}"));
            BTreeMap::new()
        }
    }
}

/// Each setting's values, by its ID. Relative paths start at the file's folder.
pub fn interpret(
    text: &str,
    path: &Path,
    command: &Command,
    problems: &mut Vec<String>,
) -> BTreeMap<String, Vec<OsString>> {
    let mut problem = |problem: String| problems.push(format!("in {}: {problem}", path.display()));
    let table: toml::Table = text.parse().unwrap_or_else(|error: toml::de::Error| {
        let line = text
            .bytes()
            .take(error.span().map_or(0, |span| span.start))
            .filter(|&byte| byte == b'\n')
            .count()
            + 1;
        problem(format!("line {line} is not TOML: {}", error.message()));
        toml::Table::new()
    });
    let settings = command
        .find_subcommand("serve")
        .expect("it has every setting");
    let mut found = BTreeMap::new();
    for (name, value) in table {
        let id = name.to_ascii_lowercase().replace('-', "_");
        let Some(arg) = settings
            .get_arguments()
            .find(|arg| arg.get_id() == &id && id != FILE_SETTING)
        else {
            problem(format!(
                "unknown setting {name:?}; settings are named as the flags of `picnicd serve \
                 --help` are, in no table"
            ));
            continue;
        };
        let is_path = arg.get_value_parser().type_id() == value_parser!(PathBuf).type_id();
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(&value), Vec::as_slice);
        let values = items.iter().map(|item| match item {
            Value::String(text) if is_path => Some(path.with_file_name("").join(text).into()),
            Value::String(text) => Some(text.into()),
            Value::Integer(number) => Some(number.to_string().into()),
            _ => None,
        });
        match values.collect() {
            Some(values) if !found.contains_key(&id) => drop(found.insert(id, values)),
            Some(_) => problem(format!("the setting {name:?} is there twice; keep one")),
            None => problem(format!(
                "the setting {name:?} must be a string or a whole number"
            )),
        }
    }
    found
}

/// clap's message on one line, without its usage.
fn sentence(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let first = text
        .trim_start_matches("error: ")
        .split("\n\n")
        .next()
        .unwrap_or_default();
    first.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_line_is_a_setting_or_a_problem(name in "workers|Data-Dir|card|[a-z.\\[\\]\"]{1,9}", value in "[0-9]{1,21}|'[ -&]*'|\\PC{0,9}") {
            let command = crate::config::Command::command();
            let mut problems = Vec::new();
            let text = format!("{name} = {value}\r\n");
            let found = interpret(&text, Path::new("a/b.toml"), &command, &mut problems);
            prop_assert_eq!(found.len() + problems.len(), 1);
        }
    }
}
