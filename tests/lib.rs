//! What the test programs of this package share.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// The top folder of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Asserts that `offered` has every line of `tests/released/NAME.txt`. It may have more.
///
/// It also writes `offered` to `target/tmp/released`, for a release to copy.
#[track_caller]
pub fn assert_still_offered(name: &str, offered: &BTreeSet<String>) {
    let file = format!("released/{name}.txt");
    let draft = root().join("target/tmp").join(&file);
    fs::create_dir_all(draft.parent().unwrap()).unwrap();
    fs::write(
        draft,
        offered
            .iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>(),
    )
    .unwrap();

    let released = fs::read_to_string(root().join("tests").join(&file)).unwrap();
    assert!(!released.is_empty());
    let lost: Vec<_> = released
        .lines()
        .filter(|line| !offered.contains(*line))
        .collect();
    assert!(
        lost.is_empty(),
        "a release had these, so they must stay:\n{}",
        lost.join("\n")
    );
}
