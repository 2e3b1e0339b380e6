//! Reading the modules of a crate.

use std::fs;
use std::path::{Path, PathBuf};

/// Every Rust file under `folder`, parsed.
pub fn parse_all(folder: &Path) -> Vec<(PathBuf, syn::File)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(parse_all(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let file = syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap();
            files.push((path, file));
        }
    }
    files
}
