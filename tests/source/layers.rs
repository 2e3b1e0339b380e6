//! The directions in which the server's crates and modules depend on each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use picnic_tests::root;
use syn::visit::{self, Visit};

use crate::modules::parse_all;

/// A module's path from its crate's root.
type ModulePath = Vec<String>;

/// For each module, the sibling modules that it or its children refer to.
type Graph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

#[test]
fn no_server_crate_has_a_cycle_among_its_modules() {
    let crates: Vec<_> = std::fs::read_dir(root().join("server")).unwrap().collect();
    assert!(crates.len() >= 6);
    for folder in crates {
        let source = folder.unwrap().path().join("src");
        let files = parse_all(&source);
        assert_eq!(find_cycle(&graph(&source, &files)), None, "{source:?}");
    }
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    let has_cycle = |files: &[(&str, &str)]| {
        let parse = |&(path, text)| (PathBuf::from(path), syn::parse_file(text).unwrap());
        let files: Vec<_> = files.iter().map(parse).collect();
        find_cycle(&graph(Path::new(""), &files)).is_some()
    };
    let lib = ("lib.rs", "pub use a::A;");
    let a = ("a/mod.rs", "use crate::b::B;");
    assert!(!has_cycle(&[lib, a, ("b.rs", "use std::fmt;")]));
    for b in [
        "use crate::{a::A, c};",
        "use super::a::*;",
        "use crate::A;",
        "fn f() { crate::a::g() }",
        "fn f() { println!(\"{}\", crate::a::G) }",
        "mod inner { use super::super::a::A; }",
    ] {
        assert!(has_cycle(&[lib, a, ("b.rs", b)]), "{b}");
    }
    assert!(has_cycle(&[
        ("a/x.rs", "use super::y::Y;"),
        ("a/y.rs", "use crate::a::x::X;")
    ]));
}

#[test]
fn the_core_reaches_no_transport_and_names_no_sql_library() {
    let dependencies = |depth: &str| {
        let arguments = "tree --offline --package picnic-core --edges normal --prefix none --depth";
        let mut cargo = Command::new(env!("CARGO"));
        let output = cargo
            .args(arguments.split(' '))
            .arg(depth)
            .current_dir(root())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        let names = text.lines().flat_map(|line| line.split(' ').next());
        names.map(str::to_owned).collect::<BTreeSet<_>>()
    };
    let all = dependencies("100");
    assert!(
        all.contains("sqlx"),
        "the store's database is missing from {all:?}"
    );
    for transport in [
        "axum",
        "h2",
        "http",
        "hyper",
        "picnic-proto",
        "prost",
        "tonic",
    ] {
        assert!(!all.contains(transport), "the core reaches {transport}");
    }
    assert!(!dependencies("1").contains("sqlx"));
}

fn graph(source: &Path, files: &[(PathBuf, syn::File)]) -> Graph {
    let mut found = References::default();
    let mut modules = BTreeSet::new();
    for (path, file) in files {
        let path = path.strip_prefix(source).unwrap().with_extension("");
        let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
        found.module = names
            .filter(|name| !["lib", "main", "mod"].contains(&name.as_str()))
            .collect();
        modules.extend((1..=found.module.len()).map(|length| found.module[..length].to_vec()));
        found.visit_file(file);
    }
    let mut graph = Graph::new();
    for (from, to) in &found.edges {
        let to = found.follow_imports(to.clone(), &modules);
        // The two modules are compared where their paths part.
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        if let Some((from, to)) = from.get(..=shared).zip(to.get(..=shared))
            && modules.contains(to)
        {
            graph.entry(from.to_vec()).or_default().insert(to.to_vec());
        }
    }
    graph
}

/// Returns the modules that are left after removing, over and over, those that depend on no other.
fn find_cycle(graph: &Graph) -> Option<Vec<String>> {
    let mut left: BTreeSet<_> = graph.keys().collect();
    while let Some(&free) = left
        .iter()
        .find(|&&from| graph[from].iter().all(|to| !left.contains(to)))
    {
        left.remove(free);
    }
    (!left.is_empty()).then(|| left.iter().map(|path| path.join("::")).collect())
}

/// Collects the paths that each module names.
#[derive(Default)]
struct References {
    module: ModulePath,
    edges: Vec<(ModulePath, ModulePath)>,
    /// What each imported name stands for.
    imports: BTreeMap<ModulePath, ModulePath>,
}

impl References {
    fn add(&mut self, written: &[String]) -> ModulePath {
        let mut absolute = self.module.clone();
        for name in written {
            match name.as_str() {
                "crate" => absolute.clear(),
                "super" => drop(absolute.pop()),
                "self" => (),
                _ => absolute.push(name.clone()),
            }
        }
        self.edges.push((self.module.clone(), absolute.clone()));
        absolute
    }

    fn add_import(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (name, alias) = match tree {
            syn::UseTree::Path(path) => return self.add_import(&with(&path.ident), &path.tree),
            syn::UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|item| self.add_import(prefix, item));
            }
            syn::UseTree::Glob(_) => return drop(self.add(prefix)),
            syn::UseTree::Name(name) => (&name.ident, &name.ident),
            syn::UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        let target = self.add(&with(name));
        self.imports
            .insert([&self.module[..], &[alias.to_string()]].concat(), target);
    }

    /// Follows a name that a module re-exports to the module that defines it.
    fn follow_imports(&self, path: ModulePath, modules: &BTreeSet<ModulePath>) -> ModulePath {
        let item = (1..=path.len())
            .map(|length| &path[..length])
            .find(|&start| !modules.contains(start));
        match item.and_then(|item| {
            self.imports
                .get(item)
                .filter(|target| !target.starts_with(item))
        }) {
            Some(target) => self.follow_imports(target.clone(), modules),
            None => path,
        }
    }
}

impl Visit<'_> for References {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.module.push(module.ident.to_string());
        visit::visit_item_mod(self, module);
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_import(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string());
        self.add(&names.collect::<Vec<_>>());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        let words = text.split(|letter: char| !(letter.is_alphanumeric() || "_:".contains(letter)));
        for path in words.filter(|word| word.starts_with("crate::") || word.starts_with("super::"))
        {
            self.add(&path.split("::").map(str::to_owned).collect::<Vec<_>>());
        }
        visit::visit_macro(self, call);
    }
}
